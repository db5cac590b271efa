//! The outside world: search, literature, page readers and MinerU. One `Web` serves all runs.

mod address;
mod download;
mod mineru;
mod readers;
mod registries;
mod scholar;
mod search;
mod service;

use std::{sync::Arc, time::Duration};

pub use download::{Download, DownloadError};
pub use readers::Reader;
pub use registries::Registries;
pub use scholar::{Library, Paper, from_semantic_scholar};
pub use search::{Engine, Hit};
pub use service::{ServiceError, Trouble};

use self::{download::Downloader, mineru::MinerU, service::Http};
use crate::{config::Settings, memo::Memo};

/// How long a look-up's result is used again.
pub const FRESH_FOR: Duration = Duration::from_secs(15 * 60);
const QUERIES_KEPT: u64 = 2000;

pub struct Web {
    pub engines: Vec<Engine>,
    pub libraries: Vec<Library>,
    pub registries: Registries,
    pub readers: Vec<Reader>,
    pub mineru: Option<MinerU>,
    pub downloader: Downloader,
    searches: Memo<Found<Hit>, Vec<ServiceError>>,
    papers: Memo<Found<Paper>, Vec<ServiceError>>,
}

/// What a query gave, and which services failed along the way.
pub struct Found<T> {
    pub items: Vec<T>,
    pub failures: Vec<ServiceError>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sought {
    Anything,
    /// With authors and identifiers to cite, which Serper's results lack.
    Records,
}

impl Web {
    pub fn new(settings: &Settings, allow_private: bool) -> Self {
        let http = Arc::new(Http::new(settings));
        let engines = Engine::configured(settings, &http);
        Self {
            libraries: Library::configured(settings, &http),
            registries: Registries::new(settings, &http),
            readers: Reader::configured(settings, &http),
            mineru: MinerU::configured(settings, &http),
            downloader: Downloader::new(allow_private, settings.blocked_urls.clone()),
            engines,
            searches: Memo::new(QUERIES_KEPT, FRESH_FOR),
            papers: Memo::new(QUERIES_KEPT, FRESH_FOR),
        }
    }

    /// Asks each engine in turn until one answers. An error means that none did.
    pub async fn search(&self, query: &str) -> Result<Arc<Found<Hit>>, Arc<Vec<ServiceError>>> {
        let ask = async {
            let mut failures = Vec::new();
            for engine in &self.engines {
                match engine.search(query).await {
                    Ok(mut items) => {
                        items.retain(|hit| !self.downloader.blocks(&hit.url));
                        return Ok(Found { items, failures });
                    }
                    Err(failure) => failures.push(failure),
                }
            }
            Err(failures)
        };
        self.searches.get(query, ask).await
    }

    pub async fn arxiv_record(&self, id: &str) -> Result<Option<Paper>, ServiceError> {
        let Some(arxiv) = self.libraries.iter().find(|library| library.is_arxiv()) else { return Ok(None) };
        Ok(arxiv.feed(&[("id_list", id)]).await?.into_iter().find(|paper| !paper.title.is_empty()))
    }

    /// Asks Serper if it has a key; else, or if it fails, all the open libraries at once.
    pub async fn find_papers(&self, query: &str, sought: Sought) -> Result<Arc<Found<Paper>>, Arc<Vec<ServiceError>>> {
        let ask = async {
            let mut failures = Vec::new();
            let tiers = self.libraries.chunk_by(|a, b| a.is_open() == b.is_open());
            for tier in tiers.filter(|tier| sought == Sought::Anything || tier[0].is_open()) {
                let mut lists = Vec::new();
                for result in futures_util::future::join_all(tier.iter().map(|library| library.search(query))).await {
                    result.map(|list| lists.push(list)).unwrap_or_else(|failure| failures.push(failure));
                }
                if !lists.is_empty() {
                    let mut items = scholar::merge(lists);
                    items.retain(|paper| !self.downloader.blocks(&paper.url()));
                    items
                        .iter_mut()
                        .filter(|paper| self.downloader.blocks(&paper.pdf))
                        .for_each(|paper| paper.pdf.clear());
                    return Ok(Found { items, failures });
                }
            }
            Err(failures)
        };
        let key = format!("{sought:?} {query}");
        let found = self.papers.get(&key, ask).await?;
        // Nothing from some libraries and a failure from the rest is not worth remembering.
        if found.items.is_empty() && !found.failures.is_empty() {
            self.papers.forget(&key).await;
        }
        Ok(found)
    }
}

/// Text from a service on one line, without markup.
fn plain(value: &serde_json::Value, limit: usize) -> String {
    let mut text = value.as_str().unwrap_or_default().replace("<strong>", "").replace("</strong>", "");
    // Search engines cut through their own highlights. Another tag that is not closed is what the text is about.
    for tag in ["b", "i", "em", "sub", "scp", "sup"] {
        let (opening, closing) = (format!("<{tag}>"), format!("</{tag}>"));
        let mut pieces = text.split(&opening);
        let first = pieces.next().unwrap_or_default().to_owned();
        text = pieces.fold(first, |text, piece| match piece.split_once(&closing) {
            Some((inside, rest)) if tag == "sup" && !inside.is_empty() => {
                text + &crate::text::raised('^', &inside.replace(' ', "")) + rest
            }
            Some((inside, rest)) => text + inside + rest,
            None => text + &opening + piece,
        });
    }
    crate::text::excerpt(&html_escape::decode_html_entities(&text), limit)
}
