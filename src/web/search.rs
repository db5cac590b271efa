//! General web search.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    plain,
    service::{Http, Service, ServiceError, Trouble},
};
use crate::{config::Settings, json::items, text::head};

const HITS: usize = 10;
const MAX_URL_BYTES: usize = 2000;

pub struct Hit {
    pub title: String,
    pub url: String,
    pub date: String,
    pub snippet: String,
}

pub struct Engine {
    kind: Kind,
    service: Service,
}

#[derive(Clone, Copy)]
enum Kind {
    Serper,
    SearXng,
    Brave,
    Tavily,
}

impl Engine {
    pub(super) fn configured(settings: &Settings, http: &Arc<Http>) -> Vec<Self> {
        let keyed = |kind, name, base, key: &Option<_>| {
            key.as_ref().map(|key| Self { kind, service: Service::new(name, base, Some(key), http) })
        };
        let engines = [
            keyed(Kind::Serper, "Serper", &settings.serper_url, &settings.serper_key),
            settings
                .searxng_url
                .as_ref()
                .map(|base| Self { kind: Kind::SearXng, service: Service::new("SearXNG", base, None, http) }),
            keyed(Kind::Brave, "Brave", &settings.brave_url, &settings.brave_key),
            keyed(Kind::Tavily, "Tavily", &settings.tavily_url, &settings.tavily_key),
        ];
        engines.into_iter().flatten().collect()
    }

    pub fn name(&self) -> &'static str {
        self.service.name
    }

    pub async fn search(&self, query: &str) -> Result<Vec<Hit>, ServiceError> {
        let (service, key) = (&self.service, self.service.key().unwrap_or_default());
        let url = || service.url("search");
        Ok(match self.kind {
            Kind::Serper => {
                let reply = service
                    .listing("organic", &|http| http.post(url()).header("x-api-key", key).json(&json!({"q": query})))
                    .await?;
                let direct = [
                    hit(&reply["answerBox"], ["title", "link", "answer", "date"]),
                    hit(&reply["answerBox"], ["title", "link", "snippet", "date"]),
                    hit(&reply["knowledgeGraph"], ["title", "descriptionLink", "description", ""]),
                ];
                with_answer(direct, hits(&reply["organic"], ["link", "snippet", "date"]))
            }
            Kind::SearXng => self.searxng(query).await?,
            Kind::Brave => {
                let words = query.split_whitespace().take(50).collect::<Vec<_>>().join(" ");
                let fields = [("q", head(&words, 400)), ("count", "10"), ("text_decorations", "false")];
                let request = |http: &reqwest::Client| {
                    http.get(service.url("web/search")).header("x-subscription-token", key).query(&fields)
                };
                hits(
                    &service.listing("web", &|http| request(http).header("accept", "application/json")).await?["web"]["results"],
                    ["url", "description", "age"],
                )
            }
            Kind::Tavily => {
                let reply = service
                    .listing("results", &|http| {
                        http.post(url()).bearer_auth(key).json(&json!({"query": head(query, 400), "max_results": HITS}))
                    })
                    .await?;
                hits(&reply["results"], ["url", "content", "published_date"])
            }
        })
    }

    async fn searxng(&self, query: &str) -> Result<Vec<Hit>, ServiceError> {
        // A word that starts so would choose an engine, a time limit or a language.
        let guarded =
            |word: &str| if word.starts_with(['!', '<', ':']) { format!("({word})") } else { word.to_owned() };
        let query = query.split_whitespace().map(guarded).collect::<Vec<_>>().join(" ");
        let reply = self
            .service
            .listing("results", &|http| {
                http.get(self.service.url("search")).query(&[("q", query.as_str()), ("format", "json")])
            })
            .await;
        let reply = reply.map_err(|error| match error.detail.starts_with("HTTP 403") {
            true => {
                self.service.error(Trouble::Refused, "HTTP 403; add `json` to `search.formats` in its settings.yml")
            }
            false => error,
        })?;
        let direct = [
            hit(&reply["answers"][0], ["", "url", "answer", ""]),
            hit(&reply["infoboxes"][0], ["infobox", "id", "content", ""]),
        ];
        match with_answer(direct, hits(&reply["results"], ["url", "content", "publishedDate"])) {
            hits if hits.is_empty() && items(&reply["unresponsive_engines"]).next().is_some() => {
                Err(self.service.error(
                    Trouble::Unavailable,
                    &format!("its engines did not answer: {}", reply["unresponsive_engines"]),
                ))
            }
            hits => Ok(hits),
        }
    }
}

/// A direct answer comes first. One without a source is left out: it could be neither cited nor blocked.
fn with_answer(direct: impl IntoIterator<Item = Option<Hit>>, hits: Vec<Hit>) -> Vec<Hit> {
    let answer = direct.into_iter().flatten().find(|hit| !hit.snippet.is_empty() && hit.url.starts_with("http"));
    answer.into_iter().chain(hits).take(HITS).collect()
}

fn hits(results: &Value, [url, snippet, date]: [&str; 3]) -> Vec<Hit> {
    items(results).filter_map(|result| hit(result, ["title", url, snippet, date])).take(HITS).collect()
}

fn hit(result: &Value, [title, url, snippet, date]: [&str; 4]) -> Option<Hit> {
    Some(Hit {
        title: plain(&result[title], 200),
        url: result[url].as_str().filter(|url| url.len() <= MAX_URL_BYTES)?.to_owned(),
        date: plain(&result[date], 40),
        snippet: plain(&result[snippet], 400),
    })
}
