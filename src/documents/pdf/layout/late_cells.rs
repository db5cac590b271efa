//! A spreadsheet draws its wrapped cells after all the others. Each is put on one line, and into its row.

use super::{Letter, phrases::Phrase, prose, row::SAME_LINE};

/// From one line of a cell to the next.
const LINE_PITCHES: std::ops::Range<f64> = 0.8..1.6;
/// Lines that are farther apart than the closest ones by this much are in two cells.
const PADDING: f64 = 0.03;
/// How far down a cell its row stands.
const ALIGNMENTS: [f64; 3] = [0.0, 0.5, 1.0];
const IN_STEP: f64 = 0.15;
/// In lines from the top.
const LOWEST_HEAD: usize = 8;
/// A plot's labels turn back up the page any number of times.
const MOST_TURNS: usize = 8;

struct Cell<'a> {
    lines: &'a [Phrase<'a>],
    /// Of its row.
    y: f64,
    /// The letter that is to follow it.
    before: usize,
    has_early_neighbours: bool,
}

/// What was drawn of a row before its wrapped cells.
struct Anchor<'a> {
    phrases: &'a [Phrase<'a>],
    y: f64,
    /// The letter after its last.
    end: usize,
}

impl Anchor<'_> {
    /// `None` unless it has a blank for them.
    fn take<'a>(&self, lines: &'a [Phrase<'a>]) -> Option<Cell<'a>> {
        let is_free = lines.iter().all(|line| !self.phrases.iter().any(|other| line.overlaps(other)));
        let before = self.phrases.iter().find(|other| other.left > lines[0].left).map_or(self.end, |next| next.order);
        is_free.then_some(Cell { lines, y: self.y, before, has_early_neighbours: !self.phrases.is_empty() })
    }
}

impl Cell<'_> {
    /// It takes the place of the shortest line, which is the farthest from the cells beside it.
    fn as_letter(&self) -> Option<Letter> {
        let &Phrase { left, right, size, .. } =
            self.lines.iter().min_by(|a, b| (a.right - a.left).total_cmp(&(b.right - b.left)))?;
        let mut text = String::new();
        self.lines.iter().for_each(|line| prose::append(&mut text, &line.text));
        Some(Letter { text, left, right, y: self.y, size, folded: self.lines.last()?.y - self.lines[0].y })
    }
}

/// The letters in the order of the cells, if any was drawn late.
pub fn gathered(letters: &[Letter], phrases: &[Phrase]) -> Option<Vec<Letter>> {
    let mut rest = phrases;
    let mut turns = phrases.chunk_by(|a, b| a.y - b.y < 0.3 * b.size).take(MOST_TURNS);
    let cells = turns.find_map(|early| places(early, rest.split_off(..early.len()).map(|_| rest)?))?;
    // Even ranks lie between the letters.
    let mut ranked: Vec<_> = letters.iter().cloned().zip((1..).step_by(2)).map(Some).collect();
    for cell in cells {
        ranked[cell.lines[0].order..end(cell.lines.last()?)].fill(None);
        ranked.push(Some((cell.as_letter()?, 2 * cell.before)));
    }
    ranked.sort_by_key(|it| it.as_ref().map(|(_, rank)| *rank));
    Some(ranked.into_iter().flatten().map(|(letter, _)| letter).collect())
}

