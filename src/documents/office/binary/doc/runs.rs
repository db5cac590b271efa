//! How each run of characters is formatted.

use std::ops::Range;

use crate::documents::office::{
    Mended,
    binary::{is_symbol_font, number, units},
    look::{Look, Setting},
};

/// An optional hyphen, which the converter drops.
const NOTHING: u16 = 0x1F;
/// A picture, a tab, the end of a line or a paragraph, and a hyphen. Other control characters shape tables and fields.
const DELETABLE: [u16; 5] = [0x01, 0x09, 0x0B, 0x0D, 0x1E];
/// sprmCFBold, which sprmCFItalic and sprmCFStrike follow.
pub const BOLD: usize = 0x0835;
/// The kinds of style.
const PARAGRAPH: usize = 1;
const CHARACTER: usize = 2;
const TABLE: usize = 3;
/// Styles may rest on one another in a ring.
const MAX_BASES: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Run {
    setting: Setting,
    /// A bit each for bold, italic and struck.
    pub emphasis: usize,
    /// The character that is shown, where the text has a bracket.
    symbol: Option<char>,
    /// By a tracked change.
    is_deleted: bool,
}

impl Run {
    pub fn rewrite(self, text: &mut [u16], paragraph: Setting, mended: &mut Mended) {
        for unit in text.iter_mut().filter(|unit| **unit >= 0x20 || (self.is_deleted && DELETABLE.contains(unit))) {
            *unit = if self.is_deleted { NOTHING } else { self.symbol.map_or(*unit, |symbol| symbol as u16) };
        }
        let mut look = paragraph.then(self.setting).look_of(text.len());
        look.is_symbol &= self.symbol.is_none();
        mended.stand_ins.exchange(text, look);
    }
}

/// The bytes of each run, in order.
pub fn read(table: &[u8], main: &[u8], formatting: &Formatting) -> Option<Vec<(Range<usize>, Run)>> {
    in_pages(table, main, 1, |entry| Some(formatting.apply(entry.get(1..)?.get(..entry[0].into())?, Run::default())))
}

/// The bytes of each paragraph, in order, with the number of its style.
pub fn paragraphs(table: &[u8], main: &[u8]) -> Option<Vec<(Range<usize>, usize)>> {
    in_pages(table, main, 13, |entry| number::<2>(entry, if *entry.first()? == 0 { 2 } else { 1 }))
}

/// Reads the `ChpxFkp` or `PapxFkp` pages that this table lists. They point at their entries every `step` bytes.
fn in_pages<T: Default>(
    table: &[u8],
    main: &[u8],
    step: usize,
    read: impl Fn(&[u8]) -> Option<T>,
) -> Option<Vec<(Range<usize>, T)>> {
    let (pages, mut entries) = (table.len() / 8, Vec::new());
    for index in 0..pages {
        let page = main.get(512 * (number::<4>(table, 4 * (pages + 1 + index))? & 0x3F_FFFF)..)?.get(..512)?;
        let count = usize::from(page[511]);
        for entry in 0..count {
            let at = 2 * number::<1>(page, 4 * (count + 1) + step * entry)?;
            let bytes = number::<4>(page, 4 * entry)?..number::<4>(page, 4 * entry + 4)?;
            entries.push((bytes, if at == 0 { T::default() } else { read(&page[at..])? }));
        }
    }
    Some(entries)
}

/// Whether each font of an `SttbfFfn` is Symbol.
fn symbol_fonts(table: &[u8]) -> Option<Vec<bool>> {
    let mut rest = table.get(4..)?;
    let font = |_| {
        let length = usize::from(*rest.split_off_first()?);
        Some(is_symbol_font(&units(rest.split_off(..length)?.get(39..)?, true)))
    };
    (0..number::<2>(table, 0)?).map(font).collect()
}

/// A style as it is stored.
#[derive(Default)]
struct Style<'a> {
    kind: usize,
    base: usize,
    /// Those of its characters.
    properties: &'a [u8],
}

