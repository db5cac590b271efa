//! Which rows make a table.

use std::ops::Range;

use super::{
    Rule, grid,
    phrases::Phrase,
    prose::Style,
    row::{Row, shares_wall},
};
use crate::text::pattern;

/// A row needs one such gap to begin a table. In justified text, a space can be nearly as wide.
const CELL_GAP: f64 = 0.8;
const ROW_GAP: f64 = 3.5;
/// In rows.
const MOST_LONE_LINES: usize = 4;
/// In rows. This many above are enough to know the columns by.
const LOOK_BACK: usize = 12;

/// The first table, and its rows.
pub fn find(rows: &[Row], style: &Style, rules: &[Rule]) -> Option<(String, Range<usize>)> {
    let mut start = 0;
    while start < rows.len() {
        let end = start + length(&rows[start..], style);
        // A heading of several lines may begin above the others.
        let is_in_head =
            |row: &&Row| row.order().start > rows[start].order().start && rows[start].y - row.y < ROW_GAP * row.size;
        let first = start - rows[..start].iter().rev().take_while(is_in_head).count();
        if let Some(table) = (end > start).then(|| grid::markdown(&rows[first..end], rules)).flatten() {
            return Some((table, first..end));
        }
        start = end.max(start + 1);
    }
    None
}

fn has_cells(row: &Row, style: &Style) -> bool {
    let is_gap = |[a, b]: &[Phrase; 2]| {
        b.is_ruled_off(a) || (b.is_set_off && b.text.matches(' ').count() < 5) || b.left - a.right > CELL_GAP * row.size
    };
    let [first, second, ..] = &row.phrases[..] else { return false };
    let is_marker = || {
        pattern!(r"^([^[:word:]#%]|\([[:word:]]{1,4}\)|[[:word:]]{1,3}[.)]|\[[[:word:]]+\]|\^.*)$")
            .is_match(&first.text)
            || (style.is_large(row) && pattern!(r"^[A-Z\d][\d.]*$").is_match(&first.text))
    };
    let is_equation = || {
        first.text.contains(['=', '≤', '≥', '≈', '∼'])
            && ((first.text.contains(r" \\ ") && second.text.contains('='))
                || pattern!(r"^\([[:word:].]+\)$").is_match(&row.phrases[row.phrases.len() - 1].text))
    };
    let has_gap = |skipped: usize| row.phrases[skipped..].array_windows().any(is_gap);
    let is_item = || !second.is_ruled_off(first) && second.text.contains(char::is_alphabetic) && is_marker();
    has_gap(0) && (has_gap(1) || !is_item()) && !is_equation() && style.pitch(row).is_none()
}

/// How many of these rows may be one table.
fn length(rows: &[Row], style: &Style) -> usize {
    let (mut end, mut full) = (0, &rows[0]);
    for (at, row) in rows.iter().enumerate() {
        let (above, gap) = (&rows[at.saturating_sub(LOOK_BACK)..at], row.distance_from(&rows[at.saturating_sub(1)]));
        let is_walled_in = full.is_ruled() && row.phrases.iter().all(|it| shares_wall(it, above));
        let leaves_the_rules = end > 1
            && full.is_ruled()
            && row.phrases.iter().all(|it| it.wall.is_none())
            && full.phrases[0].wall.is_some();
        let follows_page_number = at == 1 && gap > 2.0 && row.phrases.len() > 2 && is_a_running_head(full);
        let resized = (row.size / full.size).ln().abs();
        // Blank rows, wide padding and small headings do not end a table whose figures go on in its columns.
        let goes_on = || {
            let next = rows[at..].iter().take(2).find(|it| it.phrases.len() > 1);
            resized < 0.5
                && (row.phrases.len() > 1 || row.size < 1.1 * full.size)
                && next.is_some_and(|it| has_cells(it, style) && has_figures_under(it, above))
        };
        if follows_page_number || leaves_the_rules || ((gap > ROW_GAP || resized > 0.25) && !goes_on()) {
            break;
        } else if has_cells(row, style) {
            // After a break, it may be the next table.
            let is_after_break =
                end > 1 && (end < at || gap * row.size > 1.5 * (full.y - rows[0].y) / (end - 1) as f64);
            if is_after_break && !is_walled_in && (row.is_ruled() != full.is_ruled() || !fits_under(row, above)) {
                break;
            }
            (end, full) = (at + 1, row);
        } else if at == 0
            || !(is_walled_in || (at < end + MOST_LONE_LINES && may_be_a_cell(row, full, end == 1 && gap > 1.5)))
        {
            break;
        } else if end == at {
            let ends_a_cell = row.order().start < full.order().end || (gap < 1.5 && row.left() > full.phrases[0].right);
            end += usize::from(is_walled_in || ends_a_cell);
        }
    }
    end
}

fn is_a_running_head(row: &Row) -> bool {
    let is_a_number = |it: &Phrase| it.text.parse::<u16>().is_ok();
    matches!(&row.phrases[..], [a, b] if is_a_number(a) != is_a_number(b) && a.text.len() + b.text.len() > 15)
}

fn has_figures_under(row: &Row, above: &[Row]) -> bool {
    let is_in_a_column = |it: &Phrase| above.iter().flat_map(|row| &row.phrases).any(|other| it.lines_up_with(other));
    row.phrases.iter().all(is_in_a_column) && row.phrases[1..].iter().all(grid::is_a_figure)
}

fn fits_under(row: &Row, above: &[Row]) -> bool {
    let phrases = || above.iter().flat_map(|row| &row.phrases);
    let shares_column = |it: &&Phrase| {
        phrases().any(|other| if above.len() < 4 { it.overlaps(other) } else { it.lines_up_with(other) })
    };
    let strays = row.phrases.len() - row.phrases.iter().filter(shares_column).count();
    4 * strays < row.phrases.len() + usize::from(above.len() < 4) * 4
}

/// Whether a line of one phrase may be part of a cell, or a label for the rows that follow it.
fn may_be_a_cell(row: &Row, full: &Row, follows_running_head: bool) -> bool {
    let spanned = full.phrases.iter().filter(|it| it.left < row.right() && row.left() < it.right).count();
    spanned < 2 && !(follows_running_head && row.is_running_text() && row.right() > full.phrases[1].left)
}
