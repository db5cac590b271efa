//! Literature search.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    plain,
    service::{Http, Service, ServiceError, Trouble},
};
use crate::{config::Settings, json::items, text::excerpt};

const PAPERS: usize = 10;
const ABSTRACT_CHARS: usize = 320;
const AUTHORS: usize = 3;
const ARXIV_DOI: &str = "10.48550/arxiv.";
/// arXiv requires every word of a query, and indexes none of these.
const STOP_WORDS: &str = "a an and are as at be by for from how in is it not of on or that the to was what which with";

/// An empty field is unknown.
#[derive(Clone, Default)]
pub struct Paper {
    pub title: String,
    pub authors: Vec<String>,
    pub venue: String,
    pub year: Option<u64>,
    pub citations: Option<u64>,
    pub summary: String,
    pub pdf: String,
    pub page: String,
    pub doi: String,
    pub arxiv: String,
    /// Translations, where a registry has them.
    pub other_titles: Vec<String>,
}

impl Paper {
    pub fn url(&self) -> String {
        match self {
            Self { doi, .. } if !doi.is_empty() => format!("https://doi.org/{doi}"),
            Self { arxiv, .. } if !arxiv.is_empty() => format!("https://arxiv.org/abs/{arxiv}"),
            _ => self.page.clone(),
        }
    }

    pub fn byline(&self) -> String {
        let more = if self.authors.len() > AUTHORS { " et al." } else { "" };
        excerpt(&self.authors[..self.authors.len().min(AUTHORS)].join(", "), 300) + more
    }

    pub fn with_ids(mut self, doi: &str, arxiv: &str) -> Self {
        let doi = doi.trim_start_matches("https://doi.org/").to_lowercase();
        let arxiv = doi.strip_prefix(ARXIV_DOI).unwrap_or(arxiv);
        let is_version = |(_, version): &(&str, &str)| version.parse::<u32>().is_ok();
        self.arxiv = arxiv.rsplit_once('v').filter(is_version).map_or(arxiv, |(id, _)| id).to_owned();
        self.doi = if doi.starts_with(ARXIV_DOI) { String::new() } else { doi };
        if !self.arxiv.is_empty() {
            self.pdf = format!("https://arxiv.org/pdf/{}", self.arxiv);
        }
        self
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| !a.is_empty() && a == b;
        let letters = |title: &str| title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        // Different works share titles such as "Deep Learning"; a preprint and its publication are a year or two apart.
        let years_agree = self.year.zip(other.year).is_none_or(|(a, b)| a.abs_diff(b) <= 2);
        let dois_agree = self.doi.is_empty() || other.doi.is_empty();
        same(&self.doi, &other.doi)
            || same(&self.arxiv, &other.arxiv)
            || (years_agree && dois_agree && same(&letters(&self.title), &letters(&other.title)))
    }

    fn absorb(&mut self, other: Self) {
        if self.authors.is_empty() {
            self.authors = other.authors;
        }
        let Self { venue, summary, pdf, page, doi, arxiv, .. } = self;
        let theirs = [other.venue, other.summary, other.pdf, other.page, other.doi, other.arxiv];
        for (ours, theirs) in
            [venue, summary, pdf, page, doi, arxiv].into_iter().zip(theirs).filter(|(ours, _)| ours.is_empty())
        {
            *ours = theirs;
        }
        self.year = self.year.or(other.year);
        self.citations = self.citations.max(other.citations);
    }
}

/// One list, in which a paper ranks higher the higher and the more often it was found.
pub fn merge(lists: Vec<Vec<Paper>>) -> Vec<Paper> {
    let mut merged: Vec<(f64, Paper)> = Vec::new();
    for (rank, paper) in lists
        .into_iter()
        .flat_map(|list| list.into_iter().take(PAPERS).enumerate())
        .filter(|(_, paper)| !paper.title.is_empty())
    {
        let score = 1.0 / (rank as f64 + 5.0);
        match merged.iter_mut().find(|(_, known)| known.is_same_as(&paper)) {
            Some((total, known)) => {
                *total += score;
                known.absorb(paper);
            }
            None => merged.push((score, paper)),
        }
    }
    merged.sort_by(|a, b| b.0.total_cmp(&a.0));
    merged.into_iter().take(PAPERS).map(|(_, paper)| paper).collect()
}

