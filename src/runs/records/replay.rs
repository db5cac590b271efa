//! A trace's rows as events again, for a watcher that is not where the run is.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::stored::message_of;
use crate::{
    agent::{Compaction, Event, ModelCall, Purpose, Sink},
    message::{Entry, Message, Object, ToolCall, Turn},
    model::{Attempt, Fault, Finish, ModelError, Reply},
};

/// A model call comes with only its time and its error, and the ending not at all.
pub fn replay(row: &str, watcher: &mut dyn Sink) {
    let row: Value = serde_json::from_str(row).unwrap_or_default();
    let (payload, error) = (&row["payload"], row["error"].as_str().unwrap_or_default());
    let (number, round) =
        (row["event_index"].as_u64().unwrap_or_default(), row["turn_index"].as_u64().unwrap_or_default());
    let purpose = Purpose::deserialize(&payload["purpose"]).unwrap_or(Purpose::Turn);
    let took = payload["seconds"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    if row["capture_type"] == "llm_call" {
        let (reply, failure) = (
            Reply { turn: Turn::default(), finish: Finish::Stop, usage: None, is_from_ollama: false },
            ModelError::new(Fault::Passing, error),
        );
        let result = if error.is_empty() { Ok(&reply) } else { Err(&failure) };
        let attempt = Attempt {
            dialect: Default::default(),
            fields: &Object::new(),
            has_tools: false,
            left_out: &[],
            result,
            took: took.unwrap_or_default(),
        };
        watcher.record(number, round, &Event::ModelCall(ModelCall { purpose, messages: &[], tools: None, attempt }));
    } else if row["capture_type"] == "compaction" {
        let count = |name: &str| payload[name].as_u64().unwrap_or_default();
        let compaction = Compaction {
            prior_token_estimate: count("prior_token_estimate"),
            new_token_estimate: count("new_token_estimate"),
            shortened_message_count: count("shortened_message_count") as usize,
            compacted_group_count: count("compacted_group_count") as usize,
            ..Compaction::default()
        };
        watcher.record(number, round, &Event::Compacted { prompt: &[], compaction: &compaction, is_delegated: false });
    } else if let Some(json) = message_of(&row) {
        let finish =
            [Finish::Stop, Finish::ToolCalls, Finish::Length].into_iter().find(|it| row["finish_reason"] == it.name());
        let mut message = Message::from_chat_json(&json, !error.is_empty());
        match &mut message {
            Message::Tool(result) => {
                let arguments = row["tool_arguments"][0].as_object().cloned().unwrap_or_default();
                result.call =
                    ToolCall::new(&result.call.id, row["tool_names"][0].as_str().unwrap_or_default(), arguments);
            }
            Message::Assistant(Turn { reasoning: Some(reasoning), .. }) if finish.is_some() => {
                watcher.thinking(&reasoning.text)
            }
            _ => {}
        }
        watcher.record(
            number,
            round,
            &Event::Message { entry: &Entry::new(number, message, 0), purpose, finish, took },
        );
    }
}
