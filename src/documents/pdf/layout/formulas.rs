//! Signs whose meaning lies in their place: accents, fractions, roots, and the limits of a sum. Each becomes one
//! letter on its line, and those that it was made of are left without text.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::{AXIS, Letter, Rule, phrases};
use crate::text::raised;

const ACCENTS: &str = "`´ˆ˜¯˘˙¨˚˝ˇ¸˛^~\u{302}\u{303}\u{338}\u{20D7}/";
const COMBINING: &str = "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30A}\u{30B}\u{30C}\u{327}\u{328}\u{302}\u{303}\u{302}\u{303}\u{338}\u{20D7}\u{338}";
const OPERATORS: &str = "∑∏∐∫∮⋃⋂⋀⋁⨁⨂";
const TOPS: [(&str, &str); 10] = [
    ("∣", "|"),
    ("|", "|"),
    ("∥", "‖"),
    ("‖", "‖"),
    ("⎛", "("),
    ("⎞", ")"),
    ("⎡", "["),
    ("⎤", "]"),
    ("⎧", "{"),
    ("⎫", "}"),
];
/// In letters.
const LONGEST_TERM: usize = 300;
/// How much of a bar its longer term may leave bare at either end.
const OVERHANG: f64 = 0.25;
/// In points.
const SMALL_TYPE: f64 = 9.0;

/// Returns the bars that it could not explain.
pub fn assemble<'a>(letters: &mut Vec<Letter>, rules: &'a [Rule]) -> Vec<&'a Rule> {
    for at in 0..letters.len() {
        _ = tall_bracket(letters, at)
            .or_else(|| overprint(letters, at))
            .or_else(|| accent(letters, at))
            .or_else(|| dots(letters, at));
    }
    for at in 0..letters.len() {
        _ = limits(letters, at);
    }
    let mut bars: Vec<_> = rules.iter().filter(|rule| rule.area.width() > rule.area.height()).collect();
    // An inner fraction has the shorter bar.
    bars.sort_by(|a, b| a.area.width().total_cmp(&b.area.width()));
    bars.retain(|bar| {
        let kinds = [root, fraction, underscore, overline, strike];
        bar.after > letters.len() || kinds.iter().all(|kind| kind(letters, bar).is_none())
    });
    letters.retain(|letter| !letter.text.is_empty());
    bars
}

/// It is built of pieces, from the top down.
fn tall_bracket(letters: &mut [Letter], at: usize) -> Option<()> {
    let top = letters[at].clone();
    let bracket = TOPS.iter().find(|(piece, _)| top.text == *piece)?.1;
    let is_piece = |it: &Letter| {
        (it.left - top.left).abs() < 0.1 && it.text.starts_with(|c| "∣∥|‖".contains(c) || ('⎛'..='⎭').contains(&c))
    };
    let range = Some(reach(letters, at, |_| false, is_piece)).filter(|it| it.len() > 1)?;
    let (second, last) = (&letters[at + 1], &letters[range.end - 1]);
    let (y, overlap) =
        (top.y.midpoint(last.y), !top.text.starts_with(['∣', '∥', '|', '‖']) || second.y - top.y < 0.7 * top.size);
    overlap.then(|| fuse(&mut letters[range], bracket.to_owned(), y, top.size))
}

/// TeX builds them of full stops.
fn dots(letters: &mut [Letter], at: usize) -> Option<()> {
    let three = letters[at..].first_chunk_mut::<3>().filter(|three| three.iter().all(|it| it.text == "."))?;
    let [(across, down), next] = [0, 1].map(|at| (three[at + 1].left - three[at].left, three[at + 1].y - three[at].y));
    let Letter { y, size, .. } = three[2];
    let is_even = (across - next.0).abs() + (down - next.1).abs() < 0.02 * size;
    let sign = if across.abs() < 0.02 * size { "⋮" } else { "⋱" };
    (is_even && (0.2..0.55).contains(&(down / size)) && (-0.02..0.6).contains(&(across / size)))
        .then(|| fuse(three, sign.to_owned(), y, size))
}

/// Bold may be faked by drawing a letter twice.
fn overprint(letters: &mut [Letter], at: usize) -> Option<()> {
    let [earlier, letter] = letters.get_disjoint_mut([at.checked_sub(1)?, at]).ok()?;
    let is_near =
        (earlier.left - letter.left).abs() + (earlier.y - letter.y).abs() < 0.3 * (letter.right - letter.left);
    (is_near && earlier.text == letter.text).then(|| earlier.text.clear())
}

