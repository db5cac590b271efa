//! Letters that follow each other on a line, up to a gap wider than a space.

use unicode_bidi::{BidiClass, BidiInfo, Level, ParagraphBidiInfo, bidi_class};

use super::{Letter, Rule};
use crate::text::raised;

const WORD_GAP: f64 = 0.135;
const PHRASE_GAP: f64 = 0.55;
/// The sizes of an exponent or an index. Beside anything smaller stands an initial.
const SCRIPT_SIZES: std::ops::Range<f64> = 0.4..0.9;

/// In points. TeX sets the exponent of an exponent this small, and goes no smaller.
const SMALLEST_SCRIPT: f64 = 6.0;
/// A ruled table may have each edge of each cell drawn by itself.
const MOST_WALLS: usize = 500;

#[derive(Default)]
pub struct Phrase<'a> {
    pub letters: &'a [Letter],
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
    /// Its place in the order of drawing.
    pub order: usize,
    /// It was drawn apart from its row, so its place in that order says nothing.
    pub is_apart: bool,
    /// Where the nearest upright rule to its left stands.
    pub wall: Option<f64>,
    /// It is a figure, and the gap before it is no space.
    pub is_set_off: bool,
}

pub fn gather<'a>(letters: &'a [Letter], rules: &[Rule]) -> Vec<Phrase<'a>> {
    let mut walls: Vec<_> = rules.iter().map(|rule| rule.area).filter(|it| it.height() > it.width()).collect();
    walls.sort_by(|a, b| a.x0.total_cmp(&b.x0));
    let wall_before = |letter: &Letter, from: f64| {
        let before = walls[..walls.partition_point(|it| it.x0 < letter.middle())].iter().rev();
        let mut near = before.take_while(|it| it.x0 > from).take(MOST_WALLS);
        near.find(|it| {
            it.height() > 0.7 * letter.size && (it.y0 - 1.0..it.y1 + 1.0).contains(&(letter.y - 0.3 * letter.size))
        })
        .map(|it| it.x0)
    };
    let draws_spaces = 100 * letters.iter().filter(|it| it.is_space() || it.folded > 0.0).count() > letters.len();
    let (mut phrases, mut previous) = (Vec::<Phrase>::new(), 0);
    for (at, letter) in letters.iter().enumerate().filter(|(_, letter)| !letter.is_blank()) {
        let (last, &Letter { left, right, y, size, .. }) = (&letters[previous], letter);
        let is_set_off = previous + 1 == at && begins_cell(last, letter, draws_spaces);
        let is_parted = is_set_off
            || last.folded + letter.folded > 0.0
            || (left - last.right > 0.1 * size && wall_before(letter, last.right).is_some());
        match phrases.last_mut().filter(|phrase| !is_parted && phrase.goes_on(last, letter)) {
            Some(phrase) => {
                phrase.letters = &letters[phrase.order..=at];
                (phrase.left, phrase.right) = (phrase.left.min(left), phrase.right.max(right));
                if size > phrase.size / SCRIPT_SIZES.end {
                    (phrase.y, phrase.size) = (y, size);
                }
            }
            None => {
                let (letters, wall) = (&letters[at..=at], wall_before(letter, f64::MIN));
                phrases.push(Phrase {
                    letters,
                    text: String::new(),
                    left,
                    right,
                    y,
                    size,
                    order: at,
                    is_apart: false,
                    wall,
                    is_set_off,
                });
            }
        }
        previous = at;
    }
    phrases.iter_mut().for_each(|phrase| phrase.text = spelt(phrase.letters));
    // A shadow, or an outline, is the same text drawn again.
    phrases.dedup_by(|a, b| a.text == b.text && (a.left - b.left).abs() + (a.y - b.y).abs() < 0.25 * a.size);
    phrases
}

/// Beside a figure, a gap that is no space is the edge of a cell.
fn begins_cell(last: &Letter, next: &Letter, draws_spaces: bool) -> bool {
    let gap = (next.left - last.right) / next.size;
    let ends_figure = || last.text.ends_with(|end: char| end.is_ascii_digit() || ")%".contains(end));
    let begins_figure = || next.text.starts_with(|first: char| first.is_ascii_digit() || "$€£(-−".contains(first));
    let is_word = |it: &Letter| it.text.starts_with(char::is_alphanumeric) && !is_leftward(it);
    match draws_spaces {
        true => {
            gap > 0.175 && ((ends_figure() && is_word(next)) || (begins_figure() && (ends_figure() || is_word(last))))
        }
        false => gap > 0.38 && ends_figure() && begins_figure(),
    }
}

