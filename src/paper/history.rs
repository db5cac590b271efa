//! Stored messages, as the model and the panel get them back.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bib::Bibliography;
use crate::message::{Message, Object, ToolCall, ToolResult, Turn};

const MESSAGES_SHOWN: usize = 20;

/// In a message's `calls`, which only Rhea writes and reads.
#[derive(Deserialize, Serialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub result: String,
    pub failed: bool,
}

fn list<'a>(value: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[name].as_array().into_iter().flatten()
}

pub fn for_the_model(stored: &[Value]) -> Vec<Message> {
    let mut messages = Vec::new();
    for message in stored.iter().skip_while(|message| message["role"] != "user") {
        let text = message["content"].as_str().unwrap_or_default().to_owned();
        let calls = list(message, "calls").filter_map(|call| Call::deserialize(call).ok()).map(|it| {
            let call = ToolCall::new(it.id, it.name, serde_json::from_str::<Object>(&it.arguments).unwrap_or_default());
            ToolResult { call, text: it.result, failed: it.failed }
        });
        let results: Vec<ToolResult> = calls.collect();
        match message["role"].as_str() {
            _ if text.trim().is_empty() && results.is_empty() => {}
            Some("assistant") => {
                messages.push(Message::Assistant(Turn {
                    text,
                    calls: results.iter().map(|it| it.call.clone()).collect(),
                    ..Turn::default()
                }));
                messages.extend(results.into_iter().map(Message::Tool));
            }
            _ => messages.push(Message::user(text)),
        }
    }
    messages
}

pub fn for_the_panel(mut stored: Vec<Value>) -> Vec<Value> {
    stored.drain(..stored.len().saturating_sub(MESSAGES_SHOWN));
    for message in stored.iter_mut().filter_map(Value::as_object_mut) {
        message.retain(|name, value| !value.is_null() && name != "calls");
    }
    stored
}

/// The BibTeX of what earlier searches found, by key.
pub fn records(stored: &[Value]) -> HashMap<String, String> {
    let cards = stored.iter().flat_map(|message| list(message, "actions")).flat_map(|action| list(action, "artifacts"));
    let entries = cards.filter_map(|card| card["bibtex"].as_str()).flat_map(|text| Bibliography::of(text).entries);
    entries.map(|entry| (entry.key, entry.source)).collect()
}
