//! PDF text in reading order, from the same interpreter that draws the pages.

mod annotations;
mod characters;
mod garbled_maps;
mod layout;
mod marks;
mod pictures;
mod range;
mod tex_fonts;

use hayro::{
    hayro_interpret::{Context, InterpreterCache, InterpreterSettings, RenderContent, TransformExt, interpret_page},
    hayro_syntax::{LoadPdfError, Pdf, page::Page},
    kurbo::Rect,
};
pub use pictures::render;
pub use range::PageRange;
use serde::{Deserialize, Serialize};

use self::{marks::Marks, pictures::Figures, tex_fonts::TexFonts};
use super::{DocumentError, damaged, worker::Blob};

const STAMP_CHARS: usize = 150;

#[derive(Serialize, Deserialize)]
pub struct PdfText {
    pub page_count: u32,
    /// The file lacks its end, so parts of it may be lost.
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
    /// It has a font whose letters had to be guessed.
    pub may_have_wrong_signs: bool,
    /// PNGs of the pictures that are embedded in it.
    pub figures: Vec<Blob>,
}

pub fn text(bytes: Vec<u8>, range: &PageRange, max_chars: usize, max_figures: usize) -> Result<PdfText, DocumentError> {
    let is_damaged = memchr::memmem::rfind(&bytes[bytes.len().saturating_sub(4096)..], b"%%EOF").is_none();
    let pdf = open(bytes)?;
    let pdf = garbled_maps::without(&pdf).map_or(Ok(pdf), open)?;
    let (page_count, cache) = (pdf.pages().len() as u32, InterpreterCache::new());
    let (mut pages, mut figures, mut room) = (Vec::new(), Figures::up_to(max_figures), max_chars);
    let mut tex_fonts = TexFonts::default();
    for number in range.iter().take_while(|number| *number <= page_count) {
        let page = read(&pdf.pages()[number as usize - 1], number, &cache, &mut figures, &mut tex_fonts);
        // Each page takes some room to announce, so that there is an end to blank ones too.
        let chars = page.markdown.chars().count().max(STAMP_CHARS);
        if chars > room && !pages.is_empty() {
            break;
        }
        room = room.saturating_sub(chars);
        pages.push(page);
    }
    if pages.is_empty() {
        return Err(DocumentError::NoSuchPage(page_count));
    }
    Ok(PdfText { page_count, is_damaged, pages })
}

impl PdfPage {
    pub const WRONG_SIGNS: &str = "A font here does not say what its letters are, so signs on this page may be wrong.";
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

fn open(bytes: Vec<u8>) -> Result<Pdf, DocumentError> {
    let has_header = memchr::memmem::find(&bytes[..bytes.len().min(4096)], b"%PDF").is_some();
    Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => DocumentError::Encrypted,
        LoadPdfError::Invalid => damaged(if has_header { "its structure cannot be read" } else { "it is not a PDF" }),
    })
}

fn read<'a>(
    page: &Page<'a>,
    number: u32,
    cache: &InterpreterCache<'a>,
    figures: &mut Figures,
    tex_fonts: &mut TexFonts,
) -> PdfPage {
    let ((width, height), onto_sheet) = (page.render_dimensions(), page.initial_transform(true).to_kurbo());
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let settings = InterpreterSettings { render_content: RenderContent::PAGE, ..InterpreterSettings::default() };
    let mut marks = Marks::new(area, figures, tex_fonts);
    interpret_page(page, &mut Context::new(onto_sheet, area, cache, page.xref(), settings), &mut marks);
    let (has_picture, mut sheets) = (marks.has_picture, marks.into_sheets());
    sheets[0].remarks = annotations::of(page, onto_sheet);
    sheets.sort_by_key(|sheet| std::cmp::Reverse(sheet.letters.len()));
    let mut markdown =
        sheets.into_iter().map(layout::markdown).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n\n");
    // Such a page's fonts do not say what their letters are, so it is as good as a scan.
    if 3 * markdown.matches(characters::UNKNOWN).count() > markdown.chars().count() {
        markdown.clear();
    }
    let chars = markdown.chars().count();
    let may_be_scanned = chars == 0 || (has_picture && chars < STAMP_CHARS);
    let may_have_wrong_signs = std::mem::take(&mut tex_fonts.has_guessed) && chars > 0;
    PdfPage { number, markdown, may_be_scanned, may_have_wrong_signs, figures: std::mem::take(&mut figures.found) }
}
