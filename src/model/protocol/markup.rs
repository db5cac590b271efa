//! Calls that a model writes as markup in its text.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Prompt, tags::find_unquoted, text_of};
use crate::{
    json::{has_long_integer, to_json},
    message::{Message, Object},
    model::{Finish, Reply, reply::PartialCall},
};

const CALL_OPENINGS: [&str; 2] = ["<tool_call>", "<function="];
/// More than any model means to make in one turn.
const MAX_CALLS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The model was told to write its calls as text.
    Asked,
    /// It was not, so only a reply that ends in calls to tools on offer counts.
    Leaked,
}

/// Moves calls from the text to the turn's list, and returns whether there were any.
pub fn take_calls(reply: &mut Reply, prompt: &Prompt, mode: Mode) -> bool {
    let text = reply.turn.text.trim_start();
    let is_bare_object = text.starts_with('{') && !prompt.expects_json;
    let may_hold_calls = is_bare_object || CALL_OPENINGS.iter().any(|tag| text.contains(tag));
    if prompt.tools.is_none() || !reply.turn.calls.is_empty() || !may_hold_calls {
        return false;
    }
    let first = find_unquoted(text, &["<answer>", CALL_OPENINGS[0], CALL_OPENINGS[1]]).map(|at| &text[at..]);
    if first.is_some_and(|rest| rest.starts_with("<answer>")) && text.trim_end().ends_with("</answer>") {
        return false;
    }
    let functions = prompt.functions();
    // By its first word, so that `read_file` reaches the toolbox, which knows the aliases.
    let is_offered = |call: &PartialCall| {
        let names = [call.name.as_str(), call.name.split('_').next().unwrap_or_default()];
        functions.iter().any(|it| names.iter().any(|name| text_of(&it["name"]).eq_ignore_ascii_case(name)))
    };
    let mut found = scan(text, &functions);
    if found.calls.is_empty() && is_bare_object {
        let whole =
            serde_json::from_str::<Value>(text).ok().filter(|whole| whole.as_object().is_some_and(|it| it.len() == 2));
        let call =
            whole.and_then(|whole| call_in(&whole)).filter(|call| !call.arguments.is_empty() && is_offered(call));
        found = Found { calls: call.map(|call| (call, text.trim())).into_iter().collect(), ..Found::default() };
    }
    // Markup that the model has been shown is being repeated, not meant.
    let shown = prompt.messages.iter().filter(|entry| match entry.message {
        Message::User(_) => mode == Mode::Leaked,
        ref other => matches!(other, Message::Tool(_)),
    });
    let is_an_echo = |markup: &str| shown.clone().any(|entry| entry.message.text().contains(markup));
    let is_meant = mode == Mode::Asked || (!found.goes_on && found.calls.iter().all(|(call, _)| is_offered(call)));
    if found.calls.is_empty() || !is_meant || found.calls.iter().any(|(_, markup)| is_an_echo(markup)) {
        return false;
    }
    let (words, calls) =
        (found.words.trim().to_owned(), found.calls.into_iter().map(|(call, _)| call).collect::<Vec<_>>());
    reply.turn.text = words;
    calls.into_iter().for_each(|call| call.add_to(&mut reply.turn));
    if reply.finish == Finish::Stop {
        reply.finish = Finish::ToolCalls;
    }
    true
}

#[derive(Default)]
struct Found<'a> {
    /// The text around the calls.
    words: String,
    /// Each with the markup that it came from.
    calls: Vec<(PartialCall, &'a str)>,
    /// There are words after the last call.
    goes_on: bool,
}

fn scan<'a>(mut text: &'a str, functions: &[Value]) -> Found<'a> {
    let mut found = Found::default();
    for _ in 0..MAX_CALLS {
        let Some(at) = find_unquoted(text, &[CALL_OPENINGS[0], CALL_OPENINGS[1], "<tool_response>"]) else { break };
        let (words, markup) = text.split_at(at);
        found.words += words;
        // What follows an invented result rests on it.
        if markup.starts_with("<tool_response>") && !found.calls.is_empty() {
            return found;
        }
        let inner = markup.trim_prefix("<tool_call>").trim_start();
        let inner = inner.trim_prefix("```json").trim_start();
        let (calls, rest) = match inner.strip_prefix("<function=").map(|function| xml_call(function, functions)) {
            Some((call, rest)) => (vec![call], rest),
            None if inner.starts_with(['{', '[']) => json_calls(inner),
            None => {
                found.words.push('<');
                text = &markup[1..];
                continue;
            }
        };
        text = rest.trim_start_matches(['`', ' ', '\n', '\r']).strip_prefix("</tool_call>").unwrap_or(rest);
        let markup = markup[..markup.len() - text.len()].trim_end();
        found.calls.extend(calls.into_iter().take(MAX_CALLS).map(|call| (call, markup)));
    }
    found.words += text;
    found.goes_on = !text.trim().is_empty();
    found
}