impl Phrase<'_> {
    pub fn is_ruled_off(&self, before: &Self) -> bool {
        self.wall.is_some_and(|wall| wall > before.right - 1.0)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right
    }

    pub fn lines_up_with(&self, other: &Self) -> bool {
        let (left, right) = (self.left - other.left, self.right - other.right);
        [left, right, left.midpoint(right)].iter().any(|offset| offset.abs() < 0.25 * self.size)
    }

    fn goes_on(&self, last: &Letter, next: &Letter) -> bool {
        let (size, drop) = (self.size.max(next.size), (next.y - self.y).abs());
        let is_script = SCRIPT_SIZES.contains(&(self.size.min(next.size) / size));
        let follows_closely = (next.left - last.right).abs() < 0.25 * size;
        let most_drop = match is_script {
            // A bracket may be tall, and its exponent high.
            true if follows_closely && (last.text.ends_with([')', ']', '}', '|', '‖']) || last.y == next.y) => 1.8,
            true => 0.75,
            false => 0.45,
        };
        let is_level = drop < most_drop * size && next.size > SCRIPT_SIZES.start * size;
        let gap = (next.left - self.right).max(self.left - next.right);
        // An index may stand under its exponent, and Hebrew runs to the left. Other text that goes back is drawn over.
        let goes_back = next.right < last.left - 0.1 * size && (next.y - last.y).abs() < 0.15 * size;
        let is_leader = last.text == "." && next.text == ".";
        is_level
            && gap < size * if is_leader { 1.5 } else { PHRASE_GAP }
            && (!goes_back || self.letters.iter().take(200).chain([next]).any(is_leftward))
    }
}

/// The first of the largest letters, which gives the line that the others are raised from.
pub fn leader(letters: &[Letter]) -> Option<&Letter> {
    let printed = letters.iter().filter(|it| !it.is_blank());
    printed.reduce(|best, next| if next.size > best.size / SCRIPT_SIZES.end { next } else { best })
}

pub fn spelt(letters: &[Letter]) -> String {
    if letters.iter().any(is_leftward) {
        return spelt_leftward(letters.iter().collect());
    }
    let Some(line) = leader(letters) else { return String::new() };
    let sign = |it: &Letter| match (line.y - it.y) / line.size {
        rise if rise.abs() < 0.08 => None,
        rise if it.size >= SCRIPT_SIZES.end * line.size && (line.size > SMALLEST_SCRIPT || rise.abs() < 0.22) => None,
        rise => Some(if rise > 0.0 { '^' } else { '_' }),
    };

    let (mut text, mut end, mut at) = (String::new(), f64::NAN, 0);
    while let Some(skipped) = letters[at..].iter().position(|it| !it.is_blank()) {
        let follows_space = letters[at..at + skipped].iter().any(Letter::is_space);
        at += skipped;
        let (letter, gap) = (&letters[at], (letters[at].left - end) / line.size);
        let least_gap = match () {
            () if follows_space => 0.03,

            // A slanted letter is given room before these.
            () if letter.text.starts_with([')', ']', ',', '.']) => 0.24,
            () => WORD_GAP,
        };
        text.extend((gap > least_gap && !letter.text.starts_with(' ')).then_some(' '));
        // An exponent has exponents and indices of its own.
        let is_with_it = |it: &&Letter| {
            it.is_blank()
                || sign(it).is_some_and(|own| Some(own) == sign(letter) || it.size < SCRIPT_SIZES.end * letter.size)
        };
        let count = if sign(letter).is_some() { letters[at..].iter().take_while(is_with_it).count() } else { 1 };
        let group = &letters[at..=at + letters[at..at + count].iter().rposition(|it| !it.is_blank()).unwrap_or(0)];
        match sign(letter) {
            Some(sign) => {
                let meets_digit =
                    letters.get(at + group.len()).is_some_and(|it| it.text.starts_with(|c: char| c.is_ascii_digit()));
                text += &if meets_digit { format!("{sign}{{{}}}", spelt(group)) } else { script(sign, &spelt(group)) };
            }
            None => text += &letter.text,
        }
        end = group.iter().map(|it| it.right).fold(end, f64::max);
        at += group.len();
    }
    text
}

fn script(sign: char, text: &str) -> String {
    match (sign, text) {
        ('^', "◦" | "∘") => "°".to_owned(),
        ('^', "′" | "′′" | "®" | "™") => text.to_owned(),
        _ => raised(sign, text),
    }
}

pub fn is_leftward(letter: &Letter) -> bool {
    !letter.text.is_ascii() && letter.text.contains(|c| matches!(bidi_class(c), BidiClass::R | BidiClass::AL))
}

/// Putting a line in visual order, and taking it out of it, is nearly the same permutation.
pub fn spelt_leftward(mut letters: Vec<&Letter>) -> String {
    letters.retain(|it| !it.is_blank());
    letters.sort_by(|a, b| a.middle().total_cmp(&b.middle()));
    let (mut texts, mut end) = (Vec::new(), f64::NAN);
    for letter in &letters {
        texts.extend((letter.left - end > WORD_GAP * letter.size).then_some(" ").into_iter().chain([&*letter.text]));
        end = end.max(letter.right);
    }
    let firsts: String = texts.iter().filter_map(|text| text.chars().next()).collect();
    let latin = firsts.chars().filter(|it| it.is_alphabetic() && bidi_class(*it) == BidiClass::L).count();
    let direction =
        if latin > letters.iter().filter(|it| is_leftward(it)).count() { Level::ltr() } else { Level::rtl() };
    let levels = ParagraphBidiInfo::new(&firsts, Some(direction)).reordered_levels_per_char(0..firsts.len());
    BidiInfo::reorder_visual(&levels).into_iter().map(|at| texts[at]).collect()
}
