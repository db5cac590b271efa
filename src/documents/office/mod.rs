//! Word, PowerPoint and Excel files, and their open counterparts.

mod package;

use std::path::Path;

use anydoc::{ConvertError, Format};

use super::{DocumentError, damaged};

/// PDF has its own tool, and CSV and RTF are text, which an edit must see as it is.
pub fn is_office_name(path: &Path) -> bool {
    Format::from_path(path).is_some_and(|format| !matches!(format, Format::Pdf | Format::Csv | Format::Rtf))
}

pub fn markdown(bytes: &[u8]) -> Result<String, DocumentError> {
    // Office wraps an encrypted file in its old container, with a stream of this name.
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mended = package::mend(bytes).unwrap_or_default();
    let text =
        anydoc::to_markdown_bytes(mended.bytes.as_deref().unwrap_or(bytes), None).map_err(|error| match error {
            ConvertError::Encrypted => DocumentError::Encrypted,
            ConvertError::ResourceLimit { .. } => DocumentError::TooLarge(error.to_string()),
            _ if memchr::memmem::find(bytes, &stream_name).is_some() => DocumentError::Encrypted,
            _ => damaged(error),
        })?;
    Ok(mended.notes.into_iter().map(|note| note + "\n\n").chain([text]).collect())
}
