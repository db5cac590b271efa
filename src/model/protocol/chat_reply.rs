//! Reading Chat Completions chunks. A whole reply is read as a stream of one.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::{Thinking, Unusable, append};
use crate::{
    message::{Sealed, Usage},
    model::reply::{Draft, PartialCall},
};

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
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
enum Arguments {
    Fragment(String),
    /// An object as it was written, since parsing may round its numbers.
    Whole(String),
}

impl TryFrom<Box<RawValue>> for Arguments {
    type Error = serde_json::Error;

    fn try_from(raw: Box<RawValue>) -> serde_json::Result<Self> {
        match raw.get().starts_with('"') {
            true => serde_json::from_str(raw.get()).map(Self::Fragment),
            false => Ok(Self::Whole(raw.get().to_owned())),
        }
    }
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

#[derive(Default, Deserialize)]
struct UsageDetails {
    cached_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

impl From<WireUsage> for Usage {
    fn from(wire: WireUsage) -> Self {
        let count = |tokens: Option<u32>| u64::from(tokens.unwrap_or_default());
        let (prompt, details) = (count(wire.prompt_tokens), wire.prompt_tokens_details.unwrap_or_default());
        let cached = count(details.cached_tokens.max(wire.cache_read_input_tokens.or(wire.prompt_cache_hit_tokens)));
        let written = count(details.cache_write_tokens.max(wire.cache_creation_input_tokens));
        Self {
            // A backend that counts fewer prompt tokens than cached ones has left those out.
            prompt_tokens: if cached + written > prompt { prompt + cached + written } else { prompt },
            completion_tokens: count(wire.completion_tokens),
            cached_tokens: cached,
            cache_write_tokens: written,
            reasoning_tokens: count(wire.completion_tokens_details.and_then(|it| it.reasoning_tokens)),
        }
    }
}

pub fn read(json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable> {
    let chunk: Chunk = serde_json::from_str(json).map_err(|_| Unusable::NotAReply)?;
    if chunk.error.is_some() || chunk.object.is_some_and(|object| object == "error") {
        return Err(Unusable::Error);
    }
    draft.is_from_ollama |= chunk.system_fingerprint.is_some_and(|name| name == "fp_ollama");
    draft.usage = chunk.usage.map(Usage::from).or(draft.usage);
    let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
    draft.has_begun = true;
    draft.usage = choice.usage.map(Usage::from).or(draft.usage);
    draft.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(draft.finish_reason.take());
    let Some(delta) = choice.delta.or(choice.message) else { return Ok(()) };

    // Some hosts fill both fields with the same text.
    let thoughts = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
    if let Some((field, Some(text))) = thoughts.iter().find(|(_, text)| text.as_ref().is_some_and(|it| !it.is_empty()))
    {
        thinking(text);
        draft.think(field, text);
    }
    for detail in delta.reasoning_details.into_iter().flatten().filter(Value::is_object) {
        take_detail(draft.sealed_parts(Sealed::OPENROUTER), detail);
    }
    match delta.content {
        Some(Value::String(text)) => draft.turn.text += &text,
        Some(Value::Array(parts)) => parts.iter().for_each(|part| take_part(draft, part, thinking)),
        Some(_) => return Err(Unusable::NotAReply),
        None => {}
    }
    draft.turn.text.extend(delta.refusal);
    delta.tool_calls.into_iter().flatten().for_each(|call| take_call(&mut draft.calls, call));
    Ok(())
}

/// Mistral sends content as a list, with its reasoning in it.
fn take_part(draft: &mut Draft, part: &Value, thinking: Thinking) {
    draft.turn.text.extend(part["text"].as_str());
    for text in part["thinking"].as_array().into_iter().flatten().filter_map(|piece| piece["text"].as_str()) {
        thinking(text);
        draft.think("reasoning_content", text);
    }
}

/// A piece of text or summary continues the one before it until that is signed.
fn take_detail(details: &mut Vec<Value>, detail: Value) {
    let is_signed = |detail: &Value| detail["signature"].as_str().is_some_and(|signature| !signature.is_empty());
    let field = if detail["type"] == "reasoning.summary" { "summary" } else { "text" };
    let piece = detail[field].as_str().unwrap_or_default();
    let open = details.last_mut().filter(|last| {
        let is_same = last["type"] == detail["type"] && last["index"] == detail["index"];
        is_same && detail["type"] != "reasoning.encrypted" && (piece.is_empty() || !is_signed(last))
    });
    let Some(open) = open else { return details.push(detail) };
    append(&mut open[field], piece);
    for key in ["signature", "id", "format"] {
        if detail[key].as_str().is_some_and(|value| !value.is_empty()) {
            open[key] = detail[key].clone();
        }
    }
}

/// Backends may leave out the index, or give every call the same one, so a new id also starts a call,
/// as does a name that comes after whole arguments.
fn take_call(calls: &mut Vec<PartialCall>, delta: CallDelta) {
    let function = delta.function.unwrap_or_default();
    let (id, name) = (delta.id.unwrap_or_default(), function.name.unwrap_or_default());
    let latest = calls.iter().rposition(|call| delta.index.is_none() || call.index == delta.index);
    let continued = latest.filter(|at| {
        let call = &calls[*at];
        let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
        // Some backends repeat the id and name in every fragment, also in an empty last one.
        let (is_empty, could_open) = match &function.arguments {
            Some(Arguments::Fragment(text)) => (text.is_empty(), text.is_empty() || text.starts_with('{')),
            other => (other.is_none(), true),
        };
        let is_echo = !id.is_empty() && is_empty;
        let is_whole = || {
            could_open
                && call.arguments.trim_end().ends_with('}')
                && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
        };
        name.is_empty() || call.name.is_empty() || (!other_id && (is_echo || !is_whole()))
    });
    let at = continued.unwrap_or_else(|| {
        calls.push(PartialCall { index: delta.index, ..PartialCall::default() });
        calls.len() - 1
    });
    let call = &mut calls[at];
    for (kept, new) in [(&mut call.id, id), (&mut call.name, name)] {
        if kept.is_empty() {
            *kept = new;
        }
    }
    call.signature = delta.extra_content.or(call.signature.take());
    match function.arguments {
        Some(Arguments::Fragment(fragment)) => call.arguments += &fragment,
        Some(Arguments::Whole(whole)) => call.arguments = whole,
        None => {}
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
            let mut draft = Draft::default();
            let mut send = |call: Value| {
                read(&json!({"choices": [{"delta": {"tool_calls": [call]}}]}).to_string(), &mut draft, &mut |_| {}).unwrap();
            };
            for (n, value) in values.iter().enumerate() {
                let index = [json!(n), json!(0), Value::Null][indexing as usize].clone();
                let id = with_ids.then(|| format!("id{n}"));
                send(json!({"index": index, "id": id, "function": {"name": "T", "arguments": ""}}));
                for fragment in json!({"v": value}).to_string().chars().collect::<Vec<_>>().chunks(piece) {
                    send(json!({"index": index, "function": {"arguments": String::from_iter(fragment)}}));
                }
            }
            let calls = draft.finish(true).unwrap().turn.calls;
            let read: Vec<_> = calls.iter().map(|call| call.arguments.as_ref().unwrap()["v"].as_str().unwrap()).collect();
            prop_assert_eq!(read, values);
            prop_assert_eq!(calls.iter().map(|call| &call.id).collect::<std::collections::HashSet<_>>().len(), calls.len());
        }

    }
}
