//! Reading back what the API serves of a run.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{API_TRACE, StoredTrace, state_path};
use crate::{
    agent::Conversation,
    message::{Message, excerpt},
    runs::{Goal, Job, Owner, Report, RunId, report::StoredReport},
};

const TASK_CHARS: usize = 200;

/// What is known of a run from its arrival.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Note {
    pub owner: Owner,
    pub label: String,
    pub model: String,
    pub profile: String,
    /// Its start.
    pub task: String,
    /// The run that this one continues.
    pub previous: Option<String>,
    pub is_unlisted: bool,
    pub system_messages: Vec<String>,
    /// Where `$OUTPUTS` is, if that is an earlier run's.
    pub outputs: Option<PathBuf>,
    /// From a later row.
    #[serde(skip)]
    pub(in crate::runs) workspace: Option<PathBuf>,
}

impl Note {
    pub fn has_task(&self, text: &str) -> bool {
        self.task == excerpt(text, TASK_CHARS)
    }

    pub fn of(job: &Job) -> Self {
        Self {
            owner: job.owner.clone(),
            label: job.label.clone(),
            model: job.model.clone(),
            profile: job.profile.name.clone(),
            task: excerpt(job.task(), TASK_CHARS),
            previous: job.earlier.as_ref().map(|earlier| earlier.id.to_string()),
            is_unlisted: job.keeping.is_unlisted,
            // Any other run is continued by a request that brings them again.
            system_messages: if job.keeping.request.is_some() || job.goal == Goal::Summary {
                job.system_messages.clone()
            } else {
                Vec::new()
            },
            outputs: job.earlier.as_ref().map(|earlier| earlier.outputs.clone()),
            workspace: None,
        }
    }
}

/// The report is `None` for a run that has not ended.
pub fn read_summary(folder: &Path) -> Option<(Note, Option<Report>)> {
    #[derive(Deserialize)]
    struct Row<'a> {
        event: &'a str,
        #[serde(borrow)]
        payload: &'a RawValue,
    }
    let bytes = fs::read(folder.join(API_TRACE)).ok()?;
    let rows: Vec<Row> =
        bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();
    let payload = |event: &str| rows.iter().find(|row| row.event == event).map(|row| row.payload.get());
    let field =
        |event: &str, name: &str| Some(serde_json::from_str::<Value>(payload(event)?).ok()?[name].as_str()?.to_owned());
    let workspace = field("workspace_selection", "workspace_root").map(PathBuf::from);
    let Some(note) = payload("request") else {
        let [label, model] = ["requested_model_label", "backend_model"].map(|name| field("model_selection", name));
        return Some(from_the_trace(folder, Note { label: label?, model: model?, workspace, ..Note::default() }));
    };
    let report = payload("report").and_then(|json| serde_json::from_str::<StoredReport>(json).ok());
    Some((Note { workspace, ..serde_json::from_str(note).ok()? }, report.map(Report::from)))
}

/// For a run of release 0.1, whose records have no `request` and `report` rows.
fn from_the_trace(folder: &Path, note: Note) -> (Note, Option<Report>) {
    let rows = StoredTrace::open(folder).map(|trace| trace.rows).unwrap_or_default();
    let task =
        rows.iter().rfind(|row| row["role"] == "user" && row["turn_index"] == 0).and_then(|row| row["text"].as_str());
    let report = rows.last().filter(|row| row["termination"] != "").and_then(|row| {
        let ended_at = chrono::DateTime::parse_from_rfc3339(row["timestamp"].as_str()?).ok()?.timestamp();
        let stored = json!({
            "termination": row["termination"], "text": row["text"], "error": row["error"], "rounds": row["turn_index"],
            "usage": row["payload"]["usage"], "warnings": row["payload"]["warnings"],
            "workspace": note.workspace, "ended_at": ended_at,
        });
        serde_json::from_value::<StoredReport>(stored).ok()
    });
    (Note { task: excerpt(task.unwrap_or_default(), TASK_CHARS), ..note }, report.map(Report::from))
}

/// A run's last prompt without its system message and examples; then its task, and its size in bytes.
/// Sealed reasoning is of use only to the model that made it.
pub fn read_conversation(folder: &Path, id: &RunId, same_model: bool) -> io::Result<(Conversation, String, usize)> {
    #[derive(Deserialize)]
    struct State {
        prompt: String,
        messages: Vec<Value>,
        #[serde(default)]
        example_count: usize,
    }
    let bytes = fs::read(state_path(folder, id))?;
    let state: State = serde_json::from_slice(&bytes)?;
    let mut messages: Vec<Message> = Vec::new();
    for json in state.messages.iter().skip(1 + state.example_count) {
        let mut message = Message::from_chat_json(json, false);
        match &mut message {
            Message::Assistant(turn) if !same_model => *turn = turn.unsealed(),
            Message::Tool(result) => {
                let turn = messages.iter().rfind(|message| matches!(message, Message::Assistant(_)));
                let call = turn.and_then(|turn| turn.calls().iter().find(|call| call.id == result.call.id));
                call.into_iter().for_each(|call| result.call = call.clone());
            }
            _ => {}
        }
        messages.push(message);
    }
    // Reminders and pictures come as the user's too, and wrappers and excerpts go before the task's own words.
    let is_users = |message: &Message| matches!(message, Message::User(_));
    let task = messages.iter().rposition(|message| is_users(message) && message.text().ends_with(&state.prompt));
    let task = task.or_else(|| messages.iter().position(is_users)).unwrap_or_default();
    Ok((Conversation { messages, task }, state.prompt, bytes.len()))
}
