//! Putting a reply together from stream chunks. A whole reply is read as a stream of one.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{Fault, ModelError};
use crate::message::{BrokenArguments, Object, Reasoning, ToolCall, Turn, Usage};

#[derive(Debug)]
pub struct Reply {
    pub turn: Turn,
    pub finish: Finish,
    pub usage: Option<Usage>,
    /// The backend says that it is Ollama, which drops the oldest turns of a prompt that is too long.
    pub drops_old_turns: bool,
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

#[derive(Debug)]
pub enum Unusable {
    Error,
    NotAReply,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<WireUsage>,
    error: Option<IgnoredAny>,
    object: Option<String>,
    system_fingerprint: Option<String>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    usage: Option<WireUsage>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,

    /// DeepSeek's name for cached tokens.
    prompt_cache_hit_tokens: Option<u32>,
    prompt_tokens_details: Option<UsageDetails>,
    completion_tokens_details: Option<UsageDetails>,
    /// Gateways to Anthropic's models report these two, and some leave them out of `prompt_tokens`.
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct UsageDetails {
    cached_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

impl From<WireUsage> for Usage {
    fn from(wire: WireUsage) -> Self {
        let count = |tokens: Option<u32>| u64::from(tokens.unwrap_or_default());
        let (prompt, cached) =
            (count(wire.prompt_tokens), count(wire.prompt_tokens_details.and_then(|it| it.cached_tokens)));
        let cached = cached.max(count(wire.cache_read_input_tokens.or(wire.prompt_cache_hit_tokens)));
        let through_cache = cached + count(wire.cache_creation_input_tokens);
        Self {
            // A backend that counts fewer prompt tokens than cached ones has left those out.
            prompt_tokens: if through_cache > prompt { prompt + through_cache } else { prompt },
            completion_tokens: count(wire.completion_tokens),
            cached_tokens: cached,
            reasoning_tokens: count(wire.completion_tokens_details.and_then(|it| it.reasoning_tokens)),
        }
    }
}

#[derive(Default)]
pub struct Assembly {
    turn: Turn,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    saw_a_choice: bool,
    drops_old_turns: bool,
}

#[derive(Default)]
struct PartialCall {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
}

impl Assembly {
    pub fn take(&mut self, json: &str, thinking: &mut impl FnMut(&str)) -> Result<(), Unusable> {
        let chunk: Chunk = serde_json::from_str(json).map_err(|_| Unusable::NotAReply)?;
        if chunk.error.is_some() || chunk.object.is_some_and(|object| object == "error") {
            return Err(Unusable::Error);
        }
        self.drops_old_turns |= chunk.system_fingerprint.is_some_and(|name| name == "fp_ollama");
        self.usage = chunk.usage.map(Usage::from).or(self.usage);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        self.saw_a_choice = true;
        self.usage = choice.usage.map(Usage::from).or(self.usage);
        self.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
        let Some(delta) = choice.delta.or(choice.message) else { return Ok(()) };

        // Some hosts fill both fields with the same text.
        let thoughts = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
        if let Some((field, text)) =
            thoughts.into_iter().find_map(|(field, text)| Some((field, text.filter(|text| !text.is_empty())?)))
        {
            thinking(&text);
            self.turn.reasoning.get_or_insert(Reasoning { field, text: String::new() }).text += &text;
        }
        self.turn.text.extend(delta.content.into_iter().chain(delta.refusal));
        delta.tool_calls.into_iter().flatten().for_each(|call| self.take_call(call));
        Ok(())
    }

    /// Backends may leave out the index, or give every call the same one, so a new id also starts a call,
    /// as does a name that comes after whole arguments.
    fn take_call(&mut self, delta: CallDelta) {
        let function = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.unwrap_or_default(), function.name.unwrap_or_default());
        let latest = self.calls.iter().rposition(|call| delta.index.is_none() || call.index == delta.index);
        let continued = latest.filter(|at| {
            let call = &self.calls[*at];
            let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            // Some backends repeat the id and name in every fragment, also in an empty last one.
            let is_echo = !id.is_empty() && function.arguments.as_ref().is_none_or(|text| text == "");
            let is_whole = || serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            name.is_empty() || call.name.is_empty() || (!other_id && (is_echo || !is_whole()))
        });
        let at = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall { index: delta.index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        for (kept, new) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                *kept = new;
            }
        }
        match function.arguments {
            Some(Value::String(fragment)) => call.arguments += &fragment,
            Some(whole) => call.arguments = whole.to_string(),
            None => {}
        }
    }

