//! The short answer within a reply, and when two are the same.

use crate::text::pattern;

/// What follows the last label such as `Final answer:`, else the whole reply.
pub fn extract(reply: &str) -> &str {
    let labelled = || {
        pattern!(&{
            let label = r"(?:(?:final|exact) answer|最终答案|^[*# ]*answer)\**\s*[:：]\**|^[*# ]*final answer[* \r]*$";
            // Below its label, an answer may have several lines.
            let below = r"\s*```\w*[ \r]*\n(?<fenced>(?s).*?)(?:```|\z)|[ \t\r]*\n\s*(?<block>)";
            format!(r"(?im)<answer>(?<tagged>(?s).*?)</answer>|(?:{label})(?:{below}|\s*(?<line>.+))")
        })
    };
    // Compiling the pattern takes a millisecond.
    let may_have_a_label = reply.contains([':', '：', '<']) || reply.contains("nswer");
    let found = may_have_a_label.then(|| labelled().captures_iter(reply).last()).flatten();
    let Some(found) = found else { return unwrapped(reply) };
    let (label, answer) = (found.get_match(), found.iter().skip(1).flatten().next().unwrap_or(found.get_match()));
    let text = if found.name("block").is_some() { paragraph(&reply[answer.start()..]) } else { answer.as_str() };
    // Emphasis may begin before the label and end after the answer, where a full stop may follow it.
    let before = &reply[reply[..label.start()].rfind('\n').map_or(0, |at| at + 1)..answer.start()];
    let open = &"***"[..open_stars(before)];
    let closed = without_a_stop(text).strip_suffix(open).or(text.strip_prefix(open));
    unwrapped(closed.filter(|_| !open.is_empty()).unwrap_or(text))
}

/// A bullet or a product opens nothing.
fn open_stars(text: &str) -> usize {
    let stars = pattern!(r"(?:^| )\* |\d\*\d|(\*{1,3})");
    stars.captures_iter(text).filter_map(|found| found.get(1)).fold(0, |open, stars| open ^ stars.len())
}

/// Up to a blank line, a rule, another label, or a sentence that explains a first line which is none.
fn paragraph(text: &str) -> &str {
    let is_a_sentence = |line: &str| line.trim_end().ends_with(['.', '!', '?']) && line.split(' ').count() > 3;
    let is_labelled = |line: &str| {
        line.split_once([':', '：']).is_some_and(|(label, rest)| {
            label.chars().all(|c| c.is_alphabetic() || c == ' ') && !rest.starts_with("//")
        })
    };
    let mut lines = text.split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let goes_on = |line: &&str| {
        let is_another_kind = (is_labelled(&line.replace('*', "")) && !is_labelled(first))
            || (is_a_sentence(line) && !is_a_sentence(first));
        !line.trim_matches(['-', '*', '`', ' ', '\r', '\n']).is_empty() && !is_another_kind
    };
    &text[..first.len() + lines.take_while(goes_on).map(str::len).sum::<usize>()]
}

fn unwrapped(answer: &str) -> &str {
    const MARKUP: [(&str, &str); 2] = [("**", "**"), ("`", "`")];
    const BOXES: [(&str, &str); 6] =
        [("$$", "$$"), ("$", "$"), ("\\[", "\\]"), ("\\(", "\\)"), ("\\boxed{", "}"), ("\\text{", "}")];
    let boxes = BOXES.iter().filter(|_| answer.contains("\\boxed{") || answer.starts_with("\\text{"));
    MARKUP.iter().chain(boxes).fold(answer.trim(), |text, (opening, closing)| {
        let inner = text.strip_prefix(opening).and_then(|rest| without_a_stop(rest).strip_suffix(closing));
        inner.filter(|inner| !inner.contains(opening)).map_or(text, str::trim)
    })
}

/// Without letter case, spacing, enclosing quotes and emphasis, and a closing full stop.
pub fn normalise(answer: &str) -> String {
    let plain = unwrapped(answer).replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace('\u{2011}', "-");
    // A mark on one side alone means something, as in `A*` and `12"`.
    let mut bare = without_a_stop(&plain);
    while let Some(inner) = "\"'`*".chars().find_map(|mark| bare.strip_prefix(mark)?.strip_suffix(mark)) {
        bare = without_a_stop(inner);
    }
    let bare = if bare.is_empty() { answer } else { bare };
    bare.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

fn without_a_stop(text: &str) -> &str {
    text.trim_start().trim_end_matches(|c: char| c.is_whitespace() || ".。".contains(c))
}

/// Replies that give the same answer have the same key, and `84.0` is `84`.
pub fn key(reply: &str) -> String {
    let answer = normalise(extract(reply));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match answer.trim_start_matches('-').split_once('.') {
        Some((whole, zeros)) if is_digits(whole) && zeros.bytes().all(|byte| byte == b'0') => {
            answer[..answer.len() - zeros.len() - 1].to_owned()
        }
        _ => answer,
    }
}
