//! Word, PowerPoint and Excel files, and their open counterparts.

mod asides;
mod binary;
mod cell_formats;
mod clock_formats;
mod look;
mod markup;
mod number_formats;
mod package;
mod workbook;

use std::path::Path;

use anydoc::{ConvertError, Format};

use self::{binary::StandIns, workbook::Workbook};
use super::{DocumentError, damaged};

const OLD_CONTAINER: &[u8] = b"\xD0\xCF\x11\xE0";
const NOT_MENDED: &str = "[This file is damaged, very old or very large, so 10^3 reads as 103, Greek letters in the Symbol \
    font read as Latin ones (μg as mg), and cells are only those shown, as rounded.]";
const UNPLACED_LOOK: &str = "[This file sets the Symbol font or raised text by a style that could not be followed, so \
    some letters may be Greek (mg may be μg), and 103 may be 10^3.]";

/// A document as the converter should get it, and what the converter would not say of it.
#[derive(Default)]
struct Mended {
    /// `None` if the file can be read as it is.
    bytes: Option<Vec<u8>>,
    stand_ins: StandIns,
    workbook: Workbook,
    /// Headers, footers and comments.
    asides: Vec<String>,
    has_unplaced_look: bool,
}

/// PDF has its own tool, and CSV and RTF are text, which an edit must see as it is.
pub fn is_office_name(path: &Path) -> bool {
    Format::from_path(path).is_some_and(|format| !matches!(format, Format::Pdf | Format::Csv | Format::Rtf))
}

pub fn markdown(bytes: &[u8]) -> Result<String, DocumentError> {
    // Office wraps an encrypted file in its old container, with a stream of this name.
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let convert = |bytes: &[u8]| anydoc::to_markdown_bytes(bytes, None);
    let mended = binary::mend(bytes).or_else(|| package::mend(bytes));
    let is_sound = mended.as_ref().is_some_and(|mended| mended.bytes.is_none());
    let Mended { bytes: mended, stand_ins, workbook, mut asides, has_unplaced_look } = mended.unwrap_or_default();
    asides.dedup();
    // With its hidden cells, a workbook may be too large.
    let whole = mended.and_then(|bytes| convert(&bytes).ok());
    let mut notes = workbook.notes(whole.is_some());
    let is_office = bytes.starts_with(OLD_CONTAINER) || bytes.starts_with(b"PK");
    notes.extend((is_office && whole.is_none() && !is_sound).then(|| NOT_MENDED.to_owned()));
    notes.extend(has_unplaced_look.then(|| UNPLACED_LOOK.to_owned()));
    let text = whole.map_or_else(|| convert(bytes), Ok).map_err(|error| match error {
        ConvertError::Encrypted => DocumentError::Encrypted,
        ConvertError::ResourceLimit { .. } => DocumentError::TooLarge(error.to_string()),
        _ if memchr::memmem::find(bytes, &stream_name).is_some() => DocumentError::Encrypted,
        _ => damaged(error),
    })?;
    let text = number_formats::tidied(&text);
    let text = cell_formats::with_looks(&clock_formats::as_times(&text, workbook.counts_from_1904));
    Ok(look::with_exponents(&stand_ins.exchange_back(&[notes, vec![text], asides].concat().join("\n\n"))))
}