    /// `ended_properly` is false for a stream that closed without `[DONE]`.
    pub fn finish(self, ended_properly: bool) -> Result<Reply, ModelError> {
        let Self { mut turn, calls, usage, drops_old_turns, .. } = self;
        let finish = match self.finish_reason.as_deref() {
            _ if !self.saw_a_choice => return Err(ModelError::passing("the backend's reply had no choices")),
            None if !ended_properly => {
                return Err(ModelError::passing("the backend's reply ended before it was complete"));
            }
            Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                return Err(ModelError::passing(format!("the backend broke off its reply: {reason}")));
            }
            Some("content_filter") => {
                return Err(ModelError::new(Fault::Permanent, "the backend's content filter stopped the reply"));
            }
            Some("tool_calls") if calls.is_empty() => {
                return Err(ModelError::passing("the backend announced a tool call but sent none"));
            }
            Some("length" | "max_tokens") => Finish::Length,
            _ if calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        if turn.reasoning.is_some() {
            turn.text = turn.text.trim_start_matches('\n').to_owned();
        }
        for PartialCall { id, name, arguments, .. } in calls {
            let usable = !id.is_empty() && turn.calls.iter().all(|earlier| earlier.id != id);
            let id = if usable { id } else { format!("call_{:016x}", fastrand::u64(..)) };
            let name = if name.is_empty() { "unnamed".to_owned() } else { name };
            turn.calls.push(ToolCall { id, name, arguments: parse_arguments(arguments) });
        }
        Ok(Reply { turn, finish, usage, drops_old_turns })
    }
}

/// No repair is tried: mending a cut-off command can turn it into another command.
fn parse_arguments(text: String) -> Result<Object, BrokenArguments> {
    let parsed = match serde_json::from_str(if text.trim().is_empty() { "null" } else { &text }) {
        Ok(Value::String(encoded_twice)) => serde_json::from_str(&encoded_twice),
        once => once,
    };
    match parsed {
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
        fn calls_come_out_whole_however_they_were_cut(
            values in prop::collection::vec(".{0,12}", 1..4),
            piece in 1usize..20,
            indexing in 0..3,
            with_ids: bool,
        ) {
            let mut assembly = Assembly::default();
            let mut send = |call: Value| {
                assembly.take(&json!({"choices": [{"delta": {"tool_calls": [call]}}]}).to_string(), &mut |_| {}).unwrap();
            };
            for (n, value) in values.iter().enumerate() {
                let index = [json!(n), json!(0), Value::Null][indexing as usize].clone();
                let id = with_ids.then(|| format!("id{n}"));
                send(json!({"index": index, "id": id, "function": {"name": "T", "arguments": ""}}));
                for fragment in json!({"v": value}).to_string().chars().collect::<Vec<_>>().chunks(piece) {
                    send(json!({"index": index, "function": {"arguments": String::from_iter(fragment)}}));
                }
            }
            let calls = assembly.finish(true).unwrap().turn.calls;
            let read: Vec<_> = calls.iter().map(|call| call.arguments.as_ref().unwrap()["v"].as_str().unwrap()).collect();
            prop_assert_eq!(read, values);
            prop_assert_eq!(calls.iter().map(|call| &call.id).collect::<std::collections::HashSet<_>>().len(), calls.len());
        }

        #[test]
        fn cut_arguments_never_parse(value in ".{0,20}", cut in 1usize..30) {
            let whole = json!({"command": value}).to_string();
            let kept = crate::message::head(&whole, cut);
            prop_assert_eq!(parse_arguments(kept.to_owned()).is_ok(), kept == whole);
        }
    }
}
