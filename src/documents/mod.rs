//! Turning files into what a model can take in.
//!
//! PDF, Office, HTML and JSON Schema readers are large and meet hostile input, so they run in a *worker*: this
//! binary again, with no files, no network, and limits on time and memory.

mod html;
mod office;
mod pdf;
pub mod picture;
mod schema;
mod symbol_font;
mod worker;

pub use html::{Page, decode};
pub use office::is_office_name;
pub use pdf::{PageRange, PdfPage, PdfText};
pub use worker::{
    ARGUMENT as WORKER_ARGUMENT, MEMORY_BYTES as WORKER_MEMORY_BYTES, Source, Worker, serve as worker_main,
};

#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum DocumentError {
    #[error("it is encrypted, and needs a password")]
    Encrypted,
    #[error("it is damaged, or not what its name says ({0})")]
    Damaged(String),
    #[error("it is too large: {0}")]
    TooLarge(String),
    #[error("it has only {0} page(s)")]
    NoSuchPage(u32),
    /// Nothing is known to be wrong with the document.
    #[error("its reader could not be run: {0}")]
    NoWorker(String),
}

fn damaged(error: impl ToString) -> DocumentError {
    DocumentError::Damaged(crate::text::excerpt(&error.to_string(), 200))
}
