//! The short answer within a reply, and when two are the same.

use std::sync::LazyLock;

use regex::Regex;

/// What follows the last label such as `Final answer:`, else the whole reply.
pub fn extract(reply: &str) -> &str {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        let label = r"(?:(?:final|exact) answer|最终答案|^[*# ]*answer)\**\s*[:：]\**|^[*# ]*final answer[* \r]*$";
        // Below its label, an answer may have several lines.
        let below = r"\s*```\w*[ \r]*\n(?<fenced>(?s).*?)(?:```|\z)|[ \t\r]*\n\s*(?<block>)";
        let pattern = format!(r"(?im)<answer>(?<tagged>(?s).*?)</answer>|(?:{label})(?:{below}|\s*(?<line>.+))");
        Regex::new(&pattern).expect("the pattern is fixed")
    });
    // Compiling the pattern takes a millisecond.
    let may_have_a_label = reply.contains([':', '：', '<']) || reply.contains("nswer");
    let found = may_have_a_label.then(|| LABELLED.captures_iter(reply).last()).flatten();
    let Some(answer) = found.as_ref().and_then(|it| it.iter().skip(1).flatten().next()) else {
        return unwrapped(reply);
    };
    let is_a_block = found.is_some_and(|it| it.name("block").is_some());
    let text = if is_a_block { paragraph(&reply[answer.start()..]) } else { answer.as_str() };
    // Emphasis may begin before the label and end after the answer, where a full stop may follow it.
    let line = reply[..answer.start()].rsplit('\n').next().unwrap_or_default();
    let open = ["**", "*"].into_iter().find(|stars| line.matches(stars).count() % 2 == 1).unwrap_or_default();
    let closed = text.trim_end().trim_suffix(".").strip_suffix(open).filter(|_| !open.is_empty());
    unwrapped(closed.unwrap_or(text))
}

fn paragraph(text: &str) -> &str {
    let is_its_own = |line: &&str| {
        let start = line.trim_start_matches(['*', ' ']);
        !line.trim().is_empty() && !["Confidence", "Explanation", "```"].iter().any(|next| start.starts_with(next))
    };
    let mut lines = text.split_inclusive('\n');
    &text[..lines.next().into_iter().chain(lines.take_while(is_its_own)).map(str::len).sum()]
}

fn unwrapped(answer: &str) -> &str {
    const WRAPPERS: [(&str, &str); 6] =
        [("**", "**"), ("`", "`"), ("$\\boxed{", "}$"), ("\\(\\boxed{", "}\\)"), ("\\boxed{", "}"), ("\\text{", "}")];
    WRAPPERS.iter().fold(answer.trim(), |text, (opening, closing)| {
        let inner = text.strip_prefix(opening).and_then(|rest| rest.trim_suffix(".").strip_suffix(closing));
        inner.filter(|inner| !inner.contains(opening)).unwrap_or(text)
    })
}

/// Without letter case, spacing, enclosing quotes and emphasis, and a closing full stop.
pub fn normalise(answer: &str) -> String {
    let plain = answer.replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace('\u{2011}', "-");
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
