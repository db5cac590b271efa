//! Reading a trace back, and rebuilding the model requests that it records.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Value, json};

use super::VERSION;
use crate::{
    message::{Entry, Message},
    model::{Dialect, Prompt},
    runs::directory::TRACE_FOLDER,
};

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
    path: PathBuf,
    pub rows: Vec<Value>,
    /// Whether a server still has the trace open.
    is_live: bool,
}

/// What can be told of a run without reading its whole trace.
pub struct Glance {
    pub last_written: std::time::SystemTime,
    pub is_live: bool,
    pub is_being_written: bool,
    /// Empty if the trace is.
    pub workspace: PathBuf,
}

impl Glance {
    pub fn at(run: &Path) -> Option<Self> {
        let Some(file) = find_trace(run).and_then(|trace| File::open(trace).ok()) else {
            // A run that has no trace yet is being set up, unless it is old.
            let last_written = run.metadata().ok()?.modified().ok()?;
            return Some(Self {
                last_written,
                is_live: last_written.elapsed().ok()?.as_secs() < 60,
                is_being_written: false,
                workspace: PathBuf::new(),
            });
        };
        let first_row = serde_json::Deserializer::from_reader(BufReader::new(&file))
            .into_iter::<Value>()
            .next()
            .and_then(Result::ok);
        let workspace = first_row.unwrap_or_default()["workspace_root"].as_str().unwrap_or_default().into();
        let (last_written, is_live) = (file.metadata().ok()?.modified().ok()?, is_live(&file));
        Some(Self { last_written, is_live, is_being_written: is_live, workspace })
    }
}

