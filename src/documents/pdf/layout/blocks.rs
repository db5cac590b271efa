//! Rows in blocks that are read from top to bottom. Where the drawing goes back up the page, it
//! begins either another column of text, or more cells for rows that are there already.

use super::{
    Remark,
    phrases::Phrase,
    prose::HEADING_SIZE,
    row::{PROSE_WIDTH, Row, SAME_LINE},
};
use crate::text::pattern;

/// Text that lies farther below what came before is a block of its own, such as a footer.
const BLOCK_GAP: f64 = 6.0;
const TALLEST_CELL: f64 = 15.0;
/// In rows, on either side.
const NEIGHBOURS: usize = 8;
/// In blocks. A plot may have any number of labels, and each is compared with these many.
const LOOK_BACK: usize = 64;

type Block<'a> = Vec<Row<'a>>;

pub fn arrange(phrases: Vec<Phrase<'_>>, remarks: Vec<Remark>) -> Vec<Block<'_>> {
    let (mut blocks, mut latest, mut end) = (Vec::<Block>::new(), 0, None::<(f64, f64)>);
    for mut strip in strips(phrases) {
        let is_a_list = strip.len() > 1 && strip[0].phrases[0].text.starts_with(['•', '▪', '◦', '‣']);
        let goes_on = end
            .is_some_and(|end| is_next_cell(&blocks[latest], end, &strip) || is_next_row(&blocks[latest], end, &strip));
        let recent = blocks.len().saturating_sub(LOOK_BACK);
        let host =
            goes_on.then_some(latest).or_else(|| (recent..blocks.len()).rfind(|at| fills_in(&blocks[*at], &strip)));
        end = strip.last().and_then(|row| Some((row.phrases.last()?.left, row.y)));
        if let Some(at) = host.filter(|_| !is_a_list) {
            strip.into_iter().for_each(|row| insert(&mut blocks[at], if goes_on { row } else { row.apart() }));
            latest = at;
            continue;
        }
        // A browser draws what floats before the text that it stands beside.
        let floats: Vec<_> = blocks.extract_if(recent.., |block| fills_in(&strip, block)).collect();
        floats.into_iter().flatten().for_each(|row| insert(&mut strip, row.apart()));
        latest = (recent..blocks.len()).find(|at| stands_over(&strip, &blocks[*at])).unwrap_or(blocks.len());
        blocks.insert(latest, strip);
    }
    blocks.dedup_by(|lower, upper| {
        let is_one = is_just_under(lower, upper) && overlap(&upper[upper.len() - 1..], &lower[..1]);
        upper.extend(lower.extract_if(.., |_| is_one));
        is_one
    });
    remarks.into_iter().for_each(|remark| place(&mut blocks, remark));
    blocks
}

/// Lines that were set side by side as cells, and made no table, are two columns of text.
pub fn untangle(rows: &mut [Row]) {
    // The parts of a formula or a plot are better read by their places.
    let is_in_words = |row: &Row| row.phrases.iter().any(|it| !it.is_apart && pattern!(r"\p{L}{2}").is_match(&it.text));
    for at in 1..rows.len() {
        let (row, above) = (&rows[at], &rows[at.saturating_sub(LOOK_BACK)..at]);
        let is_of_next_column = |it: &&Row| {
            it.left() > row.right() && it.order().start > row.order().end && it.size == row.size && is_in_words(it)
        };
        let passed = above.iter().rev().take_while(is_of_next_column).count();
        if is_in_words(row) {
            rows[at - passed..=at].rotate_right(1);
        }
    }
}

/// Rows, cut wherever the drawing does not simply go on downwards.
fn strips(phrases: Vec<Phrase<'_>>) -> Vec<Block<'_>> {
    let mut strips = Vec::<Block>::new();
    for row in phrases.into_iter().map(Row::of) {
        match strips.last_mut().and_then(|strip| Some((strip.len().checked_sub(1)?, strip))) {
            Some((last, strip)) if strip[last].is_level_with(&row) => strip[last].take(row),
            Some((last, strip)) if (0.0..BLOCK_GAP * row.size).contains(&(row.y - strip[last].y)) => strip.push(row),
            _ => strips.push(vec![row]),
        }
    }
    strips
}

/// Whether the drawing came from `x` and `y`, in a cell of several lines, to the top of the cell beside it.
fn is_next_cell(block: &Block, (x, y): (f64, f64), strip: &Block) -> bool {
    let first = &strip[0];
    let passed = &block[block.partition_point(|row| row.y < first.y - first.size)..];
    let passed = &passed[..passed.partition_point(|row| row.y < y + 0.5 * first.size)];
    let is_walled = first.phrases[0].wall.is_some_and(|wall| wall > x);
    let is_near = (0.0..TALLEST_CELL * first.size * if is_walled { 3.0 } else { 1.0 }).contains(&(y - first.y));
    let is_beside_text = passed.len() > 2 && passed.iter().filter(|row| row.is_running_text()).count() > 1;
    // A cell begins level with a line of the one before it, or halfway between two. A plot's label falls anywhere.
    let lines = passed.iter().map(|row| row.y).chain(passed.array_windows().map(|[a, b]| a.y.midpoint(b.y)));
    let is_in_step = lines.into_iter().any(|y| (y - first.y).abs() < 0.06 * first.size);
    let is_a_label = !is_in_step && block.iter().rev().take(6).filter(|row| row.is_running_text()).count() > 1;
    let is_under_a_heading = !is_walled && strip.len() > 2 && first.size > HEADING_SIZE * strip[1].size;
    let is_a_column = (is_beside_text && (first.is_running_text() || is_under_a_heading))
        || (!is_walled && (is_a_label || (is_narrow_text(passed) && is_narrow_text(strip))));
    is_near && first.left() > x && !is_a_column && passed.iter().all(|row| row.right() < first.left() + first.size)
}

/// A tall cell leaves a gap under the short one beside it, where the drawing ended.
fn is_next_row(block: &Block, (_, y): (f64, f64), strip: &Block) -> bool {
    y < block[block.len() - 1].y && is_just_under(strip, block)
}

fn is_just_under(lower: &Block, upper: &Block) -> bool {
    (0.0..3.0).contains(&lower[0].distance_from(&upper[upper.len() - 1]))
}

/// Most lines of a newspaper's column begin in mid-sentence, as those of a table's column do not.
fn is_narrow_text(rows: &[Row]) -> bool {
    let beginning = |test: fn(char) -> bool| rows.iter().filter(|row| row.phrases[0].text.starts_with(test)).count();
    let has_sentences = rows.len() > 15
        || 2 * rows.iter().filter(|row| row.phrases.len() > 1 || row.phrases[0].text.contains(' ')).count()
            > rows.len();
    rows.len() > 4 && has_sentences && beginning(char::is_lowercase) > beginning(char::is_uppercase).max(rows.len() / 3)
}

/// Whether the strip is a column of short entries beside rows of the block, as the values of a form are.
fn fills_in(block: &Block, strip: &Block) -> bool {
    let are_figures = 3 * strip.iter().filter(|row| !row.phrases[0].text.contains(char::is_alphabetic)).count()
        > 2 * strip.len().max(3);
    let has_place = |row: &&Row| {
        let at = block.partition_point(|it| it.y < row.y - SAME_LINE * row.size);
        let near = &block[at.saturating_sub(NEIGHBOURS)..block.len().min(at + NEIGHBOURS)];
        let Some(host) = block.get(at).filter(|host| host.is_level_with(row)) else { return false };
        let is_free = row.phrases.iter().all(|new| host.phrases.iter().all(|old| !old.overlaps(new)));
        // Beside a column of text lies another, whose labels are level with its lines by chance.
        let text = near.iter().filter(|it| it.right() - it.left() > PROSE_WIDTH * it.size);
        let is_outside = !text.clone().any(|it| it.left() < row.right() && row.left() < it.right());
        let is_text = text.filter(|it| it.is_running_text()).count() > 1 || is_narrow_text(near);
        let is_exact = (host.y - row.y).abs() < 0.05 * row.size;
        let is_doubtful = is_outside && (is_text || strip.len() == 1);
        is_free && (!is_doubtful || (is_exact && (are_figures || !is_text)))
    };
    let is_brief =
        || strip.iter().filter(|row| row.is_running_text()).count() * 4 <= strip.len() && !is_narrow_text(strip);
    let is_in_reach =
        strip[0].y < block[block.len() - 1].y + strip[0].size && block[0].y < strip[strip.len() - 1].y + strip[0].size;
    is_in_reach && is_brief() && 5 * strip.iter().filter(has_place).count() >= 4 * strip.len()
}

fn insert<'a>(block: &mut Block<'a>, row: Row<'a>) {
    let at = block.partition_point(|it| it.y < row.y && !it.is_level_with(&row));
    match block.get_mut(at).filter(|it| it.is_level_with(&row)) {
        Some(host) => host.take(row),
        None => block.insert(at, row),
    }
}

fn span(rows: &[Row]) -> (f64, f64) {
    rows.iter().fold((f64::MAX, f64::MIN), |(left, right), row| (left.min(row.left()), right.max(row.right())))
}

fn overlap(some: &[Row], others: &[Row]) -> bool {
    let ((a, b), (c, d)) = (span(some), span(others));
    a < d && c < b
}

/// A footer is often drawn first, and a header last.
fn stands_over(upper: &Block, lower: &Block) -> bool {
    (lower.len() <= 3 || upper.len() == 1) && upper[upper.len() - 1].y < lower[0].y && overlap(upper, lower)
}

/// In the row that it is nearest to, or else after all the rest.
fn place(blocks: &mut Vec<Block>, Remark { text, area }: Remark) {
    let (left, right, size) = (area.x0, area.x1, 10.0);
    let phrase = |y| Phrase { text, left, right, y, size, is_apart: true, ..Phrase::default() };
    let beside = blocks.iter_mut().flatten().filter(|row| area.y0 < row.y && row.y - 0.5 * row.size < area.y1);
    let distance = |row: &Row| {
        (row.left() - right).max(left - row.right()).max(0.0) + 20.0 * (row.y - 0.3 * row.size - area.center().y).abs()
    };
    match beside.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
        Some(row) => row.take(Row { size: row.size, ..Row::of(phrase(row.y)) }),
        None => match blocks
            .iter_mut()
            .find(|it| it[0].y < area.y1 && area.y0 < it[it.len() - 1].y + 2.0 * size && left < span(it).1)
        {
            Some(block) => insert(block, Row::of(phrase(area.center().y))),
            None => blocks.push(vec![Row::of(phrase(area.y1))]),
        },
    }
}