fn accent(letters: &mut [Letter], at: usize) -> Option<()> {
    let sign = letters[at].text.parse::<char>().ok().filter(|sign| !sign.is_ascii_alphanumeric())?;
    let combining = COMBINING.chars().nth(ACCENTS.chars().position(|known| known == sign)?)?;
    let mark = &letters[at];
    let bears_it = |other: &usize| {
        letters.get(*other).is_some_and(|base| {
            let shared = base.right.min(mark.right) - base.left.max(mark.left);
            let narrower = (base.right - base.left).min(mark.right - mark.left);
            let is_over = shared > 0.6 * narrower || (narrower == 0.0 && shared > -0.05 * base.size);
            let is_level = (base.y - mark.y).abs() < 0.4 * base.size && base.size > 0.9 * mark.size;
            is_over && is_level && !base.is_blank() && (sign != '/' || !base.text.contains(char::is_alphanumeric))
        })
    };
    let base = [at + 1, at.wrapping_sub(1)].into_iter().find(bears_it)?;
    letters[base].text = letters[base].text.replace('ı', "i").chars().chain([combining]).nfc().collect();
    letters[at].text.clear();
    Some(())
}

fn limits(letters: &mut [Letter], at: usize) -> Option<()> {
    let sign = Some(&letters[at]).filter(|it| it.text.parse::<char>().is_ok_and(|it| OPERATORS.contains(it)))?.clone();
    let is_a_limit = |it: &Letter| {
        let is_near = (it.middle() - sign.middle()).abs() < 4.0 * sign.size;
        is_near && it.size < 0.9 * sign.size && (0.8..1.9).contains(&((it.y - sign.y).abs() / sign.size))
    };
    // Those of an integral are both drawn after it.
    let is_first = |it: &Letter| is_a_limit(it) && it.y < sign.y && !"∫∮".contains(&sign.text);
    let first = reach(letters, at, is_first, |_| false);
    let is_centred = extent(&letters[first.clone()])
        .is_some_and(|it| (it.start.midpoint(it.end) - sign.middle()).abs() < 0.1 * sign.size);
    let range = if is_centred { first.start } else { at }..reach(letters, at + 1, |_| false, is_a_limit).end;
    let around = letters[range.start..at].iter().chain(&letters[at + 1..range.end]);
    let (upper, lower): (Vec<_>, Vec<_>) = around.cloned().partition(|it| it.y < sign.y);
    let limit = |sign, letters| Some(phrases::spelt(letters)).filter(|it| !it.is_empty()).map(|it| raised(sign, &it));
    let text = [Some(sign.text.clone()), limit('_', &lower), limit('^', &upper)].into_iter().flatten().collect();
    fuse(&mut letters[range], text, sign.y, sign.size);
    Some(())
}

fn root(letters: &mut [Letter], bar: &Rule) -> Option<()> {
    let is_inside = |it: &Letter| spans(bar, it) && (0.0..3.0).contains(&((it.y - bar.area.y1) / it.size));
    let range = reach(letters, bar.after, is_inside, is_inside);
    let at = letters[..range.start].iter().rposition(|it| !it.text.is_empty())?;
    let sign = Some(&letters[at]).filter(|it| it.text == "√" && (it.right - bar.area.x0).abs() < 0.3 * it.size)?;
    let Letter { y, size, .. } = *phrases::leader(&letters[range.clone()])?;
    // The degree stands in the crook of the sign.
    let is_degree = |it: &Letter| it.size < 0.8 * size && it.middle() > sign.left && it.left < sign.right && it.y < y;
    let start = reach(letters, at, |it| is_degree(it) && y - it.y < 1.5 * size, |_| false).start;
    let (degree, inside) = (phrases::spelt(&letters[start..at]), term(&letters[range.clone()]));
    let meets_digit = letters.get(range.end).is_some_and(|it| it.text.starts_with(|c: char| c.is_ascii_digit()));
    let inside = if meets_digit && !inside.starts_with('(') { format!("({inside})") } else { inside };
    let text = if degree.is_empty() { format!("√{inside}") } else { format!("√[{degree}]{inside}") };
    fuse(&mut letters[start..range.end], text, y, size);
    Some(())
}

