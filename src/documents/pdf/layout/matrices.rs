//! Rows between tall brackets, written on one line as TeX would: `(a & b \\ c & d)`. A list of cases is one too.

use std::ops::Range;

use hayro::kurbo::Rect;

use super::{
    Letter, Rule,
    formulas::{extent, fuse},
    phrases::{leader, spelt},
};

const OPENING: [&str; 6] = ["(", "[", "{", "⟨", "|", "‖"];
const CLOSING: [&str; 6] = [")", "]", "}", "⟩", "|", "‖"];
/// In letters.
const LARGEST: usize = 2000;
/// How far the first and the last row are at least from the bracket's line.
const OFF_LINE: f64 = 0.2;
/// An index is not so far below its row.
const ROW_GAP: f64 = 0.7;
const COLUMN_GAP: f64 = 0.6;
/// Small type has no spaces around its signs, and narrow ones between its columns.
const SMALL_COLUMN_GAP: f64 = 0.3;

pub fn assemble(letters: &mut Vec<Letter>, bars: &[&Rule]) {
    // An inner one begins later.
    for at in (0..letters.len()).rev() {
        _ = matrix(&mut letters[at..], bars);
    }
    letters.retain(|letter| !letter.text.is_empty());
}

fn matrix(letters: &mut [Letter], bars: &[&Rule]) -> Option<()> {
    let (bracket, rest) = letters.split_first().filter(|(first, _)| OPENING.contains(&&*first.text))?;
    let (rows, &Letter { y, size, .. }) = (rows_beside(bracket, rest)?, bracket);
    let count = rows.iter().map(|row| row.len()).sum::<usize>();
    let span = extent(&rest[..count]).filter(|span| span.start - bracket.right < size)?;
    let is_closing = |it: &&Letter| CLOSING.contains(&&*it.text) && is_level(it, bracket) && it.right > span.end;
    let closing = rest.get(count).filter(is_closing);
    let ending = closing.map(|it| &*it.text).or((bracket.text == "{").then_some("}"))?;
    let columns = columns(&rest[..count], size)?;
    // The terms of a fraction that was not made out would pass for rows. A rule between rows is wider than they are.
    let (top, bottom) = (rest[0].y, rows[rows.len() - 1][0].y);
    let is_inside = |area: Rect| {
        top < area.y0 && area.y1 < bottom && span.start - area.x0 < 0.25 * size && area.x1 - span.end < 0.25 * size
    };
    if bars.iter().any(|bar| is_inside(bar.area)) {
        return None;
    }
    let written: Vec<String> = rows.into_iter().map(|row| written(row, &columns)).collect();
    let (text, end) = (format!(r"{}{}{ending}", bracket.text, written.join(r" \\ ")), 1 + count + closing.iter().len());
    fuse(&mut letters[..end], text, y, size);
    let (whole, after) = letters.split_at_mut(end);
    bring_scripts_near(&whole[0], after);
    Some(())
}

/// Those that are drawn from the top down, and are centred on the bracket.
fn rows_beside<'a>(bracket: &Letter, letters: &'a [Letter]) -> Option<Vec<&'a [Letter]>> {
    let first = letters.first().filter(|it| bracket.y - it.y > OFF_LINE * bracket.size)?;
    let (lowest, is_low) = (2.0 * bracket.y - first.y + bracket.size, |y| y - bracket.y > OFF_LINE * bracket.size);
    let (mut rows, mut start, mut end, mut size) = (Vec::new(), 0, 0, 0.0_f64);
    for (at, letter) in letters.iter().enumerate().take(LARGEST).filter(|(_, letter)| !letter.is_blank()) {
        let row_y = letters[start].y;
        let is_after_all = is_low(row_y) && is_level(letter, bracket) && letter.size > 0.9 * bracket.size;
        if is_after_all || letter.y > lowest || letter.middle() < bracket.right {
            break;
        }
        size = size.max(letter.size);
        if letter.y - row_y > ROW_GAP * size {
            rows.push(&letters[start..at]);
            start = at;
        } else if row_y - letter.y > ROW_GAP * size && letter.size == size {
            return None;
        }
        end = at + 1;
    }
    let last = leader(&letters[start..end])?;
    let is_centred = is_low(last.y) && (first.y.midpoint(last.y) - bracket.y).abs() < 0.75 * bracket.size;
    rows.push(&letters[start..end]);
    is_centred.then_some(rows)
}

fn is_level(letter: &Letter, bracket: &Letter) -> bool {
    (letter.y - bracket.y).abs() < 0.1 * bracket.size
}

/// From left to right.
fn columns(letters: &[Letter], size: f64) -> Option<Vec<Range<f64>>> {
    let own_size = leader(letters)?.size;
    let gap = own_size * if own_size < 0.9 * size { SMALL_COLUMN_GAP } else { COLUMN_GAP };
    let mut spans: Vec<_> = letters.iter().filter(|it| !it.is_blank()).map(|it| it.left..it.right).collect();
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    spans.dedup_by(|next, column| {
        let is_in_it = next.start - column.end < gap;
        column.end = if is_in_it { column.end.max(next.end) } else { column.end };
        is_in_it
    });
    Some(spans)
}

fn written(row: &[Letter], columns: &[Range<f64>]) -> String {
    let mut cells = vec![Vec::new(); columns.len()];
    for letter in row {
        cells[columns[1..].partition_point(|it| it.start <= letter.left)].push(letter.clone());
    }
    let cells: Vec<String> = cells.iter().map(|cell| spelt(cell)).collect();
    cells.join(" & ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Those of a tall bracket are too far from its line to be taken for an exponent or an index.
fn bring_scripts_near(matrix: &Letter, after: &mut [Letter]) {
    let mut end = matrix.right;
    for letter in after.iter_mut().take(LARGEST).filter(|it| !it.is_blank()) {
        if letter.size > 0.9 * matrix.size || !(matrix.right - 1.0..end + 0.3 * matrix.size).contains(&letter.left) {
            break;
        }
        letter.y = letter.y.clamp(matrix.y - 0.4 * matrix.size, matrix.y + 0.2 * matrix.size);
        end = end.max(letter.right);
    }
}
