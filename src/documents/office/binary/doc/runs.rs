//! How each run of characters is formatted.

use std::ops::Range;

use crate::documents::office::{
    Mended,
    binary::{is_symbol_font, number, units},
    look::Look,
};

/// An optional hyphen, which the converter drops.
const NOTHING: u16 = 0x1F;
/// A picture, a tab, the end of a line or a paragraph, and a hyphen. Other control characters shape tables and fields.
const DELETABLE: [u16; 5] = [0x01, 0x09, 0x0B, 0x0D, 0x1E];
/// sprmCFBold, which sprmCFItalic and sprmCFStrike follow.
pub const BOLD: usize = 0x0835;

#[derive(Clone, Copy, Default)]
pub struct Run {
    look: Look,
    lift: i16,
    /// A bit each for bold, italic and struck.
    pub emphasis: usize,
    /// The character that is shown, where the text has a bracket.
    symbol: Option<char>,
    /// By a tracked change.
    is_deleted: bool,
}

impl Run {
    pub fn rewrite(mut self, text: &mut [u16], mended: &mut Mended) {
        for unit in text.iter_mut().filter(|unit| **unit >= 0x20 || (self.is_deleted && DELETABLE.contains(unit))) {
            *unit = if self.is_deleted { NOTHING } else { self.symbol.map_or(*unit, |symbol| symbol as u16) };
        }
        self.look.mark = self.look.mark.or(Look::mark_lifted(self.lift.into(), text.len()));
        self.look.is_symbol &= self.symbol.is_none();
        mended.stand_ins.exchange(text, self.look);
    }
}

/// The bytes of each run, in order, from the `ChpxFkp` pages that this table lists.
pub fn read(table: &[u8], main: &[u8], formatting: &Formatting) -> Option<Vec<(Range<usize>, Run)>> {
    let (pages, mut runs) = (table.len() / 8, Vec::new());
    for index in 0..pages {
        let page = main.get(512 * (number::<4>(table, 4 * (pages + 1 + index))? & 0x3F_FFFF)..)?.get(..512)?;
        let count = usize::from(page[511]);
        for run in 0..count {
            let at = 2 * number::<1>(page, 4 * (count + 1) + run)?;
            let properties = if at == 0 { &[] } else { page.get(at + 1..)?.get(..page[at].into())? };
            let bytes = number::<4>(page, 4 * run)?..number::<4>(page, 4 * run + 4)?;
            runs.push((bytes, formatting.apply(properties, Run::default())));
        }
    }
    Some(runs)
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

pub struct Formatting {
    symbol_fonts: Vec<bool>,
    styles: Vec<Run>,
}

impl Formatting {
    pub fn new(fonts: &[u8], styles: &[u8]) -> Option<Self> {
        let mut formatting = Self { symbol_fonts: symbol_fonts(fonts)?, styles: Vec::new() };
        formatting.take_in_styles(styles).map(|()| formatting)
    }

    fn take_in_styles(&mut self, sheet: &[u8]) -> Option<()> {
        let (name_at, mut at) = (number::<2>(sheet, 4)?, 2 + number::<2>(sheet, 0)?);
        for _ in 0..number::<2>(sheet, 2)? {
            let style = sheet.get(at + 2..)?.get(..number::<2>(sheet, at)?)?;
            self.styles.push(self.character_style(style, name_at).unwrap_or_default());
            at += 2 + style.len().next_multiple_of(2);
        }
        Some(())
    }

    fn character_style(&self, style: &[u8], name_at: usize) -> Option<Run> {
        let base = number::<2>(style, 2).filter(|kind| kind & 0xF == 2)? >> 4;
        let at = name_at + 4 + 2 * number::<2>(style, name_at)?;
        let properties = style.get(at + 2..)?.get(..number::<2>(style, at)?)?;
        Some(self.apply(properties, self.styles.get(base).copied().unwrap_or_default()))
    }

    pub fn apply(&self, mut properties: &[u8], mut run: Run) -> Run {
        while let Some((sprm, operand)) = next_property(&mut properties) {
            let is_symbol = self.symbol_fonts.get(operand & 0xFFFF) == Some(&true);
            match sprm {
                // sprmCFRMarkDel, emphasis, sprmCIss, sprmCHpsPos, sprmCIstd, sprmCRgFtc0 and sprmCSymbol.
                0x0800 => run.is_deleted = operand & 1 == 1,
                BOLD..=0x0837 => run.emphasis |= (operand & 1) << (sprm - BOLD),
                0x2A48 => run.look.mark = Look::mark_numbered(operand),
                0x4845 => run.lift = operand as i16,
                0x4A30 => run = Run { is_deleted: run.is_deleted, ..self.styles.get(operand).copied().unwrap_or(run) },
                0x4A4F => run.look.is_symbol = is_symbol,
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
