//! Reasoning and answer tags in a reply, told apart from the same tags quoted.

use std::sync::Arc;

use crate::{
    message::{Entry, Message, Part, Reasoning, Turn},
    text::pattern,
};

const END_OF_THOUGHT: &str = "</think>";
const COMPARED_BYTES: usize = 40;
/// Each is sought in the whole conversation. A reply that begins with so many is taken to have no reasoning.
const MAX_COPIED_TAGS: usize = 16;

/// Where one of `tags` first stands outside a code span, a fenced block, a block quote and quotation marks.
pub fn find_unquoted(text: &str, tags: &[&str]) -> Option<usize> {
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
    let mut at = 0;
    while let Some(next) = line[at..].find(['`', '<']) {
        at += next;
        let rest = &line[at..];
        let ticks = &rest[..rest.len() - rest.trim_start_matches('`').len()];
        if ticks.is_empty() && tags.iter().any(|tag| rest.starts_with(tag)) && !line[..at].ends_with(['"', '\'', '“'])
        {
            return Some(at);
        }
        // A backtick that is never closed opens no span.
        let span =
            rest[ticks.len()..].find(ticks).filter(|_| !ticks.is_empty()).map_or(0, |inside| inside + ticks.len());
        at += ticks.len().max(1) + span;
    }
    None
}

pub fn separate_thinking(turn: &mut Turn, history: &[Arc<Entry>]) {
    if turn.reasoning.is_some() {
        return;
    }
    let (thought, text) = match turn.text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once(END_OF_THOUGHT).unwrap_or((rest, "")),
        None => match split_at_lone_closing_tag(&turn.text, history) {
            Some(halves) => halves,
            None => return,
        },
    };
    let reasoning = Reasoning { field: Reasoning::INLINE, text: thought.trim().to_owned() };
    (turn.text, turn.reasoning) = (text.trim_start().to_owned(), Some(reasoning).filter(|it| !it.text.is_empty()));
}

/// Many templates put the opening tag in the prompt, so the reply may hold only the closing one.
fn split_at_lone_closing_tag<'a>(text: &'a str, history: &[Arc<Entry>]) -> Option<(&'a str, &'a str)> {
    let (at, _) =
        text.match_indices(END_OF_THOUGHT).take(MAX_COPIED_TAGS).find(|(at, _)| !is_copied(&text[..*at], history))?;
    let (before, after) = (Some(&text[..at]).filter(|it| !it.contains("<think>"))?, &text[at + END_OF_THOUGHT.len()..]);
    let is_unquoted = |tags| find_unquoted(text, tags) == Some(before.len());
    let is_real = if after.is_empty() || after.starts_with('\n') {
        // JSON has no line break within a string, so only a fence or an XML value can hold this.
        let is_fenced = !is_unquoted(&[END_OF_THOUGHT])
            && ["```", "~~~"].iter().any(|it| before.contains(it) && after.contains(it));
        !is_fenced && before.rfind("<parameter") <= before.rfind("</parameter>")
    } else {
        !(before.ends_with(' ') || after.starts_with(' ')) && is_unquoted(&[END_OF_THOUGHT, "<tool_call>"])
    };
    is_real.then_some((before, after))
}

/// Whether the user or a tool has shown the model the tag, after the same words.
fn is_copied(before: &str, history: &[Arc<Entry>]) -> bool {
    fn end_of(text: &str, bytes: usize) -> &str {
        &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
    }
    let words = end_of(before.trim_end(), COMPARED_BYTES).lines().next_back().unwrap_or_default().trim_start();
    // The breaks may be escaped, and a reader may have put a name or a number before each line.
    let is_a_break = |gap: &str| pattern!(r"^(\s|\\[nr]|\n *\S*[0-9][:\t|-])*$").is_match(gap);
    let ends_alike =
        |text: &str| end_of(text, 10 * COMPARED_BYTES).rsplit_once(words).is_some_and(|(_, gap)| is_a_break(gap));
    let has_it = |text: &str| text.match_indices(END_OF_THOUGHT).any(|(at, _)| ends_alike(&text[..at]));
    !words.is_empty()
        && history.iter().any(|entry| match &entry.message {
            Message::User(parts) => parts.iter().any(|part| matches!(part, Part::Text(text) if has_it(text))),
            Message::Tool(result) => has_it(&result.text),
            Message::System(_) | Message::Assistant(_) => false,
        })
}

/// For a reply without calls. Drops an invented result, and keeps what stands between the answer tags.
pub fn unwrap_answer(text: &mut String) {
    let Some(at) = find_unquoted(text, &["<answer>", "<tool_response>"]) else { return };
    *text = match text[at..].strip_prefix("<answer>") {
        Some(rest) => rest.rsplit_once("</answer>").map_or(rest, |(answer, _)| answer).trim().to_owned(),
        None if text[..at].trim().is_empty() => String::new(),
        None => return,
    };
}
