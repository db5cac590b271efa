//! Reasoning, calls and answers that a model writes as tags in its text.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Prompt, text_of};
use crate::{
    message::{Message, Object, Reasoning, Turn, to_json},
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

/// Where one of `tags` first stands outside a code span, a fenced block, a block quote and quotation marks.
fn find_unquoted(text: &str, tags: &[&str]) -> Option<usize> {
    let (mut offset, mut fence) = (0, None::<&str>);
    for line in text.split_inclusive('\n') {
        let start = line.trim_start();
        let marks = ['`', '~'].map(|mark| &start[..start.len() - start.trim_start_matches(mark).len()]);
        let marks = marks.into_iter().find(|marks| marks.len() >= 3 && !start[marks.len()..].contains('`'));
        match (fence, marks) {
            (Some(open), Some(marks)) if marks.starts_with(open) => fence = None,
            (None, Some(_)) => fence = marks,
            (None, None) if !start.starts_with('>') && !line.starts_with("    ") => {
                if let Some(at) = find_in_line(line, tags) {
                    return Some(offset + at);
                }
            }
            _ => {}
        }
        offset += line.len();
    }
    None
}

fn find_in_line(line: &str, tags: &[&str]) -> Option<usize> {
    let (mut at, mut span) = (0, None);
    while let Some(next) = line[at..].find(['`', '<']) {
        at += next;
        let ticks = line[at..].len() - line[at..].trim_start_matches('`').len();
        match span {
            Some(open) if open == ticks => span = None,
            None if ticks > 0 => span = Some(ticks),
            None if tags.iter().any(|tag| line[at..].starts_with(tag)) && !line[..at].ends_with(['"', '\'', '“']) => {
                return Some(at);
            }
            _ => {}
        }
        at += ticks.max(1);
    }
    None
}

/// Many templates put the opening tag in the prompt, so the reply may hold only the closing one.
pub fn separate_thinking(turn: &mut Turn) {
    const CLOSING: &str = "</think>";
    if turn.reasoning.is_some() {
        return;
    }
    let (thought, text) = match turn.text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once(CLOSING).unwrap_or((rest, "")),
        None if !turn.text.contains(CLOSING) => return,
        None => {
            let Some(at) = find_unquoted(&turn.text, &[CLOSING, "<think>", "<tool_call>"]) else { return };
            let (before, after) = turn.text.split_at(at);
            let stands_alone =
                |after: &&str| before.ends_with('\n') || after.is_empty() || after.starts_with(['\n', '<']);
            let Some(after) = after.strip_prefix(CLOSING).filter(stands_alone) else { return };
            (before, after)
        }
    };
    let reasoning = Reasoning { field: Reasoning::INLINE, text: thought.trim().to_owned() };
    (turn.text, turn.reasoning) = (text.trim_start().to_owned(), Some(reasoning).filter(|it| !it.text.is_empty()));
}

/// Keeps what stands between the answer tags, if there are any.
pub fn unwrap_answer(text: &mut String) {
    if let Some(at) = find_unquoted(text, &["<answer>"]) {
        let rest = &text[at + "<answer>".len()..];
        *text = rest.rsplit_once("</answer>").map_or(rest, |(answer, _)| answer).trim().to_owned();
    }
}

