//! A web page's content, as Markdown.
//!
//! Only what is plainly furniture is removed. Guessing at the main article, as Readability does, drops a
//! forum's answers and a paper's appendix without a word.

mod furniture;
mod inline;
mod table;

use dom_query::Document;
use encoding_rs::{Encoding, UTF_8};
use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::{DocumentError, damaged};

/// How far into a page its charset may be declared.
const HEAD_BYTES: usize = 4096;
/// With less text than this, a page that has scripts is waiting for them.
const SHELL_BYTES: usize = 200;
/// The converter would put a backslash before these, which costs tokens and spoils names and TeX. They pass
/// through it as Unicode non-characters.
const SPARED: [char; 7] = ['\\', '_', '*', '[', ']', '$', '~'];
const FIRST_NON_CHARACTER: u32 = 0xFDD0;

#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    pub title: String,
    pub markdown: String,
    pub needs_a_browser: bool,
}

/// By the byte-order mark, else the header's charset, else what the HTML or XML declares, else as UTF-8.
pub fn decode<'a>(bytes: &'a [u8], charset: Option<&str>) -> std::borrow::Cow<'a, str> {
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes())).or_else(|| declared_in(bytes));
    encoding.unwrap_or(UTF_8).decode(bytes).0
}

fn declared_in(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    let tags = head.split('<').filter(|tag| tag.starts_with("meta") || tag.starts_with("?xml"));
    let mut labels = tags.flat_map(|tag| ["charset", "encoding"].into_iter().flat_map(|name| tag.split(name).skip(1)));
    let encoding = labels.find_map(|rest| {
        let label = rest.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
        Encoding::for_label(label.split(['"', '\'', ' ', ';', '/', '>']).next()?.as_bytes())
    });
    // A page that could be read as ASCII this far is not UTF-16, whatever it says.
    encoding.map(Encoding::output_encoding)
}

pub fn extract(bytes: &[u8], url: &str, charset: Option<&str>) -> Result<Page, DocumentError> {
    let document = Document::from(close_scripts(&decode(bytes, charset)));
    let title = document.select_single("title").text().split_whitespace().collect::<Vec<_>>().join(" ");
    let page = Url::parse(url).ok();
    let base = document.base_uri().and_then(|base| page.as_ref()?.join(&base).ok()).or(page);
    let remains = furniture::remove(&document);
    document.root().descendants().iter().rev().for_each(|node| inline::simplify(node, base.as_ref()));

    let mut markdown = convert(&document.select_single("body, frameset").inner_html())?;
    if markdown.len() < SHELL_BYTES {
        let forward = remains
            .refresh
            .and_then(|target| base?.join(&target).ok())
            .map(|url| format!("[This page forwards to {url}]"));
        let without_scripts = convert(&remains.noscript)?;
        markdown =
            [markdown, without_scripts].into_iter().chain(forward).collect::<Vec<_>>().join("\n\n").trim().to_owned();
    }
    Ok(Page { title, needs_a_browser: remains.has_scripts && markdown.len() < SHELL_BYTES, markdown })
}

/// XHTML's `<script/>` does not close in an HTML parser, and would swallow the rest of the page.
fn close_scripts(html: &str) -> String {
    let mut pieces = html.split("<script");
    let mut closed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let self_closed = piece.split_once('>').filter(|(tag, _)| tag.ends_with('/'));
        closed
            .extend(self_closed.map_or(["<script", piece, "", ""], |(tag, rest)| ["<script", tag, "></script>", rest]));
    }
    closed
}

fn convert(html: &str) -> Result<String, DocumentError> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ..Options::default()
    };
    let hide = |c: char| {
        SPARED
            .iter()
            .position(|spared| *spared == c)
            .and_then(|at| char::from_u32(FIRST_NON_CHARACTER + at as u32))
            .unwrap_or(c)
    };
    let show = |c: char| {
        u32::from(c).checked_sub(FIRST_NON_CHARACTER).and_then(|at| SPARED.get(at as usize).copied()).unwrap_or(c)
    };
    let converter = HtmlToMarkdown::builder().options(options).skip_tags(vec!["script", "style", "noscript"]).build();
    Ok(converter
        .convert(html.chars().map(hide).collect::<String>().as_str())
        .map_err(damaged)?
        .chars()
        .map(show)
        .collect())
}
