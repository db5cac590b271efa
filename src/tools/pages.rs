//! Web pages as text, fetched once for all runs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use reqwest::Url;
use tokio::sync::Semaphore;

use super::{
    page::{Doubt, Page},
    web_search::joined,
};
use crate::{
    documents::Worker,
    memo::Memo,
    web::{DownloadError, FRESH_FOR, Web},
};

const MAX_AT_ONCE: usize = 64;
const CACHE_BYTES: u64 = 128 << 20;

pub struct Pages {
    web: Arc<Web>,
    copies: Memo<Page, String>,
    /// Bounds the memory of the pages that are being downloaded or converted.
    slots: Semaphore,
}

impl Pages {
    pub fn new(web: Arc<Web>) -> Self {
        let weigh = |copy: &Page| 1024 + copy.text.len() + copy.file.as_ref().map_or(0, |(_, bytes)| bytes.len());
        Self { web, slots: Semaphore::new(MAX_AT_ONCE), copies: Memo::weighed(CACHE_BYTES, FRESH_FOR, weigh) }
    }

    /// `asked` is as a model wrote it. An error is for the model too. Reading on keeps to the same copy.
    pub async fn read(&self, asked: &str, reads_on: bool, time_limit: Duration) -> Result<(Url, Arc<Page>), String> {
        let asked = asked.trim();
        let url = Url::parse(&if asked.contains("://") { asked.to_owned() } else { format!("https://{asked}") });
        let mut url = url.map_err(|error| format!("That is not a URL ({error}). For a local file, use Read."))?;
        // Only a fragment that looks like a path can select content, and then only in a browser.
        if !url.fragment().is_some_and(|fragment| fragment.starts_with(['/', '!'])) {
            url.set_fragment(None);
        }
        let worker = Worker { time_limit };
        let fetching = async {
            let (began, get) = (Instant::now(), || self.copies.get(url.as_str(), self.fetch(&url, &worker)));
            let copy = get().await?;
            if reads_on || !copy.is_volatile || copy.fetched >= began {
                return Ok(copy);
            }
            self.copies.forget(url.as_str()).await;
            get().await
        };
        let too_slow = |_| Err(Arc::new(format!("it took over {:.0} s.", time_limit.as_secs_f64())));
        let copy = tokio::time::timeout(time_limit, fetching).await.unwrap_or_else(too_slow);
        let copy = copy.map_err(|why| format!("The page was not fetched: {} Try another source.", why.trim_end()))?;
        // A reader that failed just now may work next time.
        if copy.doubt != Doubt::None {
            self.copies.forget(url.as_str()).await;
        }
        Ok((url, copy))
    }

    /// A paid reader steps in only where a direct fetch is blocked or gets an empty shell.
    async fn fetch(&self, url: &Url, worker: &Worker) -> Result<Page, String> {
        let _slot = self.slots.acquire().await;
        let direct = match self.web.downloader.get(url).await {
            Ok(download) => match Page::of(download, worker).await? {
                copy if copy.doubt == Doubt::None => return Ok(copy),
                copy if copy.doubt == Doubt::Challenge => {
                    Err("the site shows a bot check in place of the page".to_owned())
                }
                shell => Ok(shell),
            },
            Err(
                error @ (DownloadError::Status(401 | 403 | 406 | 429 | 451 | 500.., _)
                | DownloadError::Unreachable(_)
                | DownloadError::Redirects),
            ) => Err(error.to_string()),
            Err(error) => return Err(format!("{error}.")),
        };
        let mut failures = Vec::new();
        for reader in &self.web.readers {
            match reader.read(url).await {
                Ok(download) => match Page::of(download, worker).await {
                    Ok(copy) if copy.doubt != Doubt::Challenge && !copy.text.trim().is_empty() => {
                        return Ok(copy);
                    }
                    _ => {}
                },
                Err(failure) => failures.push(failure),
            }
        }
        let mut shell = direct.map_err(|why| format!("{why}. {}", joined(&failures)))?;
        shell.text += &format!("\n[This page may need a browser to show its content. {}]", joined(&failures));
        Ok(shell)
    }
}