impl<'a> Style<'a> {
    fn new(style: &'a [u8], name_at: usize) -> Option<Self> {
        let (kind, base) = number::<2>(style, 2).map(|both| (both & 0xF, both >> 4))?;
        let mut at = name_at + 4 + 2 * number::<2>(style, name_at)?;
        // A table's properties come first, and then a paragraph's.
        for _ in 0..[CHARACTER, PARAGRAPH, TABLE].iter().position(|it| *it == kind)? {
            at += 2 + number::<2>(style, at)?.next_multiple_of(2);
        }
        Some(Self { kind, base, properties: style.get(at + 2..)?.get(..number::<2>(style, at)?)? })
    }
}

#[derive(Default)]
pub struct Formatting {
    symbol_fonts: Vec<bool>,
    styles: Vec<Run>,
    /// What holds throughout, unless a style says otherwise.
    ground: Setting,
    pub has_look_in_a_table_style: bool,
}

impl Formatting {
    pub fn new(fonts: &[u8], styles: &[u8]) -> Option<Self> {
        let mut formatting = Self { symbol_fonts: symbol_fonts(fonts)?, ..Self::default() };
        formatting.take_in_styles(styles).map(|()| formatting)
    }

    fn take_in_styles(&mut self, sheet: &[u8]) -> Option<()> {
        let (name_at, mut at, mut styles) = (number::<2>(sheet, 4)?, 2 + number::<2>(sheet, 0)?, Vec::new());
        self.ground.is_symbol = self.symbol_fonts.get(number::<2>(sheet, 14)?).copied();
        for _ in 0..number::<2>(sheet, 2)? {
            let style = sheet.get(at + 2..)?.get(..number::<2>(sheet, at)?)?;
            styles.push(Style::new(style, name_at).unwrap_or_default());
            at += 2 + style.len().next_multiple_of(2);
        }
        for style in &styles {
            let bases =
                std::iter::successors(Some(style), |it| styles.get(it.base).filter(|base| base.kind == it.kind));
            let line: Vec<_> = bases.take(MAX_BASES).collect();
            let run = line.iter().rfold(Run::default(), |run, style| self.apply(style.properties, run));
            self.has_look_in_a_table_style |= style.kind == TABLE && run.setting.has_a_look();
            self.styles.push(run);
        }
        Some(())
    }

    /// A paragraph that is lifted as a whole has no exponent.
    pub fn of_paragraph(&self, style: usize) -> Setting {
        Setting { lift: None, ..self.ground.then(self.styles.get(style).map_or_default(|run| run.setting)) }
    }

    pub fn apply(&self, mut properties: &[u8], mut run: Run) -> Run {
        while let Some((sprm, operand)) = next_property(&mut properties) {
            let is_symbol = self.symbol_fonts.get(operand & 0xFFFF) == Some(&true);
            match sprm {
                // sprmCFRMarkDel, emphasis, sprmCIss, sprmCHpsPos, sprmCIstd, sprmCRgFtc0 and sprmCSymbol.
                0x0800 => run.is_deleted = operand & 1 == 1,
                BOLD..=0x0837 => run.emphasis |= (operand & 1) << (sprm - BOLD),
                0x2A48 => run.setting.mark = Some(Look::mark_numbered(operand)),
                0x4845 => run.setting.lift = Some(operand as i16),
                0x4A30 => run = Run { is_deleted: run.is_deleted, ..self.styles.get(operand).copied().unwrap_or(run) },
                0x4A4F => run.setting.is_symbol = Some(is_symbol),
                0x6A09 => {
                    let shown =
                        char::from_u32(operand as u32 >> 16).map(|it| Look { is_symbol, ..Look::default() }.shows(it));
                    run.symbol = shown.filter(|_| is_symbol).or(Some(char::REPLACEMENT_CHARACTER));
                }
                _ => {}
            }
        }
        run
    }
}

/// A `Sprm`, and its operand as a number.
fn next_property(properties: &mut &[u8]) -> Option<(usize, usize)> {
    let sprm = number::<2>(properties.split_off(..2)?, 0)?;
    let length = [1, 1, 2, 4, 2, 2, 1 + number::<1>(properties, 0)?, 3][sprm >> 13];
    let operand = properties.split_off(..length)?;
    Some((sprm, number::<4>(operand, 0).or(number::<2>(operand, 0)).or(number::<1>(operand, 0))?))
}