/// Moves calls from the text to the turn's list, and returns whether there were any.
pub fn take_calls(reply: &mut Reply, prompt: &Prompt, mode: Mode) -> bool {
    let text = reply.turn.text.as_str();
    let is_bare_object = text.trim_start().starts_with('{');
    let may_hold_calls = is_bare_object || CALL_OPENINGS.iter().any(|tag| text.contains(tag));
    if prompt.tools.is_none() || !reply.turn.calls.is_empty() || !may_hold_calls {
        return false;
    }
    let functions = prompt.functions();
    let is_offered =
        |call: &PartialCall| functions.iter().any(|it| text_of(&it["name"]).eq_ignore_ascii_case(&call.name));
    let mut found = scan(text, &functions);
    if found.calls.is_empty() && is_bare_object {
        let whole =
            serde_json::from_str::<Value>(text).ok().filter(|whole| whole.as_object().is_some_and(|it| it.len() == 2));
        let call =
            whole.and_then(|whole| call_in(&whole)).filter(|call| !call.arguments.is_empty() && is_offered(call));
        found = Found { calls: call.map(|call| (call, text.trim())).into_iter().collect(), ..Found::default() };
    }
    // Markup that the model has been shown is being repeated, not meant.
    let shown = prompt.messages.iter().filter(|entry| matches!(entry.message, Message::Tool(_) | Message::User(_)));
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
    while let Some(at) = find_unquoted(text, &[CALL_OPENINGS[0], CALL_OPENINGS[1], "<tool_response>"]) {
        let (words, markup) = text.split_at(at);
        found.words += words;
        // What follows an invented result rests on it.
        if found.calls.len() == MAX_CALLS || (markup.starts_with("<tool_response>") && !found.calls.is_empty()) {
            return found;
        }
        let inner = markup.strip_prefix("<tool_call>").unwrap_or(markup).trim_start();
        let (call, rest) = match inner.strip_prefix("<function=") {
            Some(function) => xml_call(function, functions),
            None if inner.starts_with('{') => json_call(inner),
            None => {
                found.words.push('<');
                text = &markup[1..];
                continue;
            }
        };
        text = rest.trim_start().strip_prefix("</tool_call>").unwrap_or(rest);
        found.calls.push((call, markup[..markup.len() - text.len()].trim_end()));
    }
    found.words += text;
    found.goes_on = !text.trim().is_empty();
    found
}

/// A call that cannot be read keeps its text as its arguments, so that the model is told what was wrong.
fn json_call(text: &str) -> (PartialCall, &str) {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let end = match values.next() {
        Some(Ok(_)) => values.byte_offset(),
        _ => text.find("</tool_call>").unwrap_or(text.len()),
    };
    let (json, rest) = text.split_at(end);
    // JSON5 would quietly drop the backslash of `\d`.
    let lenient =
        || (!json.contains('\\') && json.matches(['{', '[']).count() < 100).then(|| json5::from_str(json).ok())?;
    let call = serde_json::from_str::<Value>(json).ok().or_else(lenient).as_ref().and_then(call_in);
    let unreadable = || {
        let after_key = json.split_once("name").map_or("", |(_, rest)| rest.trim_start_matches(['"', '\'', ':', ' ']));
        let name = after_key.split(['"', '\'']).next().unwrap_or_default().to_owned();
        PartialCall { name, arguments: json.trim().to_owned(), ..PartialCall::default() }
    };
    (call.unwrap_or_else(unreadable), rest)
}

fn call_in(object: &Value) -> Option<PartialCall> {
    let name = object["name"].as_str().or(object["tool"].as_str())?.to_owned();
    let arguments = ["arguments", "parameters", "args"].into_iter().find_map(|key| object.get(key));
    Some(PartialCall { name, arguments: arguments.map(to_json).unwrap_or_default(), ..PartialCall::default() })
}

/// `NAME><parameter=KEY>value</parameter>…</function>`, where any closing tag may be missing.
fn xml_call<'a>(text: &'a str, functions: &[Value]) -> (PartialCall, &'a str) {
    let (name, mut rest) = text.split_once('>').unwrap_or((text, ""));
    let function = functions.iter().find(|function| function["name"] == name).unwrap_or(&Value::Null);
    let mut arguments = Object::new();
    while let Some(parameter) = rest.trim_start().strip_prefix("<parameter") {
        let (key, value) = parameter.split_once('>').unwrap_or((parameter, ""));
        let key = key.rsplit('=').next().unwrap_or_default().trim_matches(['"', ' ']);
        let ends = ["</parameter>", "\n<parameter=", "</function>", "</tool_call>"];
        let starts = value.match_indices(['<', '\n']).map(|(at, _)| at);
        let end =
            starts.into_iter().find(|at| ends.iter().any(|tag| value[*at..].starts_with(tag))).unwrap_or(value.len());
        rest = value[end..].strip_prefix(ends[0]).unwrap_or(&value[end..]);
        let value = value[..end].strip_prefix('\n').unwrap_or(&value[..end]);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let kind = function["parameters"]["properties"][key]["type"].as_str().filter(|kind| *kind != "string");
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
            separate_thinking(&mut turn);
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
