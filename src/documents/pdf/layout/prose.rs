//! Rows as headings, paragraphs and listings.

use std::borrow::Cow;

use super::{
    Letter,
    phrases::{is_leftward, spelt_leftward},
    row::{PROSE_WIDTH, Row},
};
use crate::text::pattern;

pub const HEADING_SIZE: f64 = 1.15;
/// In characters.
const LONGEST_HEADING: usize = 150;
const WIDEST_LISTING: f64 = 300.0;
const LINE_GAP: f64 = 1.6;

pub struct Style {
    body_size: f64,
    /// The widths of a letter in the page's typewriter fonts, in hundredths of a point.
    pitches: Vec<i64>,
}

impl Style {
    pub fn of(letters: &[Letter]) -> Self {
        let mut sizes: Vec<f64> = letters.iter().map(|it| it.size).collect();
        let middle = sizes.len() / 2;
        let body_size = if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 };
        let is_narrow = |it: &&Letter| matches!(it.text.as_bytes(), [b'i' | b'l' | b'.' | b',' | b':']);
        let wide = letters.iter().filter(is_narrow).filter(|it| it.right - it.left > 0.47 * it.size);
        let mut pitches: Vec<i64> = wide.map(width).collect();
        pitches.sort_unstable();
        pitches.dedup();
        Self { body_size, pitches }
    }

    pub fn is_large(&self, row: &Row) -> bool {
        row.size > HEADING_SIZE * self.body_size
    }

    /// The width of a letter, if the row is typewritten.
    pub fn pitch(&self, row: &Row) -> Option<f64> {
        let letters = || row.phrases.iter().flat_map(|it| it.letters).filter(|it| !it.is_blank());
        let first = letters().find(|it| self.pitches.binary_search(&width(it)).is_ok())?;
        let odd = letters().filter(|it| width(it) != width(first)).count();
        let is_typed =
            10 * odd <= letters().count() && !row.is_ruled() && row.phrases.iter().all(|it| !it.letters.is_empty());
        is_typed.then_some(first.right - first.left)
    }

    pub fn paragraphs(&self, rows: &[Row]) -> Vec<String> {
        let is_same_kind = |a: &Row, b: &Row| {
            let (gap, is_listing) = ((b.y - a.y) / b.size, self.pitch(a).is_some());
            is_listing == self.pitch(b).is_some()
                && (0.0..if is_listing { 2.0 * LINE_GAP } else { LINE_GAP }).contains(&gap)
                && (a.size / b.size).ln().abs() < 0.1
        };
        rows.chunk_by(is_same_kind).map(|rows| self.listing(rows).unwrap_or_else(|| self.paragraph(rows))).collect()
    }

    /// Columns and indents are kept.
    fn listing(&self, rows: &[Row]) -> Option<String> {
        let pitch = self.pitch(&rows[0]).filter(|_| rows.len() > 1)?;
        let margin = rows.iter().map(Row::left).fold(f64::MAX, f64::min);
        let mut text = String::new();
        for (at, row) in rows.iter().enumerate() {
            text.push_str(&"\n".repeat(if at == 0 {
                0
            } else if row.y - rows[at - 1].y > 1.9 * row.size {
                2
            } else {
                1
            }));
            let mut end = margin;
            for phrase in &row.phrases {
                let spaces = ((phrase.left - end) / pitch).round().clamp(f64::from(end > margin), WIDEST_LISTING);
                text.extend([&" ".repeat(spaces as usize), &*phrase.text]);
                end = phrase.right;
            }
        }
        Some(text)
    }

    fn paragraph(&self, rows: &[Row]) -> String {
        let (left, right) =
            rows.iter().fold((f64::MAX, f64::MIN), |(a, b), row| (a.min(row.left()), b.max(row.right())));
        let is_large = self.is_large(&rows[0]);
        let mut text = line(&rows[0]);
        for [above, row] in rows.array_windows() {
            let next = line(row);
            let first_word = next.split(' ').next().map_or(0, |word| word.chars().count()).min(20);
            let would_have_fitted = right - above.right() > (0.55 * first_word as f64 + 1.0) * row.size;
            let is_item = pattern!(r"^([•◦▪‣∙·*–-]|\d{1,2}[.)]|\[\d+\]|\^\S+) ").is_match(&next);
            let has_leaders = text.rsplit('\n').next().is_some_and(|it| it.contains(" … "));
            // The first gap may follow a bullet.
            let mut gaps = above.phrases.array_windows().skip(usize::from(above.phrases[0].text.len() <= 5));
            let is_spread = gaps.any(|[a, b]| b.left - a.right > 2.0 * row.size);
            if is_large
                || !(would_have_fitted || is_item || has_leaders || is_spread || right - left < PROSE_WIDTH * row.size)
            {
                append(&mut text, &next);
            } else {
                text.extend(["\n", &next]);
            }
        }
        let is_heading = is_large && text.len() < LONGEST_HEADING && text.matches(char::is_alphabetic).count() > 2;
        if is_heading { format!("## {text}") } else { text }
    }
}

fn width(letter: &Letter) -> i64 {
    (100.0 * (letter.right - letter.left)).round() as i64
}

fn line(row: &Row) -> String {
    let letters = || row.phrases.iter().flat_map(|it| it.letters);
    if letters().any(is_leftward) && row.phrases.iter().all(|it| !it.letters.is_empty()) {
        return spelt_leftward(letters().collect());
    }
    without_leaders(&row.phrases.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(" ")).into_owned()
}

pub fn without_leaders(text: &str) -> Cow<'_, str> {
    if text.contains("....") || text.contains(". . . . ") {
        pattern!(r" ?(\. ?){5,}").replace_all(text, " … ")
    } else {
        text.into()
    }
}

/// Joins two lines, and a word that was divided between them.
pub fn append(text: &mut String, next: &str) {
    let is_wide = |c: char| ('\u{3000}'..='\u{9FFF}').contains(&c) || ('\u{FF00}'..='\u{FF60}').contains(&c);
    let word = text.rsplit([' ', '\n']).next().unwrap_or_default();
    match word.strip_suffix(['-', '‐']).filter(|stem| stem.ends_with(char::is_alphanumeric)) {
        Some(stem) => {
            let is_one_word = stem.ends_with(char::is_lowercase) && next.starts_with(char::is_lowercase);
            let is_compound = stem.contains(['-', '/']) || next.split(' ').next().is_some_and(|it| it.contains('-'));
            _ = (is_one_word && !is_compound).then(|| text.pop());
        }
        None if text.is_empty() || (text.ends_with(is_wide) && next.starts_with(is_wide)) => {}
        None => text.push(' '),
    }
    text.push_str(next);
}
