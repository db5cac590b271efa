//! The conversation, and its one stored form: Chat Completions JSON.

use std::ops::AddAssign;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value, json};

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
    pub calls: Vec<ToolCall>,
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
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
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

    fn parts(&self) -> &[Part] {
        match self {
            Self::User(parts) => parts,
            _ => &[],
        }
    }
}

/// A message as Chat Completions JSON.
pub enum ChatJson<'a> {
    Whole(&'a Message),
    /// Leaves out plain-text content, for a record that already holds the text.
    WithoutText(&'a Message),
}

impl Serialize for ChatJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self::Whole(message) | Self::WithoutText(message)) = self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("role", message.role())?;
        match (message.plain_text(), message) {
            (Some(_), _) if matches!(self, Self::WithoutText(_)) => {}
            (None, Message::User(parts)) => map.serialize_entry("content", parts)?,
            (text, _) => map.serialize_entry("content", &text)?,
        }
        match message {
            Message::Assistant(turn) => {
                if let Some(reasoning) = &turn.reasoning {
                    map.serialize_entry(reasoning.field, &reasoning.text)?;
                }
                if !turn.calls.is_empty() {
                    map.serialize_entry("tool_calls", &turn.calls)?;
                }
            }
            Message::Tool(result) => map.serialize_entry("tool_call_id", &result.call.id)?,
            Message::System(_) | Message::User(_) => {}
        }
        map.end()
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => json!({"type": "text", "text": text}),
            Self::Image(image) => json!({"type": "image_url", "image_url": {"url": image.data_url}}),
        }
        .serialize(serializer)
    }
}

impl ToolCall {
    /// Broken arguments come out as `{}`: some backends refuse a history that holds invalid JSON.
    pub fn arguments_json(&self) -> String {
        self.arguments.as_ref().map_or_else(|_| "{}".to_owned(), to_json)
    }
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Function<'a> {
            name: &'a str,
            arguments: String,
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("type", "function")?;
        map.serialize_entry("function", &Function { name: &self.name, arguments: self.arguments_json() })?;
        map.end()
    }
}

/// A message that has entered a run: numbered, serialised and counted once.
#[derive(Debug)]
pub struct Entry {
    /// The number of the event that recorded it.
    pub number: u64,
    pub message: Message,
    pub json: String,
    pub tokens: u64,
    /// The fewest that any tokenizer would count, pictures and reasoning aside.
    pub fewest_tokens: u64,
}

impl Entry {
    pub fn new(number: u64, message: Message, tokens_per_image: u64) -> Self {
        let json = to_json(&ChatJson::Whole(&message));
        let image_tokens = message.images().map(|_| tokens_per_image).sum::<u64>();
        let tokens = match image_tokens {
            0 => estimate_tokens(&json),
            _ => estimate_tokens(&message.text()) + image_tokens,
        };
        let fewest_tokens = fewest_tokens(&message.text());
        Self { number, message, json, tokens, fewest_tokens }
    }

    pub fn reasoning_bytes(&self) -> usize {
        match &self.message {
            Message::Assistant(Turn { reasoning: Some(reasoning), .. }) => reasoning.text.len(),
            _ => 0,
        }
    }
}

/// Tokenizers do not join words, so there is at least a token for each.
fn fewest_tokens(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let starts = bytes
        .iter()
        .zip(bytes.iter().skip(1))
        .map(|(a, b)| usize::from(!a.is_ascii_alphanumeric() & b.is_ascii_alphanumeric()));
    let other_scripts = (text.len() - text.chars().count()) / 8;
    (starts.sum::<usize>() + other_scripts).min(text.len() / 5) as u64
}

/// Four bytes a token in ASCII, and about a token a character in other scripts.
pub fn estimate_tokens(text: &str) -> u64 {
    let extra_bytes = text.len() - text.chars().count();
    (text.len() / 4 + extra_bytes / 6) as u64
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Includes the cached tokens.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub cached_tokens: u64,
    pub reasoning_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens += other.prompt_tokens;
        self.completion_tokens += other.completion_tokens;
        self.cached_tokens += other.cached_tokens;
        self.reasoning_tokens += other.reasoning_tokens;
    }
}

impl Serialize for Usage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("prompt_tokens", &self.prompt_tokens)?;
        map.serialize_entry("completion_tokens", &self.completion_tokens)?;
        map.serialize_entry("total_tokens", &(self.prompt_tokens + self.completion_tokens))?;
        if self.cached_tokens > 0 {
            map.serialize_entry("prompt_tokens_details", &json!({"cached_tokens": self.cached_tokens}))?;
        }
        if self.reasoning_tokens > 0 {
            map.serialize_entry("completion_tokens_details", &json!({"reasoning_tokens": self.reasoning_tokens}))?;
        }
        map.end()
    }
}

/// Serialises one of our own types, none of which can fail to.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our types have string keys and infallible serialisers")
}

/// The first `limit` characters of `text`.
pub fn head(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// `text` on one line of about `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let shown = head(text, limit);
    let line = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    if shown.len() < text.len() { line + "…" } else { line }
}
