//! The one stored form of a message: Chat Completions JSON.

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

use super::{Image, Message, Part, Reasoning, Sealed, ToolCall, ToolResult, Turn};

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
            (_, Message::Assistant(turn)) if turn.inline_reasoning().is_some() => {
                map.serialize_entry("content", &turn.content())?
            }
            (Some(_), _) if matches!(self, Self::WithoutText(_)) => {}
            (None, Message::User(parts)) => map.serialize_entry("content", parts)?,
            (text, _) => map.serialize_entry("content", &text)?,
        }
        match message {
            Message::Assistant(turn) => {
                if let Some(reasoning) = turn.reasoning.as_ref().filter(|it| it.field != Reasoning::INLINE) {
                    map.serialize_entry(reasoning.field, &reasoning.text)?;
                }
                if let Some(sealed) = &turn.sealed {
                    map.serialize_entry(sealed.field, &sealed.parts)?;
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
        if let Some(signature) = &self.signature {
            map.serialize_entry("extra_content", signature)?;
        }
        map.end()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl ToolCall {
    pub fn from_chat_json(call: &Value) -> Self {
        let arguments = serde_json::from_str(&text(&call["function"]["arguments"])).unwrap_or_default();
        Self {
            signature: call.get("extra_content").cloned().map(Box::new),
            ..Self::new(text(&call["id"]), text(&call["function"]["name"]), arguments)
        }
    }
}

impl Message {
    /// Reads the stored form back. It holds no picture's path, and of an answered call only the id.
    pub fn from_chat_json(json: &Value, failed: bool) -> Self {
        let content = text(&json["content"]);
        match (json["role"].as_str(), json["content"].as_array()) {
            (Some("system"), _) => Self::System(content),
            (Some("tool"), _) => {
                let call = ToolCall::new(text(&json["tool_call_id"]), "", Default::default());
                Self::Tool(ToolResult { call, text: content, failed })
            }
            (Some("assistant"), _) => {
                let reasoning = ["reasoning_content", "reasoning"]
                    .into_iter()
                    .find_map(|field| Some(Reasoning { field, text: text(json.get(field)?) }));
                let inline = content.strip_prefix("<think>\n").and_then(|rest| rest.split_once("\n</think>\n\n"));
                let (reasoning, content) = match inline.filter(|_| reasoning.is_none()) {
                    Some((thought, rest)) => {
                        (Some(Reasoning { field: Reasoning::INLINE, text: thought.to_owned() }), rest.to_owned())
                    }
                    None => (reasoning, content),
                };
                let sealed = [Sealed::OPENROUTER, Sealed::ANTHROPIC, Sealed::RESPONSES]
                    .into_iter()
                    .find_map(|field| Some(Sealed { field, parts: json[field].as_array()?.clone() }));
                let calls = json["tool_calls"].as_array().into_iter().flatten().map(ToolCall::from_chat_json);
                Self::Assistant(Turn { text: content, reasoning, sealed, calls: calls.collect() })
            }
            (_, Some(parts)) => Self::User(
                parts
                    .iter()
                    .map(|part| match part.get("image_url") {
                        Some(image) => Part::Image(Image { path: String::new(), data_url: text(&image["url"]) }),
                        None => Part::Text(text(&part["text"])),
                    })
                    .collect(),
            ),
            (_, None) => Self::user(content),
        }
    }
}