pub struct Library {
    kind: Kind,
    service: Service,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Serper,
    OpenAlex,
    SemanticScholar,
    Arxiv,
}

impl Library {
    pub(super) fn configured(settings: &Settings, http: &Arc<Http>) -> Vec<Self> {
        let library = |kind, name, base, key: &Option<_>, interval| Self {
            kind,
            service: Service::new(name, base, key.as_ref(), http).every(interval),
        };
        let serper = settings
            .serper_key
            .is_some()
            .then(|| library(Kind::Serper, "Serper Scholar", &settings.serper_url, &settings.serper_key, 0));
        let open = [
            library(Kind::OpenAlex, "OpenAlex", &settings.openalex_url, &settings.openalex_key, 100),
            library(
                Kind::SemanticScholar,
                "Semantic Scholar",
                &settings.semantic_scholar_url,
                &settings.semantic_scholar_key,
                1000,
            ),
            Self {
                kind: Kind::Arxiv,
                service: Service::new("arXiv", &settings.arxiv_url, None, http).every(3000).one_at_a_time(),
            },
        ];
        serper.into_iter().chain(open).collect()
    }

    pub fn name(&self) -> &'static str {
        self.service.name
    }

    pub fn is_open(&self) -> bool {
        self.kind != Kind::Serper
    }

    pub async fn search(&self, query: &str) -> Result<Vec<Paper>, ServiceError> {
        let (service, key) = (&self.service, self.service.key());
        let with_key = |request: reqwest::RequestBuilder| {
            key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
        };
        // The open libraries read these as operators, or find nothing with them.
        let words: Vec<&str> = query
            .split(|c: char| c.is_whitespace() || "\"()[]{}:,|*?!~^\\/-".contains(c))
            .filter(|word| !word.is_empty())
            .take(60)
            .collect();
        let phrase = words.join(" ").to_lowercase();
        match self.kind {
            Kind::Serper => {
                let reply = service
                    .listing("organic", &|http| with_key(http.post(service.url("scholar"))).json(&json!({"q": query})))
                    .await?;
                Ok(items(&reply["organic"]).map(from_serper).collect())
            }
            Kind::OpenAlex => {
                let select = "id,doi,title,publication_year,authorships,primary_location,best_oa_location,\
                              cited_by_count,abstract_inverted_index";
                let fields = [
                    ("search", Some(phrase.as_str())),
                    ("per_page", Some("10")),
                    ("select", Some(select)),
                    ("api_key", key),
                ];
                Ok(items(&service.listing("results", &|http| http.get(service.url("works")).query(&fields)).await?["results"])
                    .map(from_openalex)
                    .collect())
            }
            Kind::SemanticScholar => {
                let wanted = "title,abstract,year,venue,citationCount,authors,externalIds,url,openAccessPdf";
                let fields = [("query", phrase.as_str()), ("limit", "10"), ("fields", wanted)];
                let reply = service
                    .listing("data", &|http| with_key(http.get(service.url("paper/search"))).query(&fields))
                    .await?;
                Ok(items(&reply["data"]).map(from_semantic_scholar).collect())
            }
            Kind::Arxiv => self.arxiv(&phrase).await,
        }
    }

    async fn arxiv(&self, phrase: &str) -> Result<Vec<Paper>, ServiceError> {
        let terms = phrase
            .split(' ')
            .filter(|word| !STOP_WORDS.split(' ').any(|stop| stop == *word))
            .map(|word| format!("all:{word}"));
        let query = [format!("ti:\"{phrase}\""), format!("({})", terms.collect::<Vec<_>>().join(" AND "))]
            .join(" OR ")
            .replace(" OR ()", "");
        self.feed(&[("search_query", &query), ("max_results", "10")]).await
    }

    pub(super) fn is_arxiv(&self) -> bool {
        self.kind == Kind::Arxiv
    }

    pub(super) async fn feed(&self, query: &[(&str, &str)]) -> Result<Vec<Paper>, ServiceError> {
        let service = &self.service;
        let (_, body) = service.send(&|http| http.get(service.url("query")).query(query)).await?;
        let text = String::from_utf8_lossy(&body);
        let feed = roxmltree::Document::parse(&text).ok().filter(|feed| feed.root_element().has_tag_name("feed"));
        let feed =
            feed.ok_or_else(|| service.error(Trouble::Unavailable, &format!("its reply is not a feed: {text}")))?;
        let entries = feed.root_element().children().filter(|node| node.has_tag_name("entry"));
        entries.map(|entry| from_arxiv(entry).map_err(|why| service.error(Trouble::Refused, &why))).collect()
    }
}

