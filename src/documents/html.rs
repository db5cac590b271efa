//! A web page's main content, as Markdown.

use dom_query::Document;
use dom_smoothie::{Config, Readability};
use encoding_rs::{Encoding, UTF_8};
use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::{DocumentError, damaged};

const NOT_CONTENT: &str = "script, style, template, svg, iframe, select, button, [hidden], a.headerlink";
const FURNITURE: &str =
    "nav, body > header, body > footer, [role=navigation], [role=search], [role=banner], [role=contentinfo]";
const MARKED_CONTENT: &str = "main, [role=main]";
/// How far into a page its charset may be declared.
const HEAD_BYTES: usize = 4096;
/// With less text than this, a page that has scripts is waiting for them.
const SHELL_CHARS: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    pub title: String,
    pub markdown: String,
    pub needs_a_browser: bool,
}

pub fn extract(bytes: &[u8], url: &str, charset: Option<&str>) -> Result<Page, DocumentError> {
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes())).or_else(|| declared_in(bytes));
    let document = Document::from(&*encoding.unwrap_or(UTF_8).decode(bytes).0);
    let title = document.select_single("title").text().split_whitespace().collect::<Vec<_>>().join(" ");
    let has_scripts = document.select_single("script").exists();
    document.select(NOT_CONTENT).remove();
    tidy(&document, url);

    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder().options(options).skip_tags(vec!["noscript"]).build();
    let markdown = converter.convert(main_content(document).as_str()).map_err(damaged)?;
    Ok(Page { title, needs_a_browser: has_scripts && markdown.len() < SHELL_CHARS, markdown })
}

fn declared_in(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    let mut labels = ["charset", "encoding"].into_iter().flat_map(|name| head.split(name).skip(1));
    let encoding = labels.find_map(|rest| {
        let label = rest.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
        Encoding::for_label(label.split(['"', '\'', ' ', ';', '/', '>']).next()?.as_bytes())
    });
    // A page that could be read as ASCII this far is not UTF-16, whatever it says.
    encoding.map(Encoding::output_encoding)
}

/// Makes links absolute, and removes what would cost tokens and say nothing.
fn tidy(document: &Document, url: &str) {
    let page = Url::parse(url).ok();
    let base = document.base_uri().and_then(|base| page.as_ref()?.join(&base).ok()).or(page);
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for node in document.select(selector).nodes() {
            let target = node
                .attr(attribute)
                .filter(|target| !target.starts_with('#'))
                .and_then(|target| base.as_ref()?.join(&target).ok());
            node.remove_attr("title");
            match target.filter(|target| ["http", "https", "mailto", "ftp"].contains(&target.scheme())) {
                Some(target) => node.set_attr(attribute, target.as_str()),
                None if attribute == "src" => {
                    node.replace_with_html(html_escape::encode_text(&node.attr_or("alt", "")).as_ref())
                }
                None => node.rename("span"),
            }
        }
    }
    // Markup inside code would come out as asterisks and brackets that are not in the code.
    for code in document.select("pre, code:has(*)").nodes().iter().filter(|code| !code.is("pre code")) {
        let inner = code.first_element_child().filter(|child| child.is("code") && child.text() == code.text());
        let code = inner.as_ref().unwrap_or(code);
        dom_query::Selection::from(*code).select("br").replace_with_html("\n");
        code.set_text(code.text());
    }
    document.select("table").nodes().iter().rev().for_each(super::table::regularise);
}

/// What the page marks as its content; else what Readability finds, unless that has lost too much.
fn main_content(document: Document) -> String {
    document.select(FURNITURE).remove();
    let marked = document.select_single(MARKED_CONTENT);
    if marked.text().trim().len() >= SHELL_CHARS {
        return marked.html().to_string();
    }
    let body = document.select_single("body");
    let letters = |text: &str| text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
    let structures = |html: &str| html.matches("<pre").count() + html.matches("<th").count();
    let (whole, whole_letters) = (body.html().to_string(), letters(&body.text()));
    let config = Config { keep_classes: true, disable_json_ld: true, ..Config::default() };
    let article = Readability::with_document(document, None, Some(config)).and_then(|mut reader| reader.parse()).ok();
    let article = article
        .filter(|it| letters(&it.text_content) * 2 >= whole_letters && structures(&it.content) >= structures(&whole));
    article.map_or(whole, |article| article.content.to_string())
}
