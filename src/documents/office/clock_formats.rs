//! Times with fractions of a second, which the converter would round. It is asked for the plain number of days.

use std::borrow::Cow;

use regex::Captures;

use super::number_formats::outline;
use crate::text::pattern;

/// These stand before a time of day, before a duration, and after either.
const MARKS: [char; 3] = ['\u{FDDB}', '\u{FDDC}', '\u{FDDD}'];
const MILLISECONDS_A_DAY: u64 = 86_400_000;

/// `None` for any other section of a format. A date is left to the converter, which knows the workbook's first day.
pub fn as_days(section: &str) -> Option<String> {
    let is_fine = pattern!(r"(?i)s\]?\.0").is_match(section) && !pattern!("[ydYD]").is_match(&outline(section));
    let first = if pattern!(r"(?i)\[[hms]+\]").is_match(section) { MARKS[1] } else { MARKS[0] };
    is_fine.then(|| format!(r#""{first}"0.##############"{}""#, MARKS[2]))
}

pub fn as_times(text: &str) -> Cow<'_, str> {
    pattern!("([\u{FDDB}\u{FDDC}])([0-9.]*)\u{FDDD}").replace_all(text, |found: &Captures| {
        let all = (found[2].parse::<f64>().unwrap_or_default() * MILLISECONDS_A_DAY as f64).round() as u64;
        let shown = if found[1].starts_with(MARKS[0]) { all % MILLISECONDS_A_DAY } else { all };
        let seconds = shown / 1000;
        format!("{:02}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, shown % 1000)
    })
}
