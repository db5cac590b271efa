//! Number formats that show every digit, since 0.0004 must not read as 0.00. They keep their units and separators.

use std::{borrow::Cow, collections::BTreeMap};

use regex::{Captures, Regex};

use crate::text::pattern;

/// These stand before a number, before its added decimals, and after them.
const MARKS: [char; 3] = ['\u{FDD3}', '\u{FDD4}', '\u{FDD5}'];
/// The converter is asked for enough to reach the least number that a cell can hold.
const ALL_DECIMALS: usize = 330;
/// More would show the error of a subtraction.
const KEPT_DECIMALS: usize = 6;
/// Those that a workbook need not spell out, and that round.
const BUILT_IN: [(usize, &str); 15] = [
    (1, "0"),
    (2, "0.00"),
    (3, "#,##0"),
    (4, "#,##0.00"),
    (9, "0%"),
    (10, "0.00%"),
    (11, "0.00E+00"),
    (12, "0"),
    (13, "0"),
    (37, "#,##0;(#,##0)"),
    (38, "#,##0;(#,##0)"),
    (39, "#,##0.00;(#,##0.00)"),
    (40, "#,##0.00;(#,##0.00)"),
    (47, "mm:ss.0"),
    (48, "##0.0E+0"),
];

/// A workbook's own codes come last, since they may take the id of one that is built in.
pub fn unrounded(own: &BTreeMap<usize, String>) -> impl Iterator<Item = (usize, String)> {
    let own = own.iter().map(|(id, code)| (*id, code.as_str()));
    BUILT_IN.into_iter().chain(own).map(|(id, code)| (id, with_more_decimals(code)))
}

/// A code's literals and numbers.
fn parts() -> &'static Regex {
    pattern!(r#""[^"]*"|[\\_*].|\[[^\]]*\]|(?<number>[#0?,]*\.[#0?]+|[#0?,]*[#0?]\.?)(?<exponent>[Ee][+-]0+)?"#)
}

/// With a blank for each literal, and a 0 for each number.
pub fn outline(code: &str) -> Cow<'_, str> {
    parts().replace_all(code, |part: &Captures| if part.name("number").is_some() { "0" } else { " " })
}

/// For positive numbers, negative ones, zero and text.
pub fn sections(code: &str) -> Vec<String> {
    let sections = pattern!(r#"(?s)((?:"[^"]*"|[\\_*].|\[[^\]]*\]|[^;])*);"#);
    sections.captures_iter(&format!("{code};")).map(|section| section[1].to_owned()).collect()
}

fn with_more_decimals(code: &str) -> String {
    // A fraction is only the nearest one that fits.
    if pattern!(r"0/\d").is_match(&outline(code)) {
        return "General".to_owned();
    }
    let exact =
        |section: String| super::clock_formats::as_days(&section).or_else(|| lengthened(&section)).unwrap_or(section);
    sections(code).into_iter().map(exact).collect::<Vec<_>>().join(";")
}

/// `None` for a date or a text. The digits may be in groups, as a telephone number's are.
fn lengthened(section: &str) -> Option<String> {
    if pattern!("[ymdhsYMDHS]").is_match(&outline(section)) {
        return None;
    }
    let groups: Vec<_> = parts().captures_iter(section).filter(|part| part.name("number").is_some()).collect();
    let (start, end) = (groups.first()?.name("number")?.start(), groups.last()?.name("number")?.end());
    let (before, number, after) = (&section[..start], &section[start..end], &section[end..]);
    // Without a place before the point, the converter drops the whole part.
    let whole = if number.starts_with('.') { "#" } else { "" };
    let point = if groups.iter().any(|group| group["number"].contains('.')) { "" } else { "." };
    let [first, middle, last] = MARKS;
    Some(match groups.iter().any(|group| group.name("exponent").is_some()) {
        true => format!("{before}{whole}{number}{point}{}{after}", "#".repeat(KEPT_DECIMALS)),
        false => {
            format!(r#"{before}"{first}"{whole}{number}{point}"{middle}"{}"{last}"{after}"#, "#".repeat(ALL_DECIMALS))
        }
    })
}

/// Cuts the added decimals down to those that are worth reading.
pub fn tidied(text: &str) -> Cow<'_, str> {
    pattern!("\u{FDD3}[^\u{FDD3}-\u{FDD5}]*\u{FDD4}[0-9]*\u{FDD5}").replace_all(text, |found: &Captures| {
        let (shown, added) = found[0].trim_matches([MARKS[0], MARKS[2]]).split_once(MARKS[1]).unwrap_or_default();
        let is_small = !added.is_empty() && !shown.contains(|digit| matches!(digit, '1'..='9'));
        let zeros = if is_small { added.len() - added.trim_start_matches('0').len() } else { 0 };
        let own_zeros = shown.rsplit('.').next().unwrap_or_default().matches('0').count();
        match is_small && own_zeros + zeros >= KEPT_DECIMALS {
            true => with_exponent(&format!("0.{}{added}", "0".repeat(own_zeros))),
            false => rounded(shown, added, zeros + KEPT_DECIMALS),
        }
    })
}

fn with_exponent(decimal: &str) -> String {
    let number = |text: &str| text.parse::<f64>().unwrap_or_default();
    format!("{:E}", number(&format!("{:.*E}", KEPT_DECIMALS - 1, number(decimal))))
}

/// With at most `kept` of the added decimals. It works on the digits, since separators may stand among them.
fn rounded(shown: &str, added: &str, kept: usize) -> String {
    let (kept, dropped) = added.split_at(kept.min(added.len()));
    let mut number = [shown, kept].concat().into_bytes();
    let mut carries = dropped >= "5";
    for digit in number.iter_mut().rev().filter(|byte| byte.is_ascii_digit()) {
        if carries {
            (*digit, carries) = if *digit == b'9' { (b'0', true) } else { (*digit + 1, false) };
        }
    }
    let number = String::from_utf8_lossy(&number);
    let (shown, kept) = number.split_at(shown.len());
    let carried = match carries {
        true if shown.find(',') == Some(3) => "1,",
        true => "1",
        false => "",
    };
    [carried, shown.trim_start(), kept.trim_end_matches('0')].concat().trim_end_matches('.').to_owned()
}

/// OpenDocument stores what a cell shows beside its value, which is added where digits are missing.
pub fn in_ods(xml: &str) -> Cow<'_, str> {
    let cells = pattern!(
        r#"(?s)<table:table-cell [^>]*office:value="([^"]*)"(?:[^>]*[^/>])?>\s*(?:<office:annotation.*?</office:annotation>\s*)?<text:p(?: [^>]*[^/>])?>((?:[^<]|</?text:s[^>]*>)*)"#
    );
    let digits = |text: &str| -> String {
        text.split(['E', 'e']).take(1).flat_map(str::chars).filter(char::is_ascii_digit).collect()
    };
    cells.replace_all(xml, |cell: &Captures| {
        let (value, shown) = (&cell[1], pattern!(r"<[^>]*>|\p{L}").replace_all(&cell[2], ""));
        let (shown, without_noise) = (digits(&shown), format!("{:.9e}", value.parse::<f64>().unwrap_or_default()));
        let is_whole = [value, &without_noise].iter().any(|it| shown.contains(digits(it).trim_matches('0')));
        if is_whole || shown.is_empty() { cell[0].to_owned() } else { format!("{} ({value})", &cell[0]) }
    })
}