fn fraction(letters: &mut [Letter], bar: &Rule) -> Option<()> {
    let level = bar.area.center().y;
    let is_part = |it: &Letter| spans(bar, it) && (it.y - level).abs() < 2.5 * it.size;
    // What was drawn first lies above the bar, whenever the bar itself was drawn.
    let near = reach(letters, bar.after, is_part, is_part);
    let is_turn = |at: &usize| letters[*at].y > level && letters[at - 1].y < level;
    let turn = (near.start + 1..near.end).filter(is_turn).min_by_key(|at| at.abs_diff(bar.after))?;
    let within = |up: f64, down: f64| {
        let is_above = |it: &Letter| is_part(it) && (level - up..level).contains(&it.y);
        let is_an_index = |it: &Letter| it.size < 0.9 * letters[turn].size;
        reach(letters, turn, is_above, |it| is_part(it) && it.y > level && (it.y < level + down || is_an_index(it)))
    };
    // In a matrix, other rows stand right above and below.
    let size = letters[turn].size;
    let close = if size < SMALL_TYPE { within(0.75 * size, 1.3 * size) } else { within(0.9 * size, 1.35 * size) };
    let all = within(f64::INFINITY, f64::INFINITY);
    ratio(letters, bar, close, turn).or_else(|| ratio(letters, bar, all, turn))
}

/// The denominator begins at `turn`.
fn ratio(letters: &mut [Letter], bar: &Rule, range: Range<usize>, turn: usize) -> Option<()> {
    let level = bar.area.center().y;
    let (above, below) = (&letters[range.start..turn], &letters[turn..range.end]);
    let (top, size) = phrases::leader(above).map(|it| (it.y, it.size))?;
    let margins = |term: &[Letter]| extent(term).map(|it| (it.start - bar.area.x0, bar.area.x1 - it.end));
    let margins = [margins(above)?, margins(below)?];
    let is_centred = margins.iter().all(|(left, right)| (left - right).abs() < OVERHANG * size);
    let is_filled = margins.iter().any(|(left, _)| left.abs() < OVERHANG * size);
    let is_beside = |it: &&Letter| {
        let gap = (bar.area.x0 - it.right).max(it.left - bar.area.x1);
        (0.0..1.5 * it.size).contains(&gap) && (it.y - level - AXIS * it.size).abs() < 0.1 * it.size
    };
    let before = letters[..range.start].iter().rfind(|it| !it.is_blank()).filter(is_beside);
    let neighbour = before.or(letters[range.end..].iter().find(|it| !it.is_blank()).filter(is_beside));
    // An underlined word or amount looks much the same, with another line under it.
    let is_brief = range.len() <= 6 && size < SMALL_TYPE && above.iter().chain(below).all(|it| it.size <= size);
    let is_clear = neighbour.is_some_and(|it| it.y > top + 0.3 * size) || level - top > 0.4 * size || is_brief;
    if !(is_centred
        && is_filled
        && is_clear
        && is_a_term(letters, range.start..turn)
        && is_a_term(letters, turn..range.end))
    {
        return None;
    }
    let (top_size, size) = (size, neighbour.map_or(size, |it| it.size));
    let follows_digit = before.is_some_and(|it| it.text.ends_with(|last: char| last.is_ascii_digit()));
    let is_factor = letters.get(range.end).is_some_and(|it| {
        it.left - bar.area.x1 < 0.3 * size
            && is_beside(&it)
            && it.text.starts_with(|c: char| c.is_alphanumeric() || "(√".contains(c))
    });
    let has_exponent = letters.get(range.end).is_some_and(|it| {
        (it.left - bar.area.x1).abs() < 0.3 * size
            && it.y < level - 0.1 * size
            && it.size <= top_size
            && !it.text.starts_with([')', ']', '}'])
    });
    let is_divisor = before.is_some_and(|it| it.text == "/");
    let ratio = format!("{}/{}", term(above), term(below));
    let text = if is_factor || has_exponent || is_divisor {
        format!("({ratio})")
    } else if follows_digit {
        format!(" {ratio}")
    } else {
        ratio
    };
    fuse(&mut letters[range], text, level + AXIS * size, size);
    Some(())
}

