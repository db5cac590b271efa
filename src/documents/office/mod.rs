//! Word, PowerPoint and Excel files, and their open counterparts.

mod characters;
mod package;
mod workbook;

use std::path::Path;

use anydoc::{ConvertError, Format};

use super::{DocumentError, damaged};

const OLD_CONTAINER: &[u8] = b"\xD0\xCF\x11\xE0";
const OLD_FORMAT: &str = "[Raised text is not marked in this old format: 103 may stand for 10^3.]";

/// PDF has its own tool, and CSV and RTF are text, which an edit must see as it is.
pub fn is_office_name(path: &Path) -> bool {
    Format::from_path(path).is_some_and(|format| !matches!(format, Format::Pdf | Format::Csv | Format::Rtf))
}

pub fn markdown(bytes: &[u8]) -> Result<String, DocumentError> {
    // Office wraps an encrypted file in its old container, with a stream of this name.
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let convert = |bytes: &[u8]| anydoc::to_markdown_bytes(bytes, None);
    let package::Mended { bytes: mended, workbook, asides } = package::mend(bytes).unwrap_or_default();
    // With its hidden cells, a workbook may be too large.
    let whole = mended.and_then(|bytes| convert(&bytes).ok());
    let mut notes = workbook.notes(whole.is_some());
    notes.extend(bytes.starts_with(OLD_CONTAINER).then(|| OLD_FORMAT.to_owned()));
    let text = whole.map_or_else(|| convert(bytes), Ok).map_err(|error| match error {
        ConvertError::Encrypted => DocumentError::Encrypted,
        ConvertError::ResourceLimit { .. } => DocumentError::TooLarge(error.to_string()),
        _ if memchr::memmem::find(bytes, &stream_name).is_some() => DocumentError::Encrypted,
        _ => damaged(error),
    })?;
    Ok(characters::with_exponents(&[notes, vec![text], asides].concat().join("\n\n")))
}
