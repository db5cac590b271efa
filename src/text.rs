//! Text cut to a length, and fixed patterns to seek in it.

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

/// The start and the end of `text`, of `limit` characters together.
pub fn ends(text: &str, limit: usize) -> String {
    let start = head(text, limit / 2);
    match text[start.len()..].char_indices().rev().nth(limit / 2) {
        Some((at, _)) => format!("{start}\n[…]\n{}", &text[start.len() + at..]),
        None => text.to_owned(),
    }
}

/// An exponent after `^`, or an index after `_`, as TeX writes it.
pub fn raised(sign: char, text: &str) -> String {
    if text.chars().count() == 1 { format!("{sign}{text}") } else { format!("{sign}{{{text}}}") }
}

/// A regular expression that is compiled at its first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is fixed"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
