//! Phrases in rows, and rows in blocks that are read from top to bottom. Where the drawing goes back up the page, it
//! begins either another column of text, or more cells for rows that are there already.

use super::{Remark, phrases::Phrase};

const SAME_LINE: f64 = 0.45;
/// Text that lies farther below what came before is a block of its own, such as a footer.
const BLOCK_GAP: f64 = 6.0;
const TALLEST_CELL: f64 = 15.0;
/// A line that is wider may be one of running text.
pub const PROSE_WIDTH: f64 = 13.0;
/// In blocks. A plot may have any number of labels, and each is compared with these many.
const LOOK_BACK: usize = 64;

pub struct Row<'a> {
    /// From left to right.
    pub phrases: Vec<Phrase<'a>>,
    pub y: f64,
    pub size: f64,
}

type Block<'a> = Vec<Row<'a>>;

pub fn arrange(phrases: Vec<Phrase<'_>>, remarks: Vec<Remark>) -> Vec<Block<'_>> {
    let (mut blocks, mut latest, mut end) = (Vec::<Block>::new(), 0, None::<(f64, f64)>);
    for strip in strips(phrases) {
        let recent = blocks.len().saturating_sub(LOOK_BACK)..blocks.len();
        let is_a_list = strip.len() > 1 && strip[0].phrases[0].text.starts_with(['•', '▪', '◦', '‣']);
        let is_next_cell = end.is_some_and(|end| is_next_cell(&blocks[latest], end, &strip));
        // A tall cell leaves a gap under the short one beside it.
        let goes_on = blocks.get(latest).and_then(|block| block.last()).is_some_and(|last| {
            end.is_some_and(|(_, y)| y < last.y) && (0.0..3.0 * last.size).contains(&(strip[0].y - last.y))
        });
        let host = (is_next_cell || goes_on)
            .then_some(latest)
            .or_else(|| recent.clone().rfind(|at| fills_in(&blocks[*at], &strip)));
        end = strip.last().and_then(|row| Some((row.phrases.last()?.left, row.y)));
        if let Some(at) = host.filter(|_| !is_a_list) {
            strip.into_iter().for_each(|row| insert(&mut blocks[at], row));
            latest = at;
        } else {
            latest = recent.into_iter().find(|at| stands_over(&strip, &blocks[*at])).unwrap_or(blocks.len());
            blocks.insert(latest, strip);
        }
    }
    remarks.into_iter().for_each(|remark| place(&mut blocks, remark));
    blocks
}

impl<'a> Row<'a> {
    fn of(phrase: Phrase<'a>) -> Self {
        Self { y: phrase.y, size: phrase.size, phrases: vec![phrase] }
    }

    pub fn left(&self) -> f64 {
        self.phrases[0].left
    }

    pub fn right(&self) -> f64 {
        self.phrases[self.phrases.len() - 1].right
    }

    pub fn is_ruled(&self) -> bool {
        self.phrases.array_windows().any(|[a, b]| b.is_ruled_off(a))
    }

    /// When its first and its last phrase were drawn.
    pub fn order(&self) -> std::ops::Range<usize> {
        let orders = || self.phrases.iter().filter(|it| !it.letters.is_empty()).map(|it| it.order);
        orders().min().unwrap_or(0)..orders().max().unwrap_or(0)
    }

    fn is_level_with(&self, other: &Self) -> bool {
        (self.y - other.y).abs() < SAME_LINE * self.size.max(other.size).min(2.0 * self.size.min(other.size))
    }

    fn take(&mut self, other: Self) {
        if other.size > 1.1 * self.size {
            (self.y, self.size) = (other.y, other.size);
        }
        for phrase in other.phrases {
            self.phrases.insert(self.phrases.partition_point(|it| it.left <= phrase.left), phrase);
        }
    }

    pub fn is_running_text(&self) -> bool {
        self.right() - self.left() > PROSE_WIDTH * self.size
            && self.phrases.array_windows().all(|[a, b]| b.left - a.right < 1.5 * a.size)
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
    let passed = block.iter().filter(|row| row.y > first.y - first.size && row.y < y + first.size);
    let tallest = if first.phrases[0].wall.is_some_and(|wall| wall > x) { 3.0 * TALLEST_CELL } else { TALLEST_CELL };
    let is_near = (0.0..tallest * first.size).contains(&(y - first.y));
    let is_a_column = passed.clone().count() > 2
        && passed.clone().filter(|row| row.is_running_text()).count() > 1
        && first.is_running_text();
    is_near && first.left() > x && !is_a_column && passed.into_iter().all(|row| row.right() < first.left() + first.size)
}

/// Whether the strip is a column of short entries beside rows of the block, as the values of a form are.
fn fills_in(block: &Block, strip: &Block) -> bool {
    let is_in_paragraph = |at: usize| {
        let is_close = |other: &&Row| (other.y - block[at].y).abs() < 1.5 * other.size;
        block[at.saturating_sub(2)..block.len().min(at + 3)]
            .iter()
            .filter(|it| it.is_running_text())
            .filter(is_close)
            .count()
            > usize::from(block[at].is_running_text())
    };
    let has_place = |row: &&Row| {
        let at = block.partition_point(|it| it.y < row.y - SAME_LINE * row.size);
        block.get(at).is_some_and(|host| {
            let is_free = |new: &Phrase| host.phrases.iter().all(|old| !old.overlaps(new));
            host.is_level_with(row) && !is_in_paragraph(at) && row.phrases.iter().all(is_free)
        })
    };
    let is_brief = strip.iter().filter(|row| row.is_running_text()).count() * 4 <= strip.len();
    is_brief && 5 * strip.iter().filter(has_place).count() >= 4 * strip.len()
}

fn insert<'a>(block: &mut Block<'a>, row: Row<'a>) {
    let at = block.partition_point(|it| it.y < row.y && !it.is_level_with(&row));
    match block.get_mut(at).filter(|it| it.is_level_with(&row)) {
        Some(host) => host.take(row),
        None => block.insert(at, row),
    }
}

fn span(block: &Block) -> (f64, f64) {
    block.iter().fold((f64::MAX, f64::MIN), |(left, right), row| (left.min(row.left()), right.max(row.right())))
}

/// A footer is often drawn first, and a header last.
fn stands_over(upper: &Block, lower: &Block) -> bool {
    let overlap = |(a, b): (f64, f64), (c, d): (f64, f64)| a < d && c < b;
    (lower.len() <= 3 || upper.len() == 1) && upper[upper.len() - 1].y < lower[0].y && overlap(span(upper), span(lower))
}

/// In the row that it is nearest to, or else after all the rest.
fn place(blocks: &mut Vec<Block>, Remark { text, area }: Remark) {
    let (left, right, size) = (area.x0, area.x1, 10.0);
    let phrase = |y| Phrase { text, left, right, y, size, ..Phrase::default() };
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
