//! anydoc reads Office files for Rhea, and has no feature that leaves out its PDF reader. That reader would take
//! minutes to compile and be loaded by every helper process, so this has the names that anydoc uses, and refuses.

pub enum PdfError {
    Encrypted,
    Io(std::io::Error),
    NotAPdf(String),
    InvalidStructure,
    Parse(String),
}

pub struct Reading {
    pub pages_needing_ocr: Vec<u32>,
    pub page_count: u32,
    pub has_encoding_issues: bool,
    pub markdown: Option<String>,
    pub pdf_type: (),
}

pub fn process_pdf_mem(_: &[u8]) -> Result<Reading, PdfError> {
    Err(PdfError::Parse("it is a PDF".to_owned()))
}

pub fn extract_pages_markdown_mem(bytes: &[u8], _: Option<&[u32]>) -> Result<Reading, PdfError> {
    process_pdf_mem(bytes)
}