/// A call that cannot be read keeps its text as its arguments, so that the model is told what was wrong.
fn json_calls(text: &str) -> (Vec<PartialCall>, &str) {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let end = match values.next() {
        Some(Ok(_)) => values.byte_offset(),
        _ => text.find("</tool_call>").unwrap_or(text.len()),
    };
    let (json, rest) = text.split_at(end);
    // JSON5 would quietly drop the backslash of `\d`.
    let lenient =
        || (!json.contains('\\') && json.matches(['{', '[']).count() < 100).then(|| json5::from_str(json).ok())?;
    let calls = match serde_json::from_str::<Value>(json).ok().or_else(lenient) {
        Some(Value::Array(list)) if !list.is_empty() => list.iter().map(call_in).collect(),
        one => one.as_ref().and_then(call_in).map(|call| vec![call]),
    };
    let unreadable = || {
        let after_key =
            json.split_once("name").map_or_default(|(_, rest)| rest.trim_start_matches(['"', '\'', ':', ' ']));
        let name = after_key.split(['"', '\'']).next().unwrap_or_default().to_owned();
        PartialCall { name, arguments: json.trim().to_owned(), ..PartialCall::default() }
    };
    (calls.filter(|_| !has_long_integer(json)).unwrap_or_else(|| vec![unreadable()]), rest)
}

fn call_in(object: &Value) -> Option<PartialCall> {
    let name = object["name"].as_str().or(object["tool"].as_str())?.to_owned();
    let arguments = ["arguments", "parameters", "args"].into_iter().find_map(|key| object.get(key));
    Some(PartialCall { name, arguments: arguments.map(to_json).unwrap_or_default(), ..PartialCall::default() })
}

/// `NAME><parameter=KEY>value</parameter>…</function>`, where some closing tags may be missing.
fn xml_call<'a>(text: &'a str, functions: &[Value]) -> (PartialCall, &'a str) {
    let (name, mut rest) = text.split_once('>').unwrap_or((text, ""));
    let function = functions.iter().find(|function| function["name"] == name).unwrap_or(&Value::Null);
    let mut arguments = Object::new();
    while let Some(parameter) = rest.trim_start().strip_prefix("<parameter") {
        let (key, value) = parameter.split_once('>').unwrap_or((parameter, ""));
        let key = key.rsplit('=').next().unwrap_or_default().trim_matches(['"', ' ']);
        let room = &value[..value.find("\n<parameter=").unwrap_or(value.len())];
        let closed = ["</parameter>", "</function>", "</tool_call>"].into_iter().find_map(|tag| room.find(tag));
        // A value with nothing at all after it may have been cut.
        let Some(end) = closed.or((room.len() < value.len()).then_some(room.len())) else {
            return (
                PartialCall {
                    name: name.to_owned(),
                    arguments: format!("<parameter{parameter}"),
                    ..PartialCall::default()
                },
                "",
            );
        };
        rest = value[end..].strip_prefix("</parameter>").unwrap_or(&value[end..]);
        let value = value[..end].strip_prefix('\n').unwrap_or(&value[..end]);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let kind = function["parameters"]["properties"][key]["type"].as_str().filter(|kind| *kind != "string");
        let kind = kind.filter(|_| !has_long_integer(value));
        arguments.insert(key.to_owned(), kind.and_then(|_| value.parse().ok()).unwrap_or_else(|| value.into()));
    }
    let call = PartialCall { name: name.to_owned(), arguments: to_json(&arguments), ..PartialCall::default() };
    (call, rest.trim_start().strip_prefix("</function>").unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::{
        message::Turn,
        model::protocol::tags::{separate_thinking, unwrap_answer},
    };

    fn soup() -> impl Strategy<Value = String> {
        let tags = [
            "<tool_call>",
            "</tool_call>",
            "<function=T>",
            "<parameter=v>",
            "</parameter>",
            "<tool_response>",
            "<think>",
            "</think>",
            "<answer>",
            "`",
            "```",
            "\n",
            "{",
            "}",
            "\"",
            "\\",
            "é",
            " ",
        ];
        prop::collection::vec(prop::sample::select(tags.to_vec()), 0..16).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn arguments_survive_whatever_markup_they_hold(values in prop::collection::vec(soup(), 1..4)) {
            let written = values.iter().map(|v| format!("<tool_call>\n{}\n</tool_call>\n", json!({"name": "T", "arguments": {"v": v}})));
            let text = format!("Looking.\n{}<tool_response>made up", written.collect::<String>());
            let found = scan(&text, &[]);
            let read: Vec<_> = found.calls.iter().map(|(call, _)| call.arguments.clone()).collect();
            prop_assert_eq!(read, values.iter().map(|v| json!({"v": v}).to_string()).collect::<Vec<_>>());
            prop_assert_eq!(found.words.trim(), "Looking.");
        }

        #[test]
        fn nothing_in_a_fence_is_markup(inside in soup()) {
            let text = format!("See:\n~~~~\n{inside}\n~~~~\n");
            let mut turn = Turn { text: text.clone(), ..Turn::default() };
            separate_thinking(&mut turn, &[]);
            unwrap_answer(&mut turn.text);
            prop_assert!(scan(&text, &[]).calls.is_empty() && turn.text == text);
        }

        #[test]
        fn text_without_a_call_is_kept_whole(text in soup()) {
            let found = scan(&text, &[]);
            prop_assert!(!found.calls.is_empty() || found.words == text);
        }
    }
}
