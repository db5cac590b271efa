//! Settings, read once at the edge and passed down.

mod dotenv;
mod flags;
mod helper;
pub mod literesearcher;
mod pattern;
mod reach;
mod secret;
mod settings;
mod sources;
mod values;

use std::path::Path;

pub use flags::{AgentFlags, DEFAULT_RUNS_DIRECTORY, ServiceFlags, Switch, default_flags};
pub use helper::{helper_program, own_program, set_helper_program};
pub use pattern::Pattern;
pub use reach::{Folders, Reach};
pub use secret::Secret;
pub use settings::{ENV_FILE, MAX_ROLLOUTS, PROFILE_SETTINGS, SETTINGS, Settings};
pub use values::{ApiProtocol, MinerUMode, PageReader, SAMPLING_PARAMETERS, VotingMethod, url, with_home};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {path}: {reason}")]
    File { path: String, reason: String },
    #[error("{name} in {origin}: {reason}")]
    Value { name: &'static str, origin: &'static str, reason: String },
    #[error("there is no setting {0}")]
    Unknown(String),
}

impl ConfigError {
    pub fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.display().to_string(), reason: reason.to_string() }
    }
}

/// Reads a small text file as an editor saved it: UTF-8 or UTF-16, with any line ending.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    decode_text(std::fs::read(path).map_err(|error| ConfigError::file(path, error))?, path)
}

/// UTF-8 is worked on in place, since a dataset may fill much of the memory.
pub fn decode_text(mut bytes: Vec<u8>, path: &Path) -> Result<String, ConfigError> {
    let not_text = || ConfigError::file(path, "it is not UTF-8 text; save it as UTF-8");
    match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => drop(bytes.drain(..mark)),
        Some((encoding, mark)) => {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
            bytes = text.ok_or_else(not_text)?.into_owned().into_bytes();
        }
        None => {}
    }
    if bytes.contains(&b'\r') {
        let mut previous = 0;
        bytes.retain_mut(|byte| {
            let ends_a_pair = std::mem::replace(&mut previous, *byte) == b'\r' && *byte == b'\n';
            if *byte == b'\r' {
                *byte = b'\n';
            }
            !ends_a_pair
        });
    }
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(not_text)
}
