//! `session_state_*.json`: the conversation as it stands.
//!
//! The file is one JSON object at every step, yet it is not rewritten: each write puts the new messages
//! over the short tail that closes the object, and a new tail after them.

use std::{
    borrow::Cow,
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;
use serde_json::json;

use super::{Heading, VERSION, append_json, state_path};
use crate::{
    agent::{Compaction, Event, Purpose, Sink},
    config::Settings,
    message::{Entry, Message},
};

const BETWEEN_THE_LISTS: &[u8] = b"],\n\"messages\":[";

pub struct StateFile {
    path: PathBuf,
    /// Closed while the model is asked, since a run that waits should hold few descriptors.
    file: Option<File>,
    /// The model had the last word, so the next write comes soon.
    has_reply: bool,
    /// Where `pending` goes.
    offset: u64,
    length: u64,
    /// Where the list of compactions ends, and whether it has any.
    compactions: (u64, bool),
    pending: Vec<u8>,
    messages: usize,
    /// Their rows.
    examples: Vec<u64>,
    tail: Tail,
    is_stale: bool,
}

#[derive(Serialize)]
struct Head<'a> {
    version: u64,
    run_id: &'a str,
    model_name: &'a str,
    workspace_root: &'a str,
    prompt: &'a str,
    trace_path: String,
    outputs: Cow<'a, str>,
    max_rounds: u64,
    max_input_tokens: u64,
    max_output_tokens: u64,
}

#[derive(Default, Serialize)]
struct Tail {
    turn_index: u64,
    /// How many messages after the first are the profile's examples.
    example_count: usize,
    /// Their places among the messages, which have no field for this.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed_results: Vec<usize>,
    last_input_tokens: Option<u64>,
    current_token_estimate: u64,
    termination: &'static str,
    error: String,
}

impl StateFile {
    pub fn create(heading: &Heading, prompt: &str, settings: &Settings, outputs: &Path) -> io::Result<Self> {
        let path = state_path(&heading.folder, &heading.id);
        let file = Some(File::create_new(&path)?);
        let mut pending = Vec::with_capacity(4096);
        let fixed = Head {
            version: VERSION,
            run_id: heading.id.as_str(),
            model_name: &heading.model_name,
            workspace_root: &heading.workspace_root,
            prompt,
            trace_path: heading.trace_path().display().to_string(),
            outputs: outputs.to_string_lossy(),
            max_rounds: settings.max_rounds,
            max_input_tokens: settings.max_input_tokens,
            max_output_tokens: settings.max_output_tokens,
        };
        append_json(&mut pending, &fixed);
        pending.pop();
        pending.extend(b",\n\"compactions\":[");
        let compactions = (pending.len() as u64, false);
        pending.extend(BETWEEN_THE_LISTS);
        Ok(Self {
            path,
            file,
            has_reply: false,
            offset: 0,
            length: 0,
            compactions,
            pending,
            messages: 0,
            examples: Vec::new(),
            tail: Tail::default(),
            is_stale: true,
        })
    }

    fn push(&mut self, entry: &Entry) {
        self.pending.extend(if self.messages > 0 { &b",\n"[..] } else { b"\n" });
        self.pending.extend(entry.json.as_bytes());
        self.tail
            .failed_results
            .extend(matches!(&entry.message, Message::Tool(result) if result.failed).then_some(self.messages));
        self.messages += 1;
        self.has_reply = matches!(entry.message, Message::Assistant(_));
    }

    /// The messages are written anew, which costs no more than the trim itself did.
    fn start_over(&mut self, round: u64, compaction: &Compaction, prompt: &[Arc<Entry>]) {
        let (end, any_earlier) = self.compactions;
        let mut record = json!(compaction);
        record["turn_index"] = round.into();
        self.pending = if any_earlier { b",\n".to_vec() } else { Vec::new() };
        append_json(&mut self.pending, &record);
        (self.offset, self.compactions, self.messages) = (end, (end + self.pending.len() as u64, true), 0);
        self.pending.extend(BETWEEN_THE_LISTS);
        self.tail.failed_results.clear();
        prompt.iter().for_each(|entry| self.push(entry));
        self.examples.retain(|row| prompt.iter().any(|entry| entry.number == *row));
        self.tail.current_token_estimate = compaction.new_token_estimate;
    }
}

impl Sink for StateFile {
    fn record(&mut self, _: u64, round: u64, event: &Event) {
        self.tail.turn_index = round;
        match event {
            Event::Message { entry, purpose, .. } if purpose.is_conversation() || *purpose == Purpose::Example => {
                self.push(entry);
                self.tail.current_token_estimate += entry.tokens;
                if *purpose == Purpose::Example {
                    self.examples.push(entry.number);
                }
            }
            Event::ModelCall(call) if call.purpose.is_conversation() => {
                let Some(usage) = call.attempt.result.ok().and_then(|reply| reply.usage) else { return };
                self.tail.last_input_tokens = Some(usage.prompt_tokens);
                self.tail.current_token_estimate = usage.prompt_tokens;
            }
            Event::Compacted { prompt, compaction, is_delegated: false } => self.start_over(round, compaction, prompt),
            Event::Finished { outcome, .. } => {
                self.tail.termination = outcome.termination();
                self.tail.error = outcome.error().to_owned();
            }
            Event::Message { .. } | Event::ModelCall(_) | Event::Compacted { .. } => return,
        }
        (self.tail.example_count, self.is_stale) = (self.examples.len(), true);
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.is_stale {
            return Ok(());
        }
        let file = self.file.take().map_or_else(|| File::options().write(true).open(&self.path), Ok)?;
        let lasting = self.pending.len();
        self.pending.extend(b"\n]");
        let brace = self.pending.len();
        append_json(&mut self.pending, &self.tail);
        self.pending[brace] = b',';

        let (written, end) = (file.write_all_at(&self.pending, self.offset), self.offset + self.pending.len() as u64);
        self.pending.truncate(lasting);
        written?;
        if end < self.length {
            file.set_len(end)?;
        }
        (self.offset, self.length, self.is_stale) = (self.offset + lasting as u64, end, false);
        (self.pending, self.file) = (Vec::new(), self.has_reply.then_some(file));
        Ok(())
    }
}