/// TeX draws it as a rule.
fn underscore(letters: &mut [Letter], bar: &Rule) -> Option<()> {
    let letter = &mut letters[bar.after.checked_sub(1)?];
    let is_next = (0.0..0.15).contains(&((bar.area.x0 - letter.right) / letter.size));
    let is_one = (0.25..0.55).contains(&(bar.area.width() / letter.size)) && !letter.text.is_empty();
    (is_next && is_one && (bar.area.y1 - letter.y).abs() < 0.1 * letter.size).then(|| {
        letter.text.push('_');
        letter.right = bar.area.x1;
    })
}

fn overline(letters: &mut [Letter], bar: &Rule) -> Option<()> {
    let is_under = |it: &Letter| spans(bar, it) && (0.45..0.95).contains(&((it.y - bar.area.y1) / it.size));
    let range = Some(reach(letters, bar.after, |_| false, is_under))
        .filter(|it| it.len() <= 6 && fills(bar, &letters[it.clone()]))?;
    // Over an amount that stands by itself, it is the rule of a sum.
    let is_symbol = letters[range.start].text.starts_with(char::is_alphabetic)
        || letters[..range.start].last().is_some_and(|it| (it.right - bar.area.x0).abs() < 0.1 * it.size);
    is_symbol.then(|| letters[range].iter_mut().filter(|it| !it.is_blank()).for_each(|it| it.text.push('\u{305}')))
}

fn strike(letters: &mut [Letter], bar: &Rule) -> Option<()> {
    let is_struck = |it: &Letter| spans(bar, it) && (0.15..0.42).contains(&((it.y - bar.area.center().y) / it.size));
    let range = Some(reach(letters, bar.after, is_struck, is_struck)).filter(|it| fills(bar, &letters[it.clone()]))?;
    let Letter { y, size, .. } = *phrases::leader(&letters[range.clone()])?;
    let text = format!("~~{}~~", phrases::spelt(&letters[range.clone()]));
    fuse(&mut letters[range], text, y, size);
    Some(())
}

fn fills(bar: &Rule, letters: &[Letter]) -> bool {
    extent(letters)
        .is_some_and(|span| (bar.area.width() - (span.end - span.start)).abs() < 2.0 * OVERHANG * letters[0].size)
}

/// A table's rule has letters above and below it too: several cells or lines, or the start of a longer line.
fn is_a_term(letters: &[Letter], range: Range<usize>) -> bool {
    let (mut end, term) = (f64::NAN, &letters[range.clone()]);
    let Some(line) = phrases::leader(term) else { return false };
    let is_one_phrase = term.iter().filter(|it| !it.is_blank()).all(|it| {
        let gap = it.left - end;
        end = end.max(it.right);
        (gap.is_nan() || gap < 0.6 * line.size) && (it.y - line.y).abs() < 0.7 * line.size
    });
    let goes_on = |it: &Letter| (it.y - line.y).abs() < 0.1 && (it.left - end).abs() < 0.5 * it.size && !it.is_blank();
    is_one_phrase && (range.len() < 8 || !letters.get(range.end).is_some_and(goes_on))
}

fn spans(bar: &Rule, letter: &Letter) -> bool {
    (bar.area.x0..bar.area.x1).contains(&letter.middle())
}

/// The letters around `from` that pass the two tests.
fn reach(
    letters: &[Letter],
    from: usize,
    before: impl Fn(&Letter) -> bool,
    after: impl Fn(&Letter) -> bool,
) -> Range<usize> {
    let back = letters[..from].iter().rev().take(LONGEST_TERM).take_while(|it| before(it));
    let on = letters[from..].iter().take(LONGEST_TERM).take_while(|it| after(it));
    from - back.count()..from + on.count()
}

pub fn extent(letters: &[Letter]) -> Option<Range<f64>> {
    let spans = letters.iter().filter(|it| !it.is_blank()).map(|it| it.left..it.right);
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// In brackets, unless it is one number or one symbol.
fn term(letters: &[Letter]) -> String {
    let text = phrases::spelt(letters);
    if text.chars().count() == 1 || text.chars().all(|it| it.is_ascii_digit()) { text } else { format!("({text})") }
}

pub fn fuse(letters: &mut [Letter], text: String, y: f64, size: f64) {
    let Some(span) = extent(letters) else { return };
    letters.fill(Letter { text: String::new(), left: span.start, right: span.end, y, size, folded: 0.0 });
    letters[0].text = text;
}
