//! Settings, read once at the edge and passed down.

mod dotenv;
mod reach;
mod secret;
mod settings;
mod values;

use std::path::Path;

pub use reach::{Folders, Reach};
pub use secret::Secret;
pub use settings::{SETTINGS, Settings};
pub use values::SAMPLING_PARAMETERS;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {path}: {reason}")]
    File { path: String, reason: String },
    #[error("{name} in {origin}: {reason}")]
    Value { name: &'static str, origin: &'static str, reason: String },
}

impl ConfigError {
    fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.display().to_string(), reason: reason.to_string() }
    }
}

/// Reads a small text file as an editor saved it: UTF-8 or UTF-16, with any line ending.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let bytes = std::fs::read(path).map_err(|error| ConfigError::file(path, error))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(ConfigError::file(path, "it is not UTF-8 text; save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether a URL's host always means this machine.
pub fn is_loopback_host(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}
