//! Web pages as text, fetched once for all runs.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use moka::future::Cache;
use reqwest::Url;
use tokio::sync::Semaphore;

use super::web_search::joined;
use crate::{
    documents::{self, DocumentError, PageRange, Source, Worker},
    web::{Download, DownloadError, FRESH_FOR, Web},
};

const MAX_AT_ONCE: usize = 64;
const CACHE_BYTES: u64 = 128 << 20;
/// Longer lines are broken, so that paging by line reaches everything.
const MAX_LINE_BYTES: usize = 4000;
/// Titles of the pages that bot filters show in place of the real one.
const CHALLENGES: [&str; 5] =
    ["just a moment", "attention required", "access denied", "are you a robot", "client challenge"];

pub struct Pages {
    web: Arc<Web>,
    copies: Cache<String, Arc<Copy>>,
    /// Bounds the memory of the pages that are being downloaded or converted.
    slots: Semaphore,
}

/// A page as the model reads it.
pub struct Copy {
    pub url: Url,
    pub title: String,
    pub text: String,
    /// A PDF or picture, with its extension, for the tools that can look at it.
    pub file: Option<(&'static str, Bytes)>,
    doubt: Doubt,
}

#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    None,
    NeedsBrowser,
    Challenge,
}

impl Pages {
    pub fn new(web: Arc<Web>) -> Self {
        let weigh = |_: &String, copy: &Arc<Copy>| {
            (1024 + copy.text.len() + copy.file.as_ref().map_or(0, |(_, bytes)| bytes.len())) as u32
        };
        let copies = Cache::builder().max_capacity(CACHE_BYTES).weigher(weigh).time_to_live(FRESH_FOR);
        // The default policy may turn a new page away, and then paging through it would fetch it each time.
        Self {
            web,
            slots: Semaphore::new(MAX_AT_ONCE),
            copies: copies.eviction_policy(moka::policy::EvictionPolicy::lru()).build(),
        }
    }

    /// `asked` is as a model wrote it. An error is for the model too.
    pub async fn read(&self, asked: &str, time_limit: Duration) -> Result<(Url, Arc<Copy>), String> {
        let asked = asked.trim();
        let url = Url::parse(&if asked.contains("://") { asked.to_owned() } else { format!("https://{asked}") });
        let mut url = url.map_err(|error| format!("That is not a URL ({error}). For a local file, use Read."))?;
        // Only a fragment that looks like a path can select content, and then only in a browser.
        if !url.fragment().is_some_and(|fragment| fragment.starts_with(['/', '!'])) {
            url.set_fragment(None);
        }
        let worker = Worker { time_limit };
        let fetching = self.copies.try_get_with(url.to_string(), self.fetch(&url, &worker));
        let too_slow = |_| Err(Arc::new(format!("it took over {:.0} s.", time_limit.as_secs_f64())));
        let copy = tokio::time::timeout(time_limit, fetching).await.unwrap_or_else(too_slow);
        let copy = copy.map_err(|why| format!("The page was not fetched: {} Try another source.", why.trim_end()))?;
        // A reader that failed just now may work next time.
        if copy.doubt != Doubt::None {
            self.copies.invalidate(url.as_str()).await;
        }
        Ok((url, copy))
    }

    /// A paid reader steps in only where a direct fetch is blocked or gets an empty shell.
    async fn fetch(&self, url: &Url, worker: &Worker) -> Result<Arc<Copy>, String> {
        let _slot = self.slots.acquire().await;
        let direct = match self.web.downloader.get(url).await {
            Ok(download) => match Copy::of(download, worker).await? {
                copy if copy.doubt == Doubt::None => return Ok(Arc::new(copy)),
                copy if copy.doubt == Doubt::Challenge => {
                    Err("the site shows a bot check in place of the page".to_owned())
                }
                shell => Ok(shell),
            },
            Err(
                error @ (DownloadError::Status(401 | 403 | 406 | 429 | 451 | 500..)
                | DownloadError::Unreachable(_)
                | DownloadError::Redirects),
            ) => Err(error.to_string()),
            Err(error) => return Err(format!("{error}.")),
        };
        let mut failures = Vec::new();
        for reader in &self.web.readers {
            match reader.read(url).await {
                Ok(download) => match Copy::of(download, worker).await {
                    Ok(copy) if copy.doubt != Doubt::Challenge && !copy.text.trim().is_empty() => {
                        return Ok(Arc::new(copy));
                    }
                    _ => {}
                },
                Err(failure) => failures.push(failure),
            }
        }
        let mut shell = direct.map_err(|why| format!("{why}. {}", joined(&failures)))?;
        shell.text += &format!("\n[This page may need a browser to show its content. {}]", joined(&failures));
        Ok(Arc::new(shell))
    }
}

