//! The phrases that stand on one line.

use super::phrases::Phrase;

pub const SAME_LINE: f64 = 0.45;
/// A line that is wider may be one of running text.
pub const PROSE_WIDTH: f64 = 13.0;

pub struct Row<'a> {
    /// From left to right.
    pub phrases: Vec<Phrase<'a>>,
    pub y: f64,
    pub size: f64,
}

impl<'a> Row<'a> {
    pub fn of(phrase: Phrase<'a>) -> Self {
        Self { y: phrase.y, size: phrase.size, phrases: vec![phrase] }
    }

    pub fn apart(mut self) -> Self {
        self.phrases.iter_mut().for_each(|phrase| phrase.is_apart = true);
        self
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
        let orders = || self.phrases.iter().filter(|it| !it.is_apart).map(|it| it.order);
        orders().min().unwrap_or(0)..orders().max().unwrap_or(0)
    }

    /// In its own size, and as if no cell were wrapped.
    pub fn distance_from(&self, above: &Self) -> f64 {
        let folded = |row: &Self| {
            row.phrases.iter().filter_map(|it| it.letters.first()).fold(0.0, |most, it| it.folded.max(most))
        };
        let distance = self.y - above.y;
        (distance - folded(self) - folded(above)).max(distance.min(self.size)) / self.size
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        let (small, large) = (self.size.min(other.size), self.size.max(other.size));
        large < 2.5 * small && (self.y - other.y).abs() < SAME_LINE * large
    }

    pub fn take(&mut self, other: Self) {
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

pub fn shares_wall(phrase: &Phrase, rows: &[Row]) -> bool {
    let mut walls = rows.iter().flat_map(|row| &row.phrases).filter_map(|it| it.wall);
    phrase.wall.is_some_and(|wall| walls.any(|other| (other - wall).abs() < 1.0))
}