fn is_live(trace: &File) -> bool {
    matches!(trace.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// One request to the backend, as it was sent.
pub struct StoredCall<'a> {
    pub row: &'a Value,
    /// The body's fields other than the messages and tools.
    pub fields: &'a Value,
    pub messages: &'a [Value],
    /// The same messages, to be spelt in `dialect`.
    entries: &'a [Arc<Entry>],
    dialect: Dialect,
    /// Null if none were offered.
    pub tools: &'a Value,
    /// The row and the message, unless the call failed.
    pub reply: Option<(&'a Value, Value)>,
}

impl StoredTrace {
    /// `path` is a run directory, a trace file, or a folder of traces, which stands for its newest.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let path = find_trace(path).ok_or_else(|| ReadError::NotFound(path.to_owned()))?;
        let file = File::open(&path).map_err(|error| ReadError::Io(path.clone(), error))?;
        Ok(Self { is_live: is_live(&file), ..Self::read(path, file)? })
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

    /// The call whose `event_index` is `row`, as `rhea trace export` gives it.
    pub fn call_at(&self, row: u64) -> Result<Option<Value>, ReadError> {
        let mut found = None;
        self.for_each_call(|call| {
            found = found.take().or_else(|| (call.row["event_index"] == row).then(|| call.as_llm_call()));
            Ok::<_, ReadError>(())
        })?;
        Ok(found)
    }

    /// Hands over one call at a time, since all of them together are quadratic in the run's length.
    pub fn for_each_call<E: From<ReadError>>(
        &self,
        mut visit: impl FnMut(StoredCall) -> Result<(), E>,
    ) -> Result<(), E> {
        let by_index: HashMap<_, _> = self.rows.iter().map(|row| (row["event_index"].as_u64(), row)).collect();
        let (mut fields, mut tools, mut messages) = (&Value::Null, &Value::Null, Vec::new());
        let (mut dialect, mut entries) = (Dialect::default(), Vec::new());
        for (at, row) in self.rows.iter().enumerate().filter(|(_, row)| row["capture_type"] == "llm_call") {
            let fault = |why: &str| ReadError::Row(self.path.clone(), at + 1, why.to_owned());
            let request = &row["payload"]["request"];
            let keep = request["keep"].as_u64().ok_or_else(|| fault("Rhea did not write this call"))?;
            messages.truncate(keep as usize);
            entries.truncate(keep as usize);
            for index in request["rows"].as_array().into_iter().flatten() {
                let found = by_index.get(&index.as_u64()).and_then(|row| Some((message_of(row)?, row["error"] != "")));
                let (message, failed) = found.ok_or_else(|| fault("this call refers to a row that is missing"))?;
                entries.push(Arc::new(Entry::new(0, Message::from_chat_json(&message, failed), 0)));
                messages.push(message);
            }
            if let Some(changed) = request.get("dialect") {
                dialect = serde_json::from_value(changed.clone()).map_err(|_| fault("its protocol is unknown"))?;
            }
            fields = request.get("fields").unwrap_or(fields);
            tools = request.get("tools").unwrap_or(tools);
            let reply =
                self.rows.get(at + 1).filter(|_| row["error"] == "").and_then(|next| Some((next, message_of(next)?)));
            visit(StoredCall { row, fields, messages: &messages, entries: &entries, dialect, tools, reply })?;
        }
        Ok(())
    }
}

impl StoredCall<'_> {
    /// The call's row, with the payload spelt out as ResearchHarness writes it.
    pub fn as_llm_call(&self) -> Value {
        let mut row = self.row.clone();
        let response = match &self.reply {
            Some((reply_row, message)) => json!({
                "status": "ok",
                "finish_reason": reply_row["finish_reason"],
                "content": message["content"],
                "tool_calls": message.get("tool_calls").unwrap_or(&json!([])),
                "reasoning_content": message.get("reasoning_content").or(message.get("reasoning")),
                "raw_message": message,
                "usage": row["payload"]["usage"],
            }),
            None => json!({"status": "error", "error": row["error"]}),
        };
        row["payload"] = json!({
            "model_name": row["model_name"],
            "request_messages": self.messages,
            "tools_enabled": !self.tools.is_null(),
            "native_tools": self.tools.as_array().unwrap_or(&Vec::new()),
            "response": response,
            "purpose": row["payload"]["purpose"],
            "request_fields": self.fields,
        });
        if self.dialect != Dialect::default() {
            let tools = serde_json::value::to_raw_value(self.tools).ok().filter(|_| !self.tools.is_null());
            let prompt = Prompt { dialect: self.dialect, messages: self.entries, tools: tools.as_deref() };
            let body = self.fields.as_object().and_then(|fields| serde_json::from_str(&prompt.body(fields)).ok());
            row["payload"]["protocol"] = json!(self.dialect.protocol);
            row["payload"]["request_body"] = body.unwrap_or_default();
        }
        row
    }

    /// The request and its reply as one training example. A failed or doubted call gives none.
    pub fn as_chat(&self) -> Option<Value> {
        let (_, reply) = self.reply.as_ref().filter(|(row, _)| row["payload"]["purpose"] != "check")?;
        let mut example = json!({"messages": self.messages.iter().chain([reply]).collect::<Vec<_>>()});
        if !self.tools.is_null() {
            example["tools"] = self.tools.clone();
        }
        Some(example)
    }
}

pub(super) fn message_of(row: &Value) -> Option<Value> {
    let mut message = row["payload"]["message"].as_object()?.clone();
    if !message.contains_key("content") {
        message.shift_insert(message.len().min(1), "content".to_owned(), row["text"].clone());
    }
    Some(message.into())
}

fn find_trace(path: &Path) -> Option<PathBuf> {
    if path.is_file() {
        return Some(path.to_owned());
    }
    let entries = fs::read_dir(path.join(TRACE_FOLDER)).or_else(|_| fs::read_dir(path)).ok()?;
    let is_trace = |name: &str| name.starts_with("trace_") && name.ends_with(".jsonl");
    let traces: Vec<_> = entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_trace)).collect();
    let written = |entry: &fs::DirEntry| entry.metadata().and_then(|it| it.modified()).ok();
    traces.iter().max_by(|a, b| written(a).cmp(&written(b))).map(fs::DirEntry::path)
}
