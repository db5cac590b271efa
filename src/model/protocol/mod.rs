//! The wire formats. A protocol is one file with a `Format` and an `ApiProtocol`, which `list.rs` names.

mod anthropic;
mod chat;
mod chat_reply;
mod list;
mod markup;
mod responses;
mod shell;
mod tags;
mod text;

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

pub use self::{chat::CHAT, list::ApiProtocol, responses::RESPONSES, shell::SHELL, text::TEXT};
use super::{Reply, Request, reply::Draft};
use crate::{
    json::to_json,
    message::{Entry, Message, Object, ToolCall, Turn},
};

/// Gets each piece of reasoning as it arrives.
pub type Thinking<'a> = &'a mut (dyn FnMut(&str) + Send);

pub trait Format: Sync {
    /// The body's fields other than the model, the conversation and the tools.
    fn fields(&self, request: &Request, dialect: Dialect) -> Object;

    /// Appends the conversation and the tools to an open JSON object.
    fn write(&self, body: &mut String, prompt: &Prompt);

    /// Takes in one event of a stream, or a whole reply.
    fn read(&self, json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable>;

    /// Takes out of a finished reply's text what does not belong there.
    fn tidy(&self, reply: &mut Reply, prompt: &Prompt) {
        tags::separate_thinking(&mut reply.turn, prompt.messages);
        markup::take_calls(reply, prompt, markup::Mode::Leaked);
    }
}

#[derive(Debug)]
pub enum Unusable {
    Error,
    NotAReply,
}

/// A protocol as one model wants it spoken.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Dialect {
    pub protocol: ApiProtocol,
    pub refuses_reasoning: bool,
    pub demands_reasoning: bool,
    pub demands_signatures: bool,
    /// Takes a thinking budget in place of an effort.
    pub budgets_thinking: bool,
}

pub struct Prompt<'a> {
    pub dialect: Dialect,
    pub messages: &'a [Arc<Entry>],
    /// In the form of Chat Completions.
    pub tools: Option<&'a RawValue>,
    pub expects_json: bool,
}

impl<'a> Prompt<'a> {
    pub fn body(&self, fields: &Object) -> String {
        let (fields, tools) = (to_json(fields), self.tools.map_or(0, |tools| tools.get().len()));
        let messages = self.messages.iter().map(|entry| entry.json.len() + 1).sum::<usize>();
        let mut body = String::with_capacity(fields.len() + tools + messages + 32);
        body += fields.strip_suffix('}').unwrap_or_default();
        self.dialect.protocol.format.write(&mut body, self);
        body + "}"
    }

    fn translated(&self, entry: &'a Entry, translate: impl Fn(&Message) -> String) -> Cow<'a, str> {
        let Dialect { protocol, refuses_reasoning, demands_reasoning, demands_signatures, .. } = self.dialect;
        // One number for all that decides how a message is spelt.
        let flags = [refuses_reasoning, demands_reasoning, demands_signatures];
        entry.translated(
            flags.into_iter().fold(protocol.position(), |key, flag| key << 1 | usize::from(flag)),
            translate,
        )
    }

    /// Each tool's name, description and parameters.
    fn functions(&self) -> Vec<Value> {
        let tools: Vec<Value> = self.tools.and_then(|tools| serde_json::from_str(tools.get()).ok()).unwrap_or_default();
        tools.into_iter().map(|mut tool| tool["function"].take()).collect()
    }

    /// The system message's text, and the other messages.
    fn split_system(&self) -> (Option<&'a str>, &'a [Arc<Entry>]) {
        match self.messages.split_first().map(|(first, rest)| (&first.message, rest)) {
            Some((Message::System(text), rest)) => (Some(text), rest),
            _ => (None, self.messages),
        }
    }
}

/// Each run of messages from one side, with its role. A tool's result is on the user's side.
fn turns(messages: &[Arc<Entry>]) -> impl Iterator<Item = (&'static str, &[Arc<Entry>])> {
    let role = |entry: &Entry| if matches!(entry.message, Message::Assistant(_)) { "assistant" } else { "user" };
    messages.chunk_by(move |a, b| role(a) == role(b)).map(move |entries| (role(&entries[0]), entries))
}

/// Appends `,"name":[items]`.
fn write_list(body: &mut String, name: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
    body.extend([",\"", name, "\":["]);
    for (index, item) in items.into_iter().enumerate() {
        body.extend([if index > 0 { "," } else { "" }, item.as_ref()]);
    }
    body.push(']');
}

/// The items of a list, without its brackets.
fn joined(items: &[Value]) -> String {
    items.iter().map(to_json).collect::<Vec<_>>().join(",")
}

fn append(text: &mut Value, piece: &str) {
    match text {
        Value::String(text) => *text += piece,
        _ => *text = piece.into(),
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count_of(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

/// The sampling fields that a protocol has a place for.
fn sampling(request: &Request, names: &[&str]) -> impl Iterator<Item = (String, Value)> {
    names.iter().filter_map(|name| Some(((*name).to_owned(), request.parameters.sampling.get(*name)?.clone())))
}

/// How a protocol that gives a turn as a list of parts spells them.
struct Layout {
    sealed_field: &'static str,
    text_type: &'static str,
    /// Among the sealed parts, a call is only this type, which keeps its place.
    call_type: &'static str,
    text: fn(&str) -> Value,
    call: fn(&ToolCall) -> Value,
}

impl Layout {
    /// A turn's parts in the order in which they came.
    fn parts(&self, turn: &Turn) -> Vec<Value> {
        let mut calls = turn.calls.iter().map(self.call);
        let sealed = turn.sealed.iter().filter(|sealed| sealed.field == self.sealed_field).flat_map(|it| &it.parts);
        let mut parts: Vec<Value> = sealed
            .filter_map(|part| if part["type"] == self.call_type { calls.next() } else { Some(part.clone()) })
            .collect();
        if parts.iter().all(|part| part["type"] != self.text_type) {
            match turn.content() {
                text if !text.trim().is_empty() => parts.push((self.text)(&text)),
                // An empty turn is refused, and so is reasoning with nothing after it.
                _ if turn.calls.is_empty() => parts.push((self.text)("(no reply)")),
                _ => {}
            }
        }
        parts.extend(calls);
        parts
    }

    /// Forgets the parts if the turn can be rebuilt without them.
    fn keep_only_if_needed(&self, turn: &mut Turn) {
        let is_plain = |part: &Value| {
            part["type"] == self.call_type || (part["type"] == self.text_type && part.get("phase").is_none())
        };
        turn.sealed.take_if(|sealed| sealed.parts.iter().all(is_plain));
    }

    fn tidy(&self, reply: &mut Reply, prompt: &Prompt) {
        self.keep_only_if_needed(&mut reply.turn);
        tags::separate_thinking(&mut reply.turn, prompt.messages);
        if markup::take_calls(reply, prompt, markup::Mode::Leaked) {
            reply.turn.sealed.iter_mut().for_each(|sealed| sealed.parts.retain(|part| part["type"] != self.text_type));
        }
    }
}
