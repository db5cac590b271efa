//! The conversation, apart from any backend's wire format.

pub mod answer;
mod chat_json;
mod entry;
mod usage;

use std::borrow::Cow;

pub use chat_json::ChatJson;
pub use entry::{Entry, estimate_tokens};
use serde_json::{Map, Value};
pub use usage::Usage;

use crate::json::to_json;

pub type Object = Map<String, Value>;

#[derive(Clone, Debug)]
pub enum Message {
    System(String),
    User(Vec<Part>),
    Assistant(Turn),
    Tool(ToolResult),
}

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Image(Image),
}

#[derive(Clone, Debug)]
pub struct Image {
    /// Where the run can open the picture again.
    pub path: String,
    pub data_url: String,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub text: String,
    pub reasoning: Option<Reasoning>,
    pub sealed: Option<Sealed>,
    pub calls: Vec<ToolCall>,
}

/// Signed or encrypted reasoning, which goes back unchanged and in its place.
#[derive(Clone, Debug)]
pub struct Sealed {
    pub field: &'static str,
    pub parts: Vec<Value>,
}

impl Sealed {
    pub const OPENROUTER: &str = "reasoning_details";
    pub const ANTHROPIC: &str = "anthropic_blocks";
    pub const RESPONSES: &str = "responses_items";
}

impl Reasoning {
    /// The field of reasoning that came in `<think>` tags.
    pub const INLINE: &str = "content";

    pub fn in_tags(&self) -> String {
        format!("<think>\n{}\n</think>\n\n", self.text.trim())
    }
}

impl Turn {
    /// The text, after any reasoning that came within it.
    pub fn content(&self) -> Cow<'_, str> {
        match self.inline_reasoning() {
            Some(reasoning) => (reasoning.in_tags() + &self.text).into(),
            None => self.text.as_str().into(),
        }
    }

    fn inline_reasoning(&self) -> Option<&Reasoning> {
        self.reasoning.as_ref().filter(|reasoning| reasoning.field == Reasoning::INLINE)
    }

    pub fn is_sealed(&self) -> bool {
        self.sealed.is_some() || self.calls.iter().any(|call| call.signature.is_some())
    }

    pub fn unsealed(&self) -> Self {
        let calls = self.calls.iter().map(|call| ToolCall { signature: None, ..call.clone() }).collect();
        Self { sealed: None, calls, ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Reasoning {
    /// Backends read reasoning back only from the field in which they sent it.
    pub field: &'static str,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Result<Object, BrokenArguments>,
    /// Gemini's `extra_content`.
    pub signature: Option<Box<Value>>,
}

#[derive(Clone, Debug)]
pub struct BrokenArguments {
    pub text: String,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub call: ToolCall,
    pub text: String,
    pub failed: bool,
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(vec![Part::Text(text.into())])
    }

    pub fn role(&self) -> &'static str {
        match self {
            Self::System(_) => "system",
            Self::User(_) => "user",
            Self::Assistant(_) => "assistant",
            Self::Tool(_) => "tool",
        }
    }

    /// The content, when it is one piece of text.
    pub fn plain_text(&self) -> Option<&str> {
        match self {
            Self::System(text) | Self::Tool(ToolResult { text, .. }) => Some(text),
            Self::Assistant(turn) => (!turn.text.is_empty() || turn.calls.is_empty()).then_some(&turn.text),
            Self::User(parts) => match parts.as_slice() {
                [Part::Text(text)] => Some(text),
                _ => None,
            },
        }
    }

    /// All the text of the content, without pictures.
    pub fn text(&self) -> Cow<'_, str> {
        self.plain_text().map(Into::into).unwrap_or_else(|| {
            let texts = self.parts().iter().filter_map(|part| match part {
                Part::Text(text) => Some(text.as_str()),
                Part::Image(_) => None,
            });
            texts.collect::<Vec<_>>().join("\n").into()
        })
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.parts().iter().filter_map(|part| match part {
            Part::Image(image) => Some(image),
            Part::Text(_) => None,
        })
    }

    /// The calls that this message makes or answers.
    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant(turn) => &turn.calls,
            Self::Tool(result) => std::slice::from_ref(&result.call),
            Self::System(_) | Self::User(_) => &[],
        }
    }

    pub fn parts(&self) -> &[Part] {
        match self {
            Self::User(parts) => parts,
            _ => &[],
        }
    }
}

impl ToolCall {
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Object) -> Self {
        Self { id: id.into(), name: name.into(), arguments: Ok(arguments), signature: None }
    }

    /// Broken arguments come out as `{}`: some backends refuse a history that holds invalid JSON.
    pub fn arguments_json(&self) -> String {
        self.arguments.as_ref().map_or_else(|_| "{}".to_owned(), to_json)
    }
}
