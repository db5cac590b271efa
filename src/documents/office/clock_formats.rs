//! Times with fractions of a second, which the converter would round. It is asked for the plain number of days.

use std::borrow::Cow;

use chrono::{Datelike, Days, NaiveDate};
use regex::Captures;

use super::number_formats::outline;
use crate::text::pattern;

const TIME_OF_DAY: char = '\u{FDDB}';
const DURATION: char = '\u{FDDC}';
const DATE_AND_TIME: char = '\u{FDDE}';
const END: char = '\u{FDDD}';
const MILLISECONDS_A_DAY: u64 = 86_400_000;
/// Excel's 29 February 1900, which never was.
const FALSE_LEAP_DAY: u64 = 60;

/// `None` for any other section of a format.
pub fn as_days(section: &str) -> Option<String> {
    let kind = match () {
        () if pattern!(r"(?i)\[[hms]+\]").is_match(section) => DURATION,
        () if pattern!("[ydYD]").is_match(&outline(section)) => DATE_AND_TIME,
        () => TIME_OF_DAY,
    };
    pattern!(r"(?i)s\]?\.0").is_match(section).then(|| format!(r#""{kind}"0.##############"{END}""#))
}

pub fn as_times(text: &str, counts_from_1904: bool) -> Cow<'_, str> {
    pattern!("(-?)([\u{FDDB}\u{FDDC}\u{FDDE}])([0-9.]*)\u{FDDD}").replace_all(text, |found: &Captures| {
        let (_, [sign, kind, number]) = found.extract();
        let all = (number.parse::<f64>().unwrap_or_default() * MILLISECONDS_A_DAY as f64).round() as u64;
        let (days, time) = (all / MILLISECONDS_A_DAY, clock(all % MILLISECONDS_A_DAY));
        let shown = match kind.chars().next() {
            Some(DURATION) => clock(all),
            Some(DATE_AND_TIME) if days > 0 => {
                let date = date(days, counts_from_1904).filter(|date| sign.is_empty() && date.year() <= 9999);
                date.map_or_else(|| number.trim_end_matches('.').to_owned(), |date| format!("{date} {time}"))
            }
            _ => time,
        };
        format!("{sign}{shown}")
    })
}

fn clock(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    format!("{:02}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, milliseconds % 1000)
}

fn date(days: u64, counts_from_1904: bool) -> Option<NaiveDate> {
    let day_zero = match days {
        _ if counts_from_1904 => NaiveDate::from_ymd_opt(1904, 1, 1),
        ..FALSE_LEAP_DAY => NaiveDate::from_ymd_opt(1899, 12, 31),
        FALSE_LEAP_DAY => None,
        _ => NaiveDate::from_ymd_opt(1899, 12, 30),
    };
    day_zero?.checked_add_days(Days::new(days))
}
