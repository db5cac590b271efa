//! PDF text in reading order. One library reads the text, and another draws and repairs.

mod pictures;
mod range;
mod repair;
mod strays;
mod tables;

use std::collections::{BTreeMap, HashMap, HashSet};

use pdf_inspector::{
    MarkdownOptions, MarkdownProfile, PdfError, PdfOptions, PdfProcessResult, TextItem,
    extractor::{ItemType, extract_text_with_positions_mem_pages},
};
pub use pictures::render;
pub use range::PageRange;
use serde::{Deserialize, Serialize};

use super::{DocumentError, damaged, worker::Blob};

/// Few pages have less, so reading `max_chars` over this many pages is nearly always enough.
const SPARSE_PAGE_CHARS: usize = 1200;
const STAMP_CHARS: usize = 150;
const MOST_PAGES: usize = 20_000;
const PAGE_MARK: &str = "<!-- Page ";
const IMAGE_MARK: &str = "![Image: ";

#[derive(Serialize, Deserialize)]
pub struct PdfText {
    pub page_count: u32,
    /// The file had to be mended, so parts of it may be lost.
    pub is_damaged: bool,
    /// The first of the pages asked for: as many as fit, and at least one.
    pub pages: Vec<PdfPage>,
}

#[derive(Serialize, Deserialize)]
pub struct PdfPage {
    pub number: u32,
    pub markdown: String,
    /// It has no text, or a picture with hardly any: a scan may carry a stamp.
    pub may_be_scanned: bool,
    /// PNGs of the pictures that are embedded in it.
    pub figures: Vec<Blob>,
}

pub fn text(
    mut bytes: Vec<u8>,
    range: &PageRange,
    max_chars: usize,
    max_figures: usize,
) -> Result<PdfText, DocumentError> {
    let mut wanted: Vec<u32> = range.iter().take((max_chars / SPARSE_PAGE_CHARS).clamp(4, MOST_PAGES)).collect();
    let is_cut_short = memchr::memmem::rfind(&bytes[bytes.len().saturating_sub(4096)..], b"%%EOF").is_none();
    let (result, was_rewritten) = read_or_repair(&mut bytes, &wanted)?;
    let page_count = result.page_count;
    wanted.retain(|number| *number <= page_count);
    let items = positioned(&bytes, &wanted, &result).map_err(damaged)?;
    let mut texts = by_page(&bytes, &items, &result).map_err(damaged)?;
    strays::restore(&mut texts, &items);
    items.iter().for_each(|(number, items)| tables::restore(texts.entry(*number).or_default(), items));

    let (mut pages, mut illustrated, mut room) = (Vec::new(), Vec::new(), max_chars);
    for number in wanted {
        let text = texts.remove(&number).unwrap_or_default();
        let markdown = text
            .split("\n\n")
            .map(|block| block.trim_matches('\n'))
            .flat_map(without_placeholders)
            .collect::<Vec<_>>()
            .join("\n\n");
        let chars = markdown.chars().count();
        if chars > room && !pages.is_empty() {
            break;
        }
        room = room.saturating_sub(chars);
        let may_be_scanned = chars == 0 || (text.contains(IMAGE_MARK) && chars < STAMP_CHARS);
        if text.contains(IMAGE_MARK) && chars > 0 {
            illustrated.push(pages.len());
        }
        pages.push(PdfPage { number, markdown, may_be_scanned, figures: Vec::new() });
    }
    if pages.is_empty() {
        return Err(DocumentError::NoSuchPage(page_count));
    }
    if max_figures > 0 && !illustrated.is_empty() {
        pictures::add_figures(bytes, &mut pages, &illustrated, max_figures);
    }
    Ok(PdfText { page_count, is_damaged: is_cut_short || was_rewritten, pages })
}

impl PdfText {
    pub fn warning(&self) -> &'static str {
        if self.is_damaged {
            "[The file is damaged. This is what could be recovered, and parts may be missing.]\n"
        } else {
            ""
        }
    }
}

/// Also tells whether the file had to be rewritten.
fn read_or_repair(bytes: &mut Vec<u8>, pages: &[u32]) -> Result<(PdfProcessResult, bool), DocumentError> {
    let (result, was_rewritten) = match read(bytes, pages) {
        Err(PdfError::NotAPdf(_)) => return Err(damaged("it is not a PDF")),
        Ok(result) if result.page_count > 0 => (result, false),
        _ => {
            *bytes = repair::rewritten(std::mem::take(bytes))?;
            (read(bytes, pages).map_err(damaged)?, true)
        }
    };
    let looks_garbled = result.has_encoding_issues
        || result.markdown.as_ref().is_some_and(|text| text.contains(repair::is_misread_letter));
    match looks_garbled.then(|| repair::with_named_bitmap_fonts(bytes)).flatten() {
        Some(named) => {
            *bytes = named;
            Ok((read(bytes, pages).map_err(damaged)?, was_rewritten))
        }
        None => Ok((result, was_rewritten)),
    }
}

