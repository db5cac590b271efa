//! The rows and columns of a table.

use std::ops::Range;

use super::{Rule, phrases::Phrase, prose, row::Row};

/// In cells. A plot's labels could make a grid of any size.
const LARGEST_GRID: usize = 20_000;
/// In lines.
const TALLEST_ROW: usize = 12;
const TALLEST_HEAD: usize = 3;
/// No space is stretched so far.
const WIDE_GAP: f64 = 3.0;
/// In lines, on either side.
const NEIGHBOURS: usize = 8;

/// `None` unless the phrases stand in columns.
pub fn markdown(lines: &[Row], rules: &[Rule]) -> Option<String> {
    let widest = lines.iter().map(|line| line.phrases.len()).max()?;
    let is_plausible =
        lines.len() > 1 && widest * lines.len() < LARGEST_GRID && !is_justified(lines) && are_lined_up(lines);
    let columns = is_plausible.then(|| columns(lines)).filter(|it| (2..=widest + 2).contains(&it.len()))?;
    let is_all_walled = lines.iter().flat_map(|it| it.phrases.array_windows()).all(|[a, b]| b.is_ruled_off(a));
    let mut rows = Vec::new();
    for row in whole_rows(lines, &columns, rules) {
        let mut cells = vec![String::new(); columns.len()];
        for phrase in row.iter().flat_map(|line| &line.phrases) {
            // A heading over several ruled columns goes to the first of them.
            let at = phrase
                .wall
                .filter(|_| rows.is_empty() && is_all_walled)
                .map_or_else(|| touched(&columns, phrase).start, |wall| columns.partition_point(|it| it.end < wall));
            let cell = &mut cells[at.min(columns.len() - 1)];
            prose::append(cell, &phrase.text.replace('|', r"\|"));
        }
        rows.push(format!("|{}|", cells.iter().map(|it| prose::without_leaders(it)).collect::<Vec<_>>().join("|")));
    }
    rows.insert(1, format!("|{}", "-|".repeat(columns.len())));
    Some(rows.join("\n"))
}

/// In a narrow column, spaces are stretched as wide as the gaps of a table.
fn is_justified(lines: &[Row]) -> bool {
    let spread: Vec<&Row> = lines.iter().filter(|line| line.phrases.len() > 1).collect();
    let is_flush = |line: &&&Row| {
        let ends_in_word =
            line.phrases[line.phrases.len() - 1].text.ends_with(|end: char| !end.is_numeric() && !")%]".contains(end));
        let offset = (line.left() - spread[0].left()).abs() + (line.right() - spread[0].right()).abs();
        // All its spaces are stretched, those after a sentence the most.
        let has_close_words = line.phrases.array_windows().any(|[a, b]| {
            a.text.ends_with(char::is_alphanumeric)
                && (a.text.contains(' ') || b.text.contains(' '))
                && b.left - a.right > line.size
        });
        ends_in_word && offset < 0.2 * line.size && !line.is_ruled() && !has_close_words
    };
    let in_mid_sentence = spread.iter().filter(|line| line.phrases[0].text.starts_with(char::is_lowercase)).count();
    2 * spread.iter().filter(is_flush).count() > spread.len().max(2) && 3 * in_mid_sentence > spread.len()
}

/// Wide spaces in justified text line up only by chance.
fn are_lined_up(lines: &[Row]) -> bool {
    let (mut aligned, mut all) = (0, 0);
    for (at, line) in lines.iter().enumerate() {
        let near = lines[at.saturating_sub(NEIGHBOURS)..at].iter().chain(lines[at + 1..].iter().take(NEIGHBOURS));
        for [before, phrase] in line.phrases.array_windows() {
            // Their last words always end together.
            let ends_line = phrase.right == line.right() && phrase.text.contains(char::is_alphabetic);
            let is_weak = ends_line || (lines.len() < 4 && phrase.text.matches(' ').count() > 1);
            let shares_edge = |other: &Phrase| {
                let offsets = [phrase.left - other.left, (phrase.left + phrase.right) - (other.left + other.right)];
                if is_weak { offsets.iter().any(|it| it.abs() < 0.3) } else { phrase.lines_up_with(other) }
            };
            aligned += usize::from(
                line.is_ruled()
                    || phrase.left - before.right > WIDE_GAP * line.size
                    || near.clone().flat_map(|it| &it.phrases).any(shares_edge),
            );
            all += 1;
        }
    }
    2 * aligned > all
}