impl Copy {
    async fn of(download: Download, worker: &Worker) -> Result<Self, String> {
        let Download { url, media_type, charset, bytes } = download;
        let unreadable = |error: DocumentError| format!("{error}.");
        let mut copy = Self { url, title: String::new(), text: String::new(), file: None, doubt: Doubt::None };
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_ascii_lowercase();
        let is_untyped = ["", "application/octet-stream"].contains(&media_type.as_str());

        if start.trim_start_matches(['\u{FEFF}', ' ', '\r', '\n']).starts_with("%pdf-") {
            let pdf = worker
                .pdf_text(Source::Bytes(bytes.clone()), PageRange::all(), usize::MAX, 0)
                .await
                .map_err(unreadable)?;
            copy.text = pdf.warning().to_owned();
            for page in pdf.pages {
                let note = if page.may_be_scanned { "\n[Little or no text: the page may be scanned.]" } else { "" };
                copy.text += &format!("--- Page {} ---\n{}{note}\n\n", page.number, page.markdown);
            }
            copy.file = Some(("pdf", bytes));
        } else if media_type.contains("html")
            || (is_untyped && (start.contains("<html") || start.contains("<!doctype html")))
        {
            let page = worker.html(bytes, copy.url.as_str(), charset).await.map_err(unreadable)?;
            let is_challenge = page.markdown.len() < 2000
                && CHALLENGES.contains(
                    &page.title.to_lowercase().split(['.', '!', '?', '|', '…']).next().unwrap_or_default().trim(),
                );
            copy.doubt = if is_challenge {
                Doubt::Challenge
            } else if page.needs_a_browser {
                Doubt::NeedsBrowser
            } else {
                Doubt::None
            };
            (copy.title, copy.text) = (crate::message::excerpt(&page.title, 300), page.markdown);
        } else if let Some(format) =
            image::guess_format(&bytes).ok().filter(|format| format.reading_enabled() && start.contains('\0'))
        {
            copy.file = Some((format.extensions_str()[0], bytes));
        } else if start.contains('\0')
            && (documents::is_office_name(copy.url.path().as_ref()) || media_type.contains("document"))
        {
            copy.text = worker.office(Source::Bytes(bytes)).await.map_err(unreadable)?;
        } else {
            let decode = move || documents::decode(&bytes, charset.as_deref()).into_owned();
            copy.text = tokio::task::spawn_blocking(decode).await.map_err(|error| error.to_string())?;
            if crate::message::head(&copy.text, 1024).contains('\0') {
                return Err(format!("it is not text but {media_type:?}; download it with a command."));
            }
        }
        copy.text = with_short_lines(&copy.text);
        if copy.file.is_none() && copy.text.contains(char::REPLACEMENT_CHARACTER) {
            copy.text.insert_str(0, "[The page is not in the charset that it declares, or in UTF-8: \u{FFFD} stands for other characters.]\n");
        }
        Ok(copy)
    }
}

fn with_short_lines(text: &str) -> String {
    let mut wrapped = String::with_capacity(text.len() + text.len() / 1000);
    for mut line in text.lines() {
        while line.len() > MAX_LINE_BYTES {
            let most = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
            let (first, rest) = line
                .split_at(most.rfind([' ', ',']).filter(|at| *at > MAX_LINE_BYTES / 2).map_or(most.len(), |at| at + 1));
            wrapped.extend([first, "\n"]);
            line = rest;
        }
        wrapped.extend([line, "\n"]);
    }
    wrapped
}