/// The late cells, if nearly all that is drawn beside the early rows fits into them.
fn places<'a>(early: &[Phrase], late: &'a [Phrase<'a>]) -> Option<Vec<Cell<'a>>> {
    let pitch = |a: &Phrase, b: &Phrase| {
        Some((b.y - a.y) / a.size).filter(|pitch| a.overlaps(b) && a.size == b.size && LINE_PITCHES.contains(pitch))
    };
    let least = late.array_windows().filter_map(|[a, b]| pitch(a, b)).reduce(f64::min)?;
    let is_beside = |run: &&[Phrase]| {
        run[0].y < early[early.len() - 1].y + run[0].size && early[0].y < run[run.len() - 1].y + run[0].size
    };
    let runs = late.chunk_by(|a, b| pitch(a, b).is_some_and(|pitch| pitch < least + PADDING));
    let runs: Vec<_> = runs.take_while(is_beside).collect();
    let lines = early.chunk_by(|a, b| (a.y - b.y).abs() < SAME_LINE * a.size);
    let mut rows: Vec<_> =
        lines.map(|phrases| Anchor { phrases, y: phrases[0].y, end: end(&phrases[phrases.len() - 1]) }).collect();
    let has_cells = rows.iter().filter(|row| row.phrases.len() > 1).count() > 2;
    let fits = |alignment: &f64| runs.iter().filter(|run| cells(run, &rows, *alignment).is_some()).count();
    let usual = ALIGNMENTS.into_iter().max_by_key(fits)?;
    add_late_rows(&mut rows, &runs, usual);

    let (mut found, mut misfits) = (Vec::new(), 0);
    let single = |cells: &Vec<Cell>| cells.iter().filter(|cell| cell.lines.len() == 1).count();
    for run in runs {
        let readings = [usual].into_iter().chain(ALIGNMENTS).filter_map(|alignment| cells(run, &rows, alignment));
        let best = readings.min_by_key(single).or_else(|| Some(vec![overflowing(run, &rows)?]));
        misfits += best.as_ref().map_or(1, single);
        found.extend(best.into_iter().flatten());
    }
    // A column of text beside a picture would fit rows of its own anywhere.
    let wrapped = found.iter().filter(|cell| cell.lines.len() > 1 && cell.has_early_neighbours).count();
    ((has_cells || wrapped > 1) && wrapped >= (3 * misfits).max(1)).then_some(found)
}

/// Those of which every cell is wrapped.
fn add_late_rows(rows: &mut Vec<Anchor>, runs: &[&[Phrase]], alignment: f64) {
    for run in runs.iter().filter(|run| run.len() > 1) {
        let (top, bottom, margin) = (run[0].y, run[run.len() - 1].y, SAME_LINE * run[0].size);
        let at = rows.partition_point(|row| row.y < top - margin);
        if at > 0 && rows.get(at).is_none_or(|next| next.y > bottom + margin) {
            rows.insert(at, Anchor { phrases: &[], y: top + alignment * (bottom - top), end: rows[at - 1].end });
        }
    }
}

/// Lines that follow each other may be the cells of several rows. Each of those has a blank for its cell.
fn cells<'a>(mut run: &'a [Phrase<'a>], rows: &[Anchor], alignment: f64) -> Option<Vec<Cell<'a>>> {
    let (size, mut cells) = (run[0].size, Vec::new());
    let mut rows = &rows[rows.partition_point(|row| row.y < run[0].y - SAME_LINE * size)..];
    while let Some(first) = run.first() {
        let row = rows.split_off_first()?;
        let room = run.partition_point(|line| rows.first().is_none_or(|next| line.y < next.y - SAME_LINE * size));
        let is_in_step = |last: &Phrase| (first.y + alignment * (last.y - first.y) - row.y).abs() < IN_STEP * size;
        let lines = run.split_off(..=run[..room].iter().rposition(is_in_step)?)?;
        cells.push(row.take(lines)?);
    }
    Some(cells)
}

/// In a row of fixed height, a cell's lines reach into other rows. Only its heading tells it from a column of text.
fn overflowing<'a>(run: &'a [Phrase<'a>], rows: &[Anchor]) -> Option<Cell<'a>> {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    let is_its_head = |row: &Anchor| row.phrases.len() > 2 && row.phrases.iter().any(|it| it.overlaps(first));
    rows.iter().take(LOWEST_HEAD).any(is_its_head).then_some(())?;
    ALIGNMENTS.into_iter().find_map(|alignment| {
        let (y, slack) = (first.y + alignment * (last.y - first.y), IN_STEP * first.size);
        rows.get(rows.partition_point(|row| row.y < y - slack)).filter(|row| row.y < y + slack)?.take(run)
    })
}

fn end(phrase: &Phrase) -> usize {
    phrase.order + phrase.letters.len()
}
