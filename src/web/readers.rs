//! Paid services that fetch a page in a real browser.

use std::{sync::Arc, time::Duration};

use reqwest::Url;
use serde_json::json;

use super::{
    Download,
    download::is_private,
    service::{Http, Service, ServiceError, Trouble},
};
use crate::config::{PageReader, Settings};

const TIMEOUT: Duration = Duration::from_secs(75);

pub struct Reader {
    is_jina: bool,
    service: Service,
}

impl Reader {
    pub(super) fn configured(settings: &Settings, http: &Arc<Http>) -> Vec<Self> {
        let reader = |is_jina, name, base, key: &Option<_>| {
            let is_on = key.is_some() || (is_jina && settings.first_reader == Some(PageReader::Jina));
            is_on.then(|| Self { is_jina, service: Service::new(name, base, key.as_ref(), http) })
        };
        let mut both = [
            reader(true, "Jina", &settings.jina_url, &settings.jina_key),
            reader(false, "ScrapeDo", &settings.scrapedo_url, &settings.scrapedo_key),
        ];
        if settings.first_reader == Some(PageReader::ScrapeDo) {
            both.reverse();
        }
        both.into_iter().flatten().collect()
    }

    pub fn name(&self) -> &'static str {
        self.service.name
    }

    pub async fn read(&self, url: &Url) -> Result<Download, ServiceError> {
        let service = &self.service;
        if !is_private(&service.base).await
            && (!url.username().is_empty() || url.password().is_some() || is_private(url).await)
        {
            return Err(service.error(Trouble::Refused, "private addresses and passwords are not sent to it"));
        }
        self.ask(url).await
    }

    /// For a URL that is known to be public.
    pub async fn ask(&self, url: &Url) -> Result<Download, ServiceError> {
        let (service, key) = (&self.service, self.service.key().unwrap_or_default());
        if self.is_jina {
            return self.jina(url, key).await;
        }
        let fields = [("token", key), ("url", url.as_str()), ("render", "true")];
        let sent = service.send(&|http| http.get(service.url("")).query(&fields).timeout(TIMEOUT)).await;
        let (response, body) = sent.map_err(|error| match error.trouble {
            Trouble::BadKey => {
                service.error(Trouble::BadKey, &format!("it answers the same when out of credit; {}", error.detail))
            }
            _ => error,
        })?;
        Ok(Download::new(url.clone(), &response, body))
    }

    async fn jina(&self, url: &Url, key: &str) -> Result<Download, ServiceError> {
        let service = &self.service;
        let request = |http: &reqwest::Client| {
            let request = http.post(service.url("")).header("accept", "application/json").timeout(TIMEOUT);
            if key.is_empty() { request } else { request.bearer_auth(key) }
        };
        let reply = service
            .json(&|http| request(http).header("x-retain-images", "none").json(&json!({"url": url.as_str()})))
            .await?;
        let text = |field: &str| reply["data"][field].as_str().unwrap_or_default().trim();
        // The target's own failure comes as a warning in a 200.
        if ["returned error", "CAPTCHA"].iter().any(|phrase| text("warning").contains(phrase))
            || text("content").is_empty()
        {
            return Err(service.error(Trouble::Refused, &format!("it got no page. {}", text("warning"))));
        }
        let markdown = service.redacted(format!("# {}\n\n{}", text("title"), text("content")));
        Ok(Download {
            url: url.clone(),
            media_type: "text/markdown".to_owned(),
            charset: None,
            bytes: markdown.into(),
            is_volatile: false,
        })
    }
}
