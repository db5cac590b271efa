//! Whether a text names a value, or comes to a number.

use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a value is a string or a number")]
pub enum Value {
    Number(f64),
    Text(String),
}

impl std::fmt::Display for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

/// Of Chinese or Japanese, where a word ends without a space. A sign or a scale is part of its number.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}') && !"负百千万亿億".contains(c)
}

/// Digits inside a name, a version, a date or a time are not a number, nor is a list's marker.
pub fn numbers(text: &str) -> Vec<f64> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?m)^\s*\d+[.)] +(?=\S)"));
    static THOUSANDS: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?<![\d,.])\d{1,3}(?:[,\x{202f}\x{a0}]\d{3})+(?!\d)"));
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| fixed(r"(?:(?<![\w)\]-])[-−])?(?<![\w^])(?<!\d[-:/.])\d+(?:\.\d+)?(?!\d|[-:/._]\d|_)"));
    let text = &text.replace(is_unspaced, " ");
    let unmarked = MARKER.try_replacen(text, 0, "").unwrap_or(text.into());
    let digits = |found: &Captures<str>| found[0].replace(|c: char| !c.is_ascii_digit(), "");
    let plain = THOUSANDS.try_replacen(&unmarked, 0, digits).unwrap_or(text.into());
    NUMBER
        .find_iter(&*plain)
        .map_while(Result::ok)
        .filter_map(|found| found.as_str().replace('−', "-").parse().ok())
        .collect()
}

pub fn mentions(text: &str, value: &Value) -> bool {
    let value = match value {
        // Read both ways, since "120,450" may be two cells of a table.
        Value::Number(number) => {
            return numbers(text).contains(number) || numbers(&text.replace(',', ", ")).contains(number);
        }
        Value::Text(value) => value,
    };
    // Models like to write spaces and hyphens that do not break.
    let text = text.replace(['\u{a0}', '\u{202f}'], " ").replace('\u{2011}', "-").to_lowercase();
    let (is_whole, has_spaces) = (value.bytes().all(|byte| byte.is_ascii_digit()), !value.contains(is_unspaced));
    let joins = |c: char| c.is_alphanumeric() && !is_unspaced(c) && has_spaces;
    let joins_before = |c: char| joins(c) && (c.is_numeric() || !value.starts_with(|c: char| c.is_ascii_digit()));
    // As 42 is of 42.5, 0.42 and -42.
    let is_of_a_number = |before: &str, after: &str| {
        before.strip_suffix('.').is_some_and(|it| it.ends_with(char::is_numeric))
            || before.strip_suffix(['-', '−']).is_some_and(|it| it.is_empty() || it.ends_with(' '))
            || after.strip_prefix('.').is_some_and(|it| it.trim_start_matches('0').starts_with(char::is_numeric))
    };
    let stands_alone = |spelling: &str| {
        text.match_indices(spelling).map(|(at, _)| (&text[..at], &text[at + spelling.len()..])).any(
            |(before, after)| {
                !(before.ends_with(joins_before)
                    || after.starts_with(joins)
                    || (is_whole && is_of_a_number(before, after)))
            },
        )
    };
    stands_alone(&value.to_lowercase()) || in_words(value).is_some_and(|date| date.is_match(&text).unwrap_or(false))
}

/// A date such as 2024-03-05, with its month's name.
fn in_words(value: &str) -> Option<Regex> {
    let date = chrono::NaiveDate::parse_from_str(value, "%Y-%m-%d").ok()?;
    let (month, day) = (date.format(r"%b\w*\.?"), date.format("0?%-d(?:st|nd|rd|th)?"));
    Regex::new(&format!(r"(?i)(?<!\d)(?:{month} {day}|{day} (?:of )?{month}),? {}(?![^\W_])", date.format("%Y"))).ok()
}

/// A decoy that the question itself has is no fault.
pub fn mention_fault(text: &str, values: &[Value], decoys: &[Value], question: &str) -> Option<String> {
    let lacking = values.iter().find(|value| !mentions(text, value)).map(|value| format!("lacks {value}"));
    lacking.or_else(|| {
        decoys.iter().find(|it| mentions(text, it) && !mentions(question, it)).map(|it| format!("also has {it}"))
    })
}

/// The answer may show its working, so the number is its first or last, apart from those of the question.
pub fn number_fault(answer: &str, value: f64, question: &str) -> Option<String> {
    static ALTERNATIVE: LazyLock<Regex> = LazyLock::new(|| fixed(r"\d\W* or (?:\w+ )?\W*\d"));
    let (given, mut found) = (numbers(question), numbers(answer));
    found.retain(|number| *number == value || !given.contains(number));
    if ![found.first(), found.last()].contains(&Some(&value)) {
        return Some(format!("does not come to {value}"));
    }
    let hedges = ALTERNATIVE.is_match(answer).unwrap_or(true)
        || !answer.contains(|c: char| c.is_alphabetic() || "=_".contains(c));
    (hedges && found.iter().any(|number| *number != value)).then(|| "offers several numbers".to_owned())
}
