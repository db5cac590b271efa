//! A run as server-sent events: progress as reasoning, then the answer as content.
//!
//! The OpenAI SDKs trip over event names and ids, so there are only `data:` frames and comments.

use std::{convert::Infallible, fmt::Write};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{self, KeepAlive},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::chat::{Answer, Envelope, annotations};
use crate::{
    agent::{Event, Purpose, Sink},
    message::{Message, excerpt},
    runs::{Report, Ticket},
};

/// A client that reads slowly loses progress beyond this many pieces, and never holds up the run.
const PROGRESS_BACKLOG: usize = 4096;

struct Progress {
    pieces: mpsc::Sender<String>,
    is_mid_line: bool,
}

pub fn progress() -> (Box<dyn Sink>, mpsc::Receiver<String>) {
    let (pieces, receiver) = mpsc::channel(PROGRESS_BACKLOG);
    (Box::new(Progress { pieces, is_mid_line: false }), receiver)
}

impl Sink for Progress {
    fn record(&mut self, _: u64, _: u64, event: &Event) {
        let mut lines = String::new();
        match event {
            Event::Message { entry, purpose: Purpose::Turn | Purpose::Delegate, .. } => match &entry.message {
                // A turn without calls is the answer, or comes from the client's history.
                Message::Assistant(turn) if !turn.calls.is_empty() => {
                    lines.extend(turn.text.trim().lines().flat_map(|line| [line, "\n"]));
                    for call in &turn.calls {
                        let _ = writeln!(lines, "→ {} {}", call.name, excerpt(&call.arguments_json(), 200));
                    }
                }
                Message::Tool(result) => lines = format!("← {}\n", excerpt(&result.text, 160)),
                _ => {}
            },
            Event::ModelCall(call) => lines.extend(call.attempt.result.err().map(|error| format!("! {error}\n"))),
            Event::Compacted { compaction, .. } => lines = format!("… {compaction}\n"),
            Event::Message { .. } | Event::Finished { .. } => {}
        }
        if !lines.is_empty() {
            self.thinking(&if self.is_mid_line { format!("\n{lines}") } else { lines });
        }
    }

    fn thinking(&mut self, text: &str) {
        self.is_mid_line = !text.ends_with('\n');
        let _ = self.pieces.try_send(text.to_owned());
    }
}

/// The stream owns the ticket, so a client that leaves cancels its run.
pub fn respond(ticket: Ticket, progress: mpsc::Receiver<String>, envelope: Envelope, with_usage: bool) -> Response {
    let opening = chunk(&envelope, json!({"role": "assistant"}), None).to_string();
    let rest = stream::unfold(Some((ticket, progress, envelope)), move |state| async move {
        let (mut ticket, mut progress, envelope) = state?;
        let mut pieces = Vec::new();
        // The channel closes when the run is over.
        if progress.recv_many(&mut pieces, PROGRESS_BACKLOG).await == 0 {
            return Some((ending(&envelope, &ticket.report().await, with_usage), None));
        }
        let frame = chunk(&envelope, json!({"reasoning_content": pieces.concat()}), None).to_string();
        Some((vec![frame], Some((ticket, progress, envelope))))
    });
    let frames = stream::iter([opening]).chain(rest.flat_map(stream::iter));
    let events = frames.map(|data| Ok::<_, Infallible>(sse::Event::default().data(data)));
    // nginx would otherwise hold the progress back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
}

fn ending(envelope: &Envelope, report: &Report, with_usage: bool) -> Vec<String> {
    let Answer { text, finish_reason, rhea } = match envelope.answer(report) {
        Ok(answer) => answer,
        Err(error) => return vec![error.body().to_string()],
    };
    let mut last = chunk(envelope, json!({}), Some(finish_reason));
    last["rhea"] = rhea;
    let mut answer = json!({"content": text});
    if !report.citations.is_empty() {
        answer["annotations"] = annotations(report);
    }
    let mut frames = vec![chunk(envelope, answer, None).to_string(), last.to_string()];
    if with_usage {
        let mut usage = envelope.wrap("chat.completion.chunk", json!([]));
        usage["usage"] = json!(report.usage);
        frames.push(usage.to_string());
    }
    frames.push("[DONE]".to_owned());
    frames
}

fn chunk(envelope: &Envelope, delta: Value, finish_reason: Option<&str>) -> Value {
    envelope.wrap("chat.completion.chunk", json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]))
}