/// The pieces of each page that has readable text.
fn positioned(
    bytes: &[u8],
    wanted: &[u32],
    result: &PdfProcessResult,
) -> Result<BTreeMap<u32, Vec<TextItem>>, PdfError> {
    let garbled = result.ocr_reasons_by_page.iter().filter(|it| it.reasons.iter().any(|why| why.contains("garbled")));
    let readable = &wanted.iter().copied().collect::<HashSet<u32>>() - &garbled.map(|it| it.page).collect();
    let mut pages = BTreeMap::<u32, Vec<TextItem>>::new();
    for item in extract_text_with_positions_mem_pages(bytes, Some(&readable))? {
        pages.entry(item.page).or_default().push(item);
    }
    pages.retain(|_, items| items.iter().any(is_text));
    Ok(pages)
}

fn is_picture(item: &TextItem) -> bool {
    item.text.starts_with("[Image: ")
}

fn is_text(item: &TextItem) -> bool {
    !item.text.trim().is_empty() && !is_picture(item) && !matches!(item.item_type, ItemType::Link(_))
}

/// The reader marks only pages that have running text. A page of tables alone would be lost, or pass for
/// the end of the page before, so unmarked pages are read again by themselves.
fn by_page(
    bytes: &[u8],
    pages: &BTreeMap<u32, Vec<TextItem>>,
    result: &PdfProcessResult,
) -> Result<HashMap<u32, String>, PdfError> {
    let texts = split(result);
    let unmarked: Vec<_> = pages.iter().filter(|(number, _)| !texts.contains_key(number)).collect();
    if unmarked.is_empty() {
        return Ok(texts);
    }
    let marked: Vec<u32> = texts.keys().copied().collect();
    let mut texts = if marked.is_empty() { texts } else { split(&read(bytes, &marked)?) };
    let from_zero: Vec<u32> = unmarked.iter().map(|(number, _)| *number - 1).collect();
    let read_alone = pdf_inspector::extract_pages_markdown_mem(bytes, Some(&from_zero))?.pages;
    for (page, (number, items)) in read_alone.into_iter().zip(unmarked) {
        // That call knows ruled tables, but gives nothing for a page that it would rather see scanned.
        let unnumbered = MarkdownOptions { include_page_numbers: false, ..options() };
        let plain = || pdf_inspector::to_markdown_from_items(items.clone(), unnumbered);
        let text = Some(page.markdown).filter(|text| !text.trim().is_empty()).unwrap_or_else(plain);
        texts.insert(*number, if items.iter().any(is_picture) { format!("{text}\n\n{IMAGE_MARK}") } else { text });
    }
    Ok(texts)
}

fn split(result: &PdfProcessResult) -> HashMap<u32, String> {
    let mut texts = HashMap::<u32, String>::new();
    let pages = result.markdown.iter().flat_map(|markdown| markdown.split(PAGE_MARK));
    for (number, text) in pages.filter_map(|page| page.split_once(" -->")) {
        number.parse().into_iter().for_each(|number| texts.entry(number).or_default().push_str(text));
    }
    texts
}

fn without_placeholders(block: &str) -> Option<String> {
    let kept = block.lines().filter(|line| !line.starts_with(IMAGE_MARK)).collect::<Vec<_>>().join("\n");
    Some(kept).filter(|kept| !kept.trim().is_empty())
}

fn read(bytes: &[u8], pages: &[u32]) -> Result<PdfProcessResult, PdfError> {
    pdf_inspector::process_pdf_mem_with_options(
        bytes,
        PdfOptions::new().markdown(options()).pages(pages.iter().copied()),
    )
}

fn options() -> MarkdownOptions {
    MarkdownOptions {
        profile: MarkdownProfile::Compact,
        include_page_numbers: true,
        include_images: true,
        // These take "Results for patient 102" for a running head, and any lone "42" for a page number.
        strip_headers_footers: false,
        remove_page_numbers: false,
        // These only add markup, and a link's text is the URL already.
        format_urls: false,
        detect_underline: false,
        detect_italic: false,
        ..MarkdownOptions::default()
    }
}