fn authors<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.map(|name| excerpt(name, 200)).collect()
}

fn link(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn from_serper(result: &Value) -> Paper {
    Paper {
        title: plain(&result["title"], 300),
        authors: vec![plain(&result["publicationInfo"], 300)],
        year: result["year"].as_u64(),
        citations: result["citedBy"].as_u64(),
        summary: plain(&result["snippet"], ABSTRACT_CHARS),
        pdf: link(&result["pdfUrl"]),
        page: link(&result["link"]),
        ..Paper::default()
    }
}

fn from_openalex(work: &Value) -> Paper {
    let index = work["abstract_inverted_index"].as_object().into_iter().flatten();
    let words: BTreeMap<_, _> =
        index.flat_map(|(word, places)| items(places).map(move |place| (place.as_u64(), word.as_str()))).collect();
    let paper = Paper {
        title: plain(&work["title"], 300),
        authors: authors(items(&work["authorships"]).filter_map(|it| it["author"]["display_name"].as_str())),
        venue: plain(&work["primary_location"]["source"]["display_name"], 120),
        year: work["publication_year"].as_u64(),
        citations: work["cited_by_count"].as_u64(),
        summary: excerpt(&words.into_values().collect::<Vec<_>>().join(" "), ABSTRACT_CHARS),
        pdf: link(&work["best_oa_location"]["pdf_url"]),
        page: link(&work["id"]),
        ..Paper::default()
    };
    paper.with_ids(&link(&work["doi"]), "")
}

pub fn from_semantic_scholar(result: &Value) -> Paper {
    let paper = Paper {
        title: plain(&result["title"], 300),
        authors: authors(items(&result["authors"]).filter_map(|author| author["name"].as_str())),
        venue: plain(&result["venue"], 120),
        year: result["year"].as_u64(),
        citations: result["citationCount"].as_u64(),
        summary: plain(&result["abstract"], ABSTRACT_CHARS),
        pdf: link(&result["openAccessPdf"]["url"]),
        page: link(&result["url"]),
        ..Paper::default()
    };
    paper.with_ids(&link(&result["externalIds"]["DOI"]), &link(&result["externalIds"]["ArXiv"]))
}

/// arXiv reports a bad query as an entry.
fn from_arxiv(entry: roxmltree::Node) -> Result<Paper, String> {
    let all = |name: &'static str| {
        entry.descendants().filter(move |node| node.has_tag_name(name)).filter_map(|node| node.text())
    };
    let first = |name| all(name).next().unwrap_or_default().trim();
    if first("id").contains("api/errors") {
        return Err(first("summary").to_owned());
    }
    let paper = Paper {
        title: excerpt(first("title"), 300),
        authors: authors(all("name")),
        year: first("published").get(..4).and_then(|year| year.parse().ok()),
        summary: excerpt(first("summary"), ABSTRACT_CHARS),
        ..Paper::default()
    };
    Ok(paper.with_ids(first("doi"), first("id").split_once("/abs/").unwrap_or_default().1))
}
