//! A spreadsheet draws its wrapped cells after all the others. Each is moved to its place in its row.

use super::{Letter, phrases::Phrase, row::SAME_LINE};

/// From one line of a cell to the next.
const LINE_PITCHES: std::ops::Range<f64> = 0.8..1.6;
/// Two cells are farther apart than their lines by at least this.
const PADDING: f64 = 0.03;
/// A plot's labels turn back up the page any number of times.
const MOST_TURNS: usize = 8;

/// The letters in the order of the cells, if any was drawn late.
pub fn gathered(letters: &[Letter], phrases: &[Phrase]) -> Option<Vec<Letter>> {
    let (mut ranks, mut rest): (Vec<usize>, _) = ((0..letters.len()).map(|at| 2 * at + 1).collect(), phrases);
    for early in phrases.chunk_by(|a, b| a.y - b.y < 0.3 * b.size).take(MOST_TURNS) {
        rest = &rest[early.len()..];
        for (cell, rank) in places(early, rest).into_iter().flatten() {
            ranks[cell[0].order..end(&cell[cell.len() - 1])].fill(rank);
        }
    }
    super::in_order(letters, ranks)
}

/// The late cells with their new ranks, if nearly all that is drawn beside the early rows fits into them.
fn places<'a>(early: &[Phrase], late: &'a [Phrase<'a>]) -> Option<Vec<(&'a [Phrase<'a>], usize)>> {
    let rows: Vec<&[Phrase]> = early.chunk_by(|a, b| (a.y - b.y).abs() < SAME_LINE * a.size).collect();
    let pitch = |a: &Phrase, b: &Phrase| {
        Some((b.y - a.y) / a.size).filter(|pitch| a.overlaps(b) && a.size == b.size && LINE_PITCHES.contains(pitch))
    };
    let least = late.array_windows().filter_map(|[a, b]| pitch(a, b)).reduce(f64::min)?;
    let is_beside = |cell: &&[Phrase]| {
        cell[0].y < early[early.len() - 1].y + cell[0].size && early[0].y < cell[cell.len() - 1].y + cell[0].size
    };
    let cells = late.chunk_by(|a, b| pitch(a, b).is_some_and(|pitch| pitch < least + PADDING)).take_while(is_beside);
    let found: Vec<_> = cells.clone().filter_map(|cell| Some((cell, place(cell, &rows)?))).collect();
    let wrapped = found.iter().filter(|(cell, _)| cell.len() > 1).count();
    let is_a_table = wrapped > 1 || rows.iter().filter(|row| row.len() > 1).count() > 2;
    (is_a_table && 4 * wrapped >= 3 * cells.count().max(1)).then_some(found)
}

/// A cell faces one row, which has a blank for it, and is level with that at its top, its middle or its bottom.
fn place(cell: &[Phrase], rows: &[&[Phrase]]) -> Option<usize> {
    let (top, bottom, size) = (cell[0].y, cell[cell.len() - 1].y, cell[0].size);
    let from = |y: f64| rows.partition_point(|row| row[0].y < y);
    let [row] = rows.get(from(top - SAME_LINE * size)..from(bottom + SAME_LINE * size))? else { return None };
    let is_in_step = [top, top.midpoint(bottom), bottom].iter().any(|y| (y - row[0].y).abs() < 0.15 * size);
    let is_free = cell.iter().all(|line| !row.iter().any(|other| line.overlaps(other)));
    let next = row.iter().find(|other| other.left > cell[0].left);
    (is_in_step && is_free).then(|| 2 * next.map_or_else(|| end(&row[row.len() - 1]), |next| next.order))
}

fn end(phrase: &Phrase) -> usize {
    phrase.order + phrase.letters.len()
}
