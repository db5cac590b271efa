//! A reply, and the draft of it that each protocol fills in.

use serde_json::Value;

use super::{Fault, ModelError};
use crate::{
    json::{LONG_INTEGER, has_long_integer},
    message::{BrokenArguments, Object, Reasoning, Sealed, ToolCall, Turn, Usage},
    text::head,
};

const MAX_NAME_CHARS: usize = 64;

#[derive(Debug)]
pub struct Reply {
    pub turn: Turn,
    pub finish: Finish,
    pub usage: Option<Usage>,
    /// Ollama silently drops the oldest turns of a long prompt, and pictures that its model cannot take.
    pub is_from_ollama: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Stop,
    ToolCalls,
    /// The output cap cut the turn short.
    Length,
}

impl Finish {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::ToolCalls => "tool_calls",
            Self::Length => "length",
        }
    }
}

#[derive(Default)]
pub struct Draft {
    pub turn: Turn,
    pub calls: Vec<PartialCall>,
    /// The text so far, where the protocol sends it again whole.
    pub preview: Option<String>,
    /// In the protocol's own words.
    pub finish_reason: Option<String>,
    pub usage: Option<Usage>,
    pub has_begun: bool,
    pub is_from_ollama: bool,
}

#[derive(Debug, Default)]
pub struct PartialCall {
    pub index: Option<i64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub signature: Option<Box<Value>>,
}

impl Draft {
    pub fn think(&mut self, field: &'static str, text: &str) {
        if !text.is_empty() {
            self.turn.reasoning.get_or_insert(Reasoning { field, text: String::new() }).text += text;
        }
    }

    pub fn sealed_parts(&mut self, field: &'static str) -> &mut Vec<Value> {
        &mut self.turn.sealed.get_or_insert(Sealed { field, parts: Vec::new() }).parts
    }

    /// `ended_properly` is false for a stream that closed without `[DONE]`.
    pub fn finish(self, ended_properly: bool) -> Result<Reply, ModelError> {
        let Self { mut turn, calls, usage, is_from_ollama, .. } = self;
        // Gemini adds its own reason after a colon.
        let reason = self.finish_reason.map(|reason| reason.to_ascii_lowercase());
        let finish = match reason.as_deref().and_then(|reason| reason.split(':').next()) {
            _ if !self.has_begun => return Err(ModelError::passing("the backend's reply had no choices")),
            None if !ended_properly => {
                return Err(ModelError::passing("the backend's reply ended before it was complete"));
            }
            Some(
                reason @ ("error"
                | "abort"
                | "insufficient_system_resource"
                | "pause_turn"
                | "function_call_filter"
                | "malformed_function_call"
                | "network_error"),
            ) => {
                return Err(ModelError::passing(format!("the backend broke off its reply: {reason}")));
            }
            Some("content_filter" | "sensitive" | "safety" | "recitation" | "prohibited_content") => {
                return Err(ModelError::new(Fault::Permanent, "the backend's content filter stopped the reply"));
            }
            Some("refusal") => return Err(ModelError::new(Fault::Permanent, "the model refused to go on")),
            Some("tool_calls" | "tool_use" | "function_call")
                if calls.is_empty() && !turn.text.contains("</tool_call>") =>
            {
                return Err(ModelError::passing("the backend announced a tool call but sent none"));
            }
            Some("length" | "model_length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded") => {
                Finish::Length
            }
            _ if calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        if turn.reasoning.is_some() {
            turn.text = turn.text.trim_start_matches('\n').to_owned();
        }
        calls.into_iter().for_each(|call| call.add_to(&mut turn));
        Ok(Reply { turn, finish, usage, is_from_ollama })
    }
}

impl PartialCall {
    /// Backends refuse a history with a repeated id or a malformed name, even one that they wrote. Any other id
    /// stays as it is, since some backends read meaning into theirs.
    pub fn add_to(self, turn: &mut Turn) {
        let usable = !self.id.is_empty() && turn.calls.iter().all(|earlier| earlier.id != self.id);
        let id = if usable { self.id } else { format!("call_{:016x}", fastrand::u64(..)) };
        let name = match head(self.name.trim(), MAX_NAME_CHARS) {
            "" => "unnamed".to_owned(),
            name => name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"),
        };
        turn.calls.push(ToolCall { id, name, arguments: parse_arguments(self.arguments), signature: self.signature });
    }
}

/// No repair is tried: mending a cut-off command can turn it into another command.
fn parse_arguments(text: String) -> Result<Object, BrokenArguments> {
    let encoded_twice =
        text.trim_start().starts_with('"').then(|| serde_json::from_str::<String>(&text).ok()).flatten();
    let json = encoded_twice.as_deref().unwrap_or(if text.trim().is_empty() { "null" } else { &text });
    match serde_json::from_str(json) {
        Ok(_) if has_long_integer(json) => Err(BrokenArguments { text, reason: LONG_INTEGER.to_owned() }),
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(Value::Null) => Ok(Object::new()),
        Ok(_) => Err(BrokenArguments { text, reason: "they are not a JSON object".to_owned() }),
        Err(error) => Err(BrokenArguments { text, reason: error.to_string() }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn cut_arguments_never_parse(value in ".{0,20}", cut in 1usize..30) {
            let whole = json!({"command": value}).to_string();
            let kept = crate::text::head(&whole, cut);
            prop_assert_eq!(parse_arguments(kept.to_owned()).is_ok(), kept == whole);
        }
    }
}
