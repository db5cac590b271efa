//! Reading a conversation back from its state file, to go on with it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::VERSION;
use crate::{
    agent::Conversation,
    message::{Message, ToolCall},
};

/// A run's last prompt, without its system message and examples.
pub struct Recalled {
    pub conversation: Conversation,
    pub task: String,
    pub workspace: PathBuf,
    pub outputs: Option<PathBuf>,
    pub bytes: usize,
}

#[derive(Deserialize)]
struct State {
    version: u64,
    prompt: String,
    model_name: String,
    workspace_root: PathBuf,
    outputs: Option<PathBuf>,
    messages: Vec<Value>,
    #[serde(default)]
    example_count: usize,
}

/// Sealed reasoning is of use only to the model that made it.
pub fn recall(state_file: &Path, model: &str) -> io::Result<Recalled> {
    let bytes = fs::read(state_file)?;
    let state: State = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|why| io::Error::other(format!("it is not a trace or its state file ({why})")))?;
    if state.version > VERSION {
        return Err(io::Error::other("a newer Rhea wrote it"));
    }
    let mut messages: Vec<Message> = Vec::new();
    for json in state.messages.iter().skip(state.example_count.saturating_add(1)) {
        let mut message = Message::from_chat_json(json, false);
        match &mut message {
            Message::Assistant(turn) if state.model_name != model => *turn = turn.unsealed(),
            Message::Tool(result) => {
                let call = latest_calls(&messages).iter().find(|call| call.id == result.call.id);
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
    let State { prompt, workspace_root: workspace, outputs, .. } = state;
    Ok(Recalled { conversation: Conversation { messages, task }, task: prompt, workspace, outputs, bytes: bytes.len() })
}

/// Those of the model's latest turn.
pub fn latest_calls(messages: &[Message]) -> &[ToolCall] {
    messages.iter().rfind(|message| matches!(message, Message::Assistant(_))).map_or(&[], Message::calls)
}

/// `path` is a trace or its state file, or a folder, which stands for its newest.
pub fn find_state(path: &Path) -> io::Result<PathBuf> {
    let path = path.canonicalize()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_file() {
        let suffix = name.strip_prefix("trace_").and_then(|rest| rest.strip_suffix(".jsonl"));
        return Ok(suffix.map_or(path.clone(), |suffix| path.with_file_name(format!("session_state_{suffix}.json"))));
    }
    let entries = fs::read_dir(path.join(crate::runs::directory::TRACE_FOLDER)).or_else(|_| fs::read_dir(&path))?;
    let states = entries.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"session_state_"));
    let newest = states.max_by_key(|entry| (entry.metadata().and_then(|it| it.modified()).ok(), entry.file_name()));
    newest.map(|entry| entry.path()).ok_or_else(|| io::Error::other("it holds no session_state_*.json"))
}
