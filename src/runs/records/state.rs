//! `session_state_*.json`: the conversation as it stands.
//!
//! The file is one JSON object at every step, yet it is not rewritten: each write puts the new messages
//! over the short tail that closes the object, and a new tail after them.

use std::{fs::File, io, os::unix::fs::FileExt};

use serde::Serialize;
use serde_json::json;

use super::{Heading, VERSION, append_json};
use crate::{
    agent::{Event, Sink},
    config::Settings,
};

pub struct StateFile {
    file: File,
    /// Where `pending` goes.
    offset: u64,
    length: u64,
    pending: Vec<u8>,
    messages: usize,
    tail: Tail,
    is_stale: bool,
}

#[derive(Default, Serialize)]
struct Tail {
    turn_index: u64,
    last_input_tokens: Option<u64>,
    current_token_estimate: u64,
    termination: &'static str,
    error: String,
}

impl StateFile {
    pub fn create(heading: &Heading, prompt: &str, settings: &Settings) -> io::Result<Self> {
        let file = File::create_new(heading.folder.join(format!("session_state_{}.json", heading.id.suffix())))?;
        let mut pending = Vec::with_capacity(4096);
        let fixed = json!({
            "version": VERSION,
            "run_id": heading.id.as_str(),
            "model_name": heading.model_name,
            "workspace_root": heading.workspace_root,
            "prompt": prompt,
            "trace_path": heading.trace_path().to_string_lossy(),
            "max_rounds": settings.max_rounds,
            "max_input_tokens": settings.max_input_tokens,
            "max_output_tokens": settings.max_output_tokens,
        });
        append_json(&mut pending, &fixed);
        pending.pop();
        pending.extend(b",\n\"compactions\":[],\n\"messages\":[");
        Ok(Self { file, offset: 0, length: 0, pending, messages: 0, tail: Tail::default(), is_stale: true })
    }
}

impl Sink for StateFile {
    fn record(&mut self, _: u64, round: u64, event: &Event) {
        self.tail.turn_index = round;
        match event {
            Event::Message { entry, purpose, .. } if purpose.is_conversation() => {
                self.pending.extend(if self.messages > 0 { &b",\n"[..] } else { b"\n" });
                self.pending.extend(entry.json.as_bytes());
                self.messages += 1;
                self.tail.current_token_estimate += entry.tokens;
            }
            Event::ModelCall(call) if call.purpose.is_conversation() => {
                let Some(usage) = call.attempt.result.ok().and_then(|reply| reply.usage) else { return };
                self.tail.last_input_tokens = Some(usage.prompt_tokens);
                self.tail.current_token_estimate = usage.prompt_tokens;
            }
            Event::Finished { outcome, .. } => {
                self.tail.termination = outcome.termination();
                self.tail.error = outcome.error().to_owned();
            }
            Event::Message { .. } | Event::ModelCall(_) => return,
        }
        self.is_stale = true;
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.is_stale {
            return Ok(());
        }
        let lasting = self.pending.len();
        self.pending.extend(b"\n]");
        let brace = self.pending.len();
        append_json(&mut self.pending, &self.tail);
        self.pending[brace] = b',';
        // Spaces cover what is left of a longer tail.
        self.pending.resize(self.pending.len().max((self.length - self.offset) as usize), b' ');
        let (written, end) =
            (self.file.write_all_at(&self.pending, self.offset), self.offset + self.pending.len() as u64);
        self.pending.truncate(lasting);
        written?;
        (self.offset, self.length, self.is_stale) = (self.offset + lasting as u64, end, false);
        self.pending = Vec::new();
        Ok(())
    }
}