/// From left to right. The fullest lines come first, so that a heading over two columns does not make them one.
fn columns(lines: &[Row]) -> Vec<Range<f64>> {
    let mut fullest: Vec<&Row> = lines.iter().collect();
    fullest.sort_by_key(|line| std::cmp::Reverse((line.is_ruled() && line.phrases.len() > 2, line.phrases.len())));
    let mut columns = Vec::<Range<f64>>::new();
    for phrase in fullest.iter().flat_map(|line| &line.phrases) {
        let found = touched(&columns, phrase);
        match &mut columns[found.clone()] {
            [] => columns.insert(found.start, phrase.left..phrase.right),
            [column] => *column = column.start.min(phrase.left)..column.end.max(phrase.right),
            _ => {}
        }
    }
    let figures = lines.iter().take(TALLEST_HEAD + 1).position(|line| line.phrases[1..].iter().any(is_a_figure));
    let head = figures.unwrap_or(1).max(1);
    for at in (1..columns.len()).rev() {
        let phrases_in = |line: &Row, at: usize| line.phrases.iter().any(|it| touched(&columns, it) == (at..at + 1));
        let count = |test: &dyn Fn(&Row) -> bool| lines.iter().filter(|line| test(line)).count();
        let parted = count(&|line| phrases_in(line, at - 1) && phrases_in(line, at));
        let crossing =
            count(&|line| line.phrases.iter().any(|it| it.left < columns[at - 1].end && it.right > columns[at].start));
        // A heading that is set left, over figures that are set right, is no column of its own.
        let wall =
            |at: usize| lines.iter().flat_map(|it| &it.phrases).find(|it| touched(&columns, it) == (at..at + 1))?.wall;
        let is_only_a_heading = parted == 0
            && !lines[head..].iter().any(|line| phrases_in(line, at - 1))
            && wall(at).is_none_or(|wall| wall < columns[at - 1].end);
        let is_walled = count(&|line| {
            line.phrases.array_windows().any(|[a, b]| b.is_ruled_off(a) && touched(&columns, b).start == at)
        }) > 0;
        if (crossing > parted && !is_walled) || is_only_a_heading {
            columns[at - 1].end = columns.remove(at).end;
        }
    }
    columns
}

fn touched(columns: &[Range<f64>], phrase: &Phrase) -> Range<usize> {
    let first = columns.partition_point(|it| it.end < phrase.left);
    first..columns.partition_point(|it| it.start <= phrase.right).max(first)
}

/// The lines that make up each row. A cell of several lines is drawn to its end before the next cell is begun.
fn whole_rows<'a, 'b>(lines: &'a [Row<'b>], columns: &[Range<f64>], rules: &[Rule]) -> Vec<&'a [Row<'b>]> {
    let mut drawn = 0;
    let mut begins_row = |[above, line]: &[Row; 2]| {
        drawn = drawn.max(above.order().end);
        let (last, gap) = (&above.phrases[above.phrases.len() - 1], (line.y - above.y) / line.size);
        let is_wrapped = last.text.contains(' ') && line.phrases.len() == 1 && !has_figure(line) && gap < 1.5;
        let ends_last_cell =
            is_wrapped && line.left() > columns[0].end && line.left() < last.right && last.left < line.right();
        line.order().start > drawn && gap > 0.8 && !ends_last_cell
    };
    let is_ruled_off = |[above, line]: &[Row; 2]| {
        let x = line.left().midpoint(line.phrases[0].right);
        rules.iter().any(|it| above.y < it.area.y0 && it.area.y1 < line.y && it.area.x0 < x && x < it.area.x1)
    };
    let edges: Vec<_> = lines.array_windows().map(|pair| (pair, begins_row(pair), is_ruled_off(pair))).collect();
    let is_between_rows = |pair: &[Row; 2]| pair.iter().all(|line| line.phrases.len() > 1);
    let is_all_ruled = edges.iter().filter(|(.., is_ruled)| *is_ruled).count() > 1
        && edges.iter().all(|(pair, begins, is_ruled)| *is_ruled || !begins || !is_between_rows(pair));
    let mut edges = edges.into_iter();
    let rows =
        lines.chunk_by(|_, _| edges.next().is_some_and(|(_, begins, is_ruled)| !is_ruled && (is_all_ruled || !begins)));
    rows.flat_map(|row| row.chunks(if is_several(row) { 1 } else { row.len() })).collect()
}

/// A table that is drawn column by column would pass for one row, and so would several under a label for them all.
fn is_several(lines: &[Row]) -> bool {
    let has_only_words =
        |line: &&Row| line.phrases.len() > 1 && line.phrases.iter().all(|it| it.text.matches(' ').count() < 2);
    lines.len() > TALLEST_ROW
        || lines.iter().filter(has_only_words).count() > 2
        || lines.iter().filter(|line| has_figure(line)).count() > 1
}

fn has_figure(line: &Row) -> bool {
    line.phrases.iter().any(is_a_figure)
}

pub fn is_a_figure(phrase: &Phrase) -> bool {
    phrase.text.contains(char::is_numeric) && !phrase.text.contains(char::is_alphabetic)
}
