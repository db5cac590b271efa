//! Settings, read once at the edge and passed down.

mod commands;
pub mod dotenv;
mod flags;
pub mod fragments;
mod helper;
pub mod literesearcher;
mod pattern;
mod reach;
mod secret;
mod settings;
mod sources;
mod table;
mod values;

use std::{
    io::{self, Read},
    path::Path,
};

pub use commands::{EvalSettings, PaperSettings, TuneSettings};
pub use flags::{AgentFlags, DEFAULT_RUNS_DIRECTORY, Network, ServiceFlags, Switch, address_range, default_flags};
pub use helper::{helper_program, own_program, set_helper_program};
pub use pattern::Pattern;
pub use reach::{Folders, Reach};
pub use secret::Secret;
pub use settings::{ENV_FILE, MAX_ROLLOUTS, PROFILE_SETTINGS, SETTINGS, Settings};
pub use table::{Setting, Table};
pub use values::{MinerUMode, PageReader, SAMPLING_PARAMETERS, VotingMethod, choice, choices, url, with_home};

use crate::text::pattern;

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

    /// For a caller that knows better where the value stands.
    pub fn into_reason(self) -> String {
        if let Self::Value { reason, .. } = self { reason } else { self.to_string() }
    }
}

/// Reads a small text file as an editor saved it: UTF-8 or UTF-16, with any line ending.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let file = std::fs::File::open(path).map_err(|error| ConfigError::file(path, error))?;
    decode_text(&file, file.metadata().map_or(0, |it| it.len() as usize), path)
}

/// With room for `bytes` from the start, a dataset is in memory only once.
pub fn decode_text(source: impl Read, bytes: usize, path: &Path) -> Result<String, ConfigError> {
    let mut source = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(source);
    let mut text = String::new();
    match text.try_reserve(bytes).map_err(io::Error::from).and_then(|()| source.read_to_string(&mut text)) {
        Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(ConfigError::file(path, error)),
        Ok(_) if !text.contains('\0') => {
            Ok(if text.contains('\r') { pattern!("\r\n?").replace_all(&text, "\n").into_owned() } else { text })
        }
        _ => Err(ConfigError::file(path, "it is not UTF-8 text; save it as UTF-8")),
    }
}
