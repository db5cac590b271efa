//! Settings, read once at the edge and passed down.

mod dotenv;
mod pattern;
mod reach;
mod secret;
mod settings;
mod values;

use std::path::Path;

pub use pattern::Pattern;
pub use reach::{Folders, Reach};
pub use secret::Secret;
pub use settings::{PROFILE_SETTINGS, SETTINGS, Settings};
pub use values::{ApiProtocol, MinerUMode, SAMPLING_PARAMETERS};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {path}: {reason}")]
    File { path: String, reason: String },
    #[error("{name} in {origin}: {reason}")]
    Value { name: &'static str, origin: &'static str, reason: String },
}

impl ConfigError {
    pub fn file(path: &Path, reason: impl ToString) -> Self {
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

/// This binary, for starting it again as a helper. On Linux that works even after it has been replaced on disk.
pub fn own_program() -> std::io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
