//! From a download of any kind to text.

use std::time::Instant;

use bytes::Bytes;
use reqwest::Url;

use crate::{
    documents::{self, DocumentError, PageRange, PdfPage, Source, Worker},
    pool,
    web::Download,
};

/// Longer lines are broken, so that paging by line reaches everything.
const MAX_LINE_BYTES: usize = 4000;
/// Titles of the pages that bot filters show in place of the real one.
const CHALLENGES: [&str; 5] =
    ["just a moment", "attention required", "access denied", "are you a robot", "client challenge"];

/// A page as the model reads it.
pub struct Page {
    pub url: Url,
    pub title: String,
    pub text: String,
    /// A PDF or picture, with its extension, for the tools that can look at it.
    pub file: Option<(&'static str, Bytes)>,
    pub doubt: Doubt,
    pub is_volatile: bool,
    pub fetched: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    None,
    NeedsBrowser,
    Challenge,
}

impl Page {
    pub async fn of(download: Download, worker: &Worker) -> Result<Self, String> {
        let Download { url, media_type, charset, bytes, is_volatile } = download;
        let unreadable = |error: DocumentError| format!("{error}.");
        let mut copy = Self {
            url,
            title: String::new(),
            text: String::new(),
            file: None,
            doubt: Doubt::None,
            is_volatile,
            fetched: Instant::now(),
        };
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
                copy.text += &format!("--- Page {} ---\n{}{note}\n", page.number, page.markdown);
                if page.may_have_wrong_signs {
                    let (doubt, number) = (PdfPage::WRONG_SIGNS, page.number);
                    copy.text += &format!("[{doubt} Use ReadImage on the saved file, with `#page={number}`.]\n");
                }
                copy.text += "\n";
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
            (copy.title, copy.text) = (crate::text::excerpt(&page.title, 300), page.markdown);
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
            copy.text = pool::run(decode).await.map_err(|error| error.to_string())?;
            if crate::text::head(&copy.text, 1024).contains('\0') {
                return Err(format!("it is not text but {media_type:?}; download it with a command."));
            }
        }
        copy.text = with_short_lines(&copy.text);
        if copy.file.is_none() && copy.text.contains(char::REPLACEMENT_CHARACTER) {
            copy.text.insert_str(
                0,
                "[The page is not in the charset that it declares, or in UTF-8: \u{FFFD} stands for other \
                 characters.]\n",
            );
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
