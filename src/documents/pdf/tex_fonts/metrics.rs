//! The measures of TeX's usual fonts. `measure.py` writes their table, and describes it.

use std::sync::LazyLock;

use hayro::kurbo::Rect;

/// In thousandths of the type's size. The table and pdfTeX both round a width.
const WIDTH_ERROR: f64 = 1.25;
/// The ink differs between sizes, and with the resolution.
const INK_ERROR: f64 = 90.0;
const INK_UNIT: f64 = 50.0;
/// As a share of the ink.
const SHAPE_ERROR: f64 = 0.3;
const SHAPE_UNIT: f64 = 0.02;
/// The most that the table can say of one ninth.
const FULLEST: f64 = 0.5;

pub static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let mut families = Vec::<Family>::new();
    for line in include_str!("metrics.txt").lines() {
        let mut words = line.split(' ');
        match (words.next(), families.last_mut()) {
            (Some(""), Some(family)) => family.sizes.push(words.flat_map(str::parse).collect()),
            _ => families.push(Family {
                encoding: words.next().unwrap_or_default(),
                glyphs: words.map(Entry::read).collect(),
                sizes: Vec::new(),
            }),
        }
    }
    families
});

pub struct Family {
    pub encoding: &'static str,
    /// By code.
    glyphs: Vec<Option<Entry>>,
    /// The widths in each.
    sizes: Vec<Vec<f64>>,
}

struct Entry {
    /// Its place among the widths.
    width: usize,
    bottom: f64,
    top: f64,
    shape: &'static str,
}

impl Entry {
    fn read(entry: &'static str) -> Option<Self> {
        let mut fields = entry.split(',');
        let width = fields.next()?.parse().ok()?;
        let mut edge = || fields.next()?.parse().ok().map(|it: f64| it * INK_UNIT);
        Some(Self { width, bottom: edge()?, top: edge()?, shape: fields.next()? })
    }
}

/// What a glyph draws.
#[derive(Clone, Copy)]
pub struct Bitmap {
    /// On a square of 1,000 units.
    pub area: Rect,
    /// The share of its ink in each ninth of that, row by row.
    pub shape: [f64; 9],
}

/// How well a glyph, or a run of them, fits a family.
#[derive(Clone, Copy)]
pub struct Fit {
    /// A bit for each size that has its width.
    sizes: u16,
    /// In shape.
    pub distance: f64,
}

impl Fit {
    pub const ANY: Self = Self { sizes: u16::MAX, distance: 0.0 };

    pub fn and(self, other: Self) -> Option<Self> {
        Some(Self { sizes: self.sizes & other.sizes, distance: self.distance + other.distance })
            .filter(|it| it.sizes != 0)
    }
}

impl Family {
    pub fn fit(&self, code: u8, width: f64, bitmap: &Bitmap) -> Option<Fit> {
        let entry = self.glyphs.get(usize::from(code))?.as_ref()?;
        let has_width = |widths: &[f64]| widths.get(entry.width).is_some_and(|it| (it - width).abs() < WIDTH_ERROR);
        let sizes = self.sizes.iter().fold(0, |bits, widths| bits << 1 | u16::from(has_width(widths)));
        let shares = entry.shape.bytes().map(|letter| f64::from(letter - b'a') * SHAPE_UNIT);
        let distance = shares.zip(bitmap.shape).map(|(known, drawn)| (known - drawn.min(FULLEST)).abs()).sum();
        let edge_error = (entry.bottom - bitmap.area.y0).abs().max((entry.top - bitmap.area.y1).abs());
        (edge_error < INK_ERROR && distance < SHAPE_ERROR).then_some(Fit { sizes, distance })
    }
}
