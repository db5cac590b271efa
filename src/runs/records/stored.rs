//! Reading a trace back.

use std::{
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::VERSION;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0} is not a run directory or a trace file")]
    NotFound(PathBuf),
    #[error("cannot read {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("{0}, line {1}: {2}")]
    Row(PathBuf, usize, String),
}

pub struct StoredTrace {
    pub(super) path: PathBuf,
    pub rows: Vec<Value>,
    /// Whether a server still has the trace open.
    is_live: bool,
}

pub(super) fn is_live(trace: &File) -> bool {
    matches!(trace.try_lock_shared(), Err(TryLockError::WouldBlock))
}

impl StoredTrace {
    /// `path` is a run directory, a trace file, or a folder of traces, which stands for its newest.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let path = find_trace(path).ok_or_else(|| ReadError::NotFound(path.to_owned()))?;
        let file = File::open(&path).map_err(|error| ReadError::Io(path.clone(), error))?;
        Ok(Self { is_live: is_live(&file), ..Self::read(path, file)? })
    }

    pub fn is_in(folder: &Path) -> bool {
        find_trace(folder).is_some()
    }

    /// `path` names the text in errors.
    pub fn read(path: PathBuf, file: impl io::Read) -> Result<Self, ReadError> {
        let io_error = |error| ReadError::Io(path.clone(), error);
        let mut text = BufReader::new(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
        let (mut rows, mut line) = (Vec::new(), Vec::new());
        for number in 1.. {
            line.clear();
            if text.read_until(b'\n', &mut line).map_err(io_error)? == 0 {
                break;
            }
            let fault = |why: String| ReadError::Row(path.clone(), number, why);
            match serde_json::from_slice::<Value>(&line) {
                Ok(row) if !row["event_index"].is_u64() => {
                    return Err(fault("this is not a row of an agent trace".to_owned()));
                }
                Ok(row) if row["payload"]["version"].as_u64() > Some(VERSION) => {
                    return Err(fault("a newer Rhea wrote this trace".to_owned()));
                }
                Ok(row) => rows.push(row),
                // A crash or a full disk can cut the last row short.
                Err(error) if error.is_eof() && (line.trim_ascii().is_empty() || !line.ends_with(b"\n")) => {}
                Err(error) => return Err(fault(format!("this is not a row of JSON ({error})"))),
            }
        }
        Ok(Self { path, rows, is_live: false })
    }

    /// The recorded ending, else `running` or `interrupted`.
    pub fn status(&self) -> &str {
        let recorded = self.rows.last().and_then(|row| row["termination"].as_str()).filter(|name| !name.is_empty());
        recorded.unwrap_or(if self.is_live { "running" } else { "interrupted" })
    }
}

pub(super) fn message_of(row: &Value) -> Option<Value> {
    let mut message = row["payload"]["message"].as_object()?.clone();
    if !message.contains_key("content") {
        message.shift_insert(message.len().min(1), "content".to_owned(), row["text"].clone());
    }
    Some(message.into())
}

pub(super) fn find_trace(path: &Path) -> Option<PathBuf> {
    if path.is_file() { Some(path.to_owned()) } else { super::newest(path, "trace_", ".jsonl") }
}
