//! Tables of figures that the text reader spoils: it may tear an exponent from its cell, or run the rows into one
//! line, where a blank cell cannot be seen. Such a table is set out again from the places of its pieces.

use std::ops::Range;

use pdf_inspector::TextItem;

/// These three are in sizes of the type.
const CELL_GAP: f32 = 0.9;
const WORD_GAP: f32 = 0.15;
const ROW_GAP: f32 = 2.2;
/// A longer run is prose, perhaps in the page's other column.
const MAX_CELL_CHARS: usize = 40;
const LEAST_ROWS: usize = 3;
const MAX_CELLS: usize = 2000;

struct Row {
    y: f32,
    size: f32,
    cells: Vec<Cell>,
    /// One of these is a cell if a column begins where it does.
    long_runs: Vec<Cell>,
}

struct Cell {
    span: Range<f32>,
    text: String,
}

pub fn restore(text: &mut String, items: &[TextItem]) {
    let rows = rows(items);
    let goes_on = |a: &Row, b: &Row| a.cells.len() > 1 && b.cells.len() > 1 && a.y - b.y < ROW_GAP * a.size;
    let tables: Vec<_> = rows.chunk_by(goes_on).filter(|rows| rows.len() >= LEAST_ROWS).filter_map(grid).collect();
    if tables.is_empty() {
        return;
    }
    let ruled: String = text.lines().filter(|line| line.starts_with('|')).collect();
    let (said, ruled) = (letters(text), letters(&ruled));
    let is_spoilt = |row: &Vec<&str>| !if row.contains(&"") { &ruled } else { &said }.contains(&letters(&row.concat()));
    for table in tables.iter().filter(|table| table[1..].iter().any(is_spoilt)) {
        text.push_str("\n\n[Rows of a table on this page, set out again:]");
        table.iter().for_each(|row| text.push_str(&format!("\n|{}|", row.join("|"))));
    }
}

fn letters(text: &str) -> String {
    let untagged = ["<sup>", "</sup>", "<sub>", "</sub>"].iter().fold(text.to_owned(), |it, tag| it.replace(tag, ""));
    untagged.replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

/// From the top down, without lines of prose.
fn rows(items: &[TextItem]) -> Vec<Row> {
    let mut items: Vec<_> = items.iter().filter(|item| super::is_text(item) && item.rotation == 0.0).collect();
    items.sort_by(|a, b| b.line_y().total_cmp(&a.line_y()));
    let lines = items.chunk_by_mut(|a, b| a.line_y() - b.line_y() < 0.45 * a.font_size.max(b.font_size));
    let rows = lines.filter_map(|line| {
        let (y, size) = line.iter().map(|it| (it.line_y(), it.font_size)).max_by(|a, b| a.1.total_cmp(&b.1))?;
        line.sort_by(|a, b| a.x.total_cmp(&b.x));
        let runs = line.chunk_by(|a, b| b.x - (a.x + a.width) < CELL_GAP * size);
        let (cells, long_runs) =
            runs.map(|run| cell(run, y, size)).partition(|it| it.text.chars().count() <= MAX_CELL_CHARS);
        Some(Row { y, size, cells, long_runs })
    });
    rows.filter(|row| !row.cells.is_empty()).collect()
}

fn cell(run: &[&TextItem], y: f32, size: f32) -> Cell {
    let mark = |item: &TextItem| match (item.y - y) / size {
        rise if item.font_size > 0.9 * size || rise.abs() < 0.1 => None,
        rise => Some(if rise > 0.0 { '^' } else { '_' }),
    };
    let (mut text, mut end) = (String::new(), run[0].x);
    for level in run.chunk_by(|a, b| mark(a) == mark(b)) {
        let mut words = String::new();
        for item in level {
            words.extend([if item.x - end > WORD_GAP * size { " " } else { "" }, item.text.trim()]);
            end = item.x + item.width;
        }
        text += &mark(level[0]).map_or(words.clone(), |sign| crate::documents::html::raised(sign, words.trim()));
    }
    Cell { span: run[0].x..end, text }
}

/// `None` unless the cells stand in columns and are mostly figures.
fn grid(rows: &[Row]) -> Option<Vec<Vec<&str>>> {
    let cells: Vec<&Cell> = rows.iter().flat_map(|row| &row.cells).collect();
    let mut columns: Vec<_> = cells.iter().map(|cell| cell.span.clone()).collect();
    columns.sort_by(|a, b| a.start.total_cmp(&b.start));
    columns.dedup_by(|next, column| {
        let overlaps = next.start < column.end;
        column.end = if overlaps { column.end.max(next.end) } else { column.end };
        overlaps
    });
    let is_a_figure = |text: &str| text.contains(char::is_numeric) && text.matches(char::is_alphabetic).count() < 3;
    let (figures, room) = (cells.iter().filter(|cell| is_a_figure(&cell.text)).count(), columns.len() * rows.len());
    // The reader mixes up the digits of an index that stands under an exponent.
    let is_a_formula = |text: &str| {
        text.starts_with(['^', '_']) || text.ends_with(['=', '(']) || (text.contains('^') && text.contains('_'))
    };
    let is_an_equation = cells.iter().any(|cell| is_a_formula(&cell.text));
    if is_an_equation || room > MAX_CELLS || 3 * figures < cells.len() || 3 * cells.len() < 2 * room {
        return None;
    }
    rows.iter().map(|row| in_columns(row, &columns)).collect()
}

fn in_columns<'a>(row: &'a Row, columns: &[Range<f32>]) -> Option<Vec<&'a str>> {
    let mut texts = vec![""; columns.len()];
    let is_a_cell = |run: &&Cell| columns.iter().any(|column| (column.start - run.span.start).abs() < row.size);
    for cell in row.cells.iter().chain(row.long_runs.iter().filter(is_a_cell)) {
        let at = columns.iter().rposition(|column| column.start < cell.span.start + CELL_GAP * row.size)?;
        if !std::mem::replace(&mut texts[at], &cell.text).is_empty() {
            return None;
        }
    }
    Some(texts)
}
