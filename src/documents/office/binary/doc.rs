//! Word 97 to 2003 [MS-DOC]. Changed characters are appended to the stream, and a new piece table points at them.

use std::ops::Range;

use super::{is_symbol_font, number, put_offset, units, wide};
use crate::{
    documents::office::{Mended, aside, look::Look},
    text::pattern,
};

pub const STREAM: &str = "WordDocument";
/// Where the FIB has the offset and the length of each of these in the table stream.
const STYLES: usize = 0xA2;
const CHARACTER_PAGES: usize = 0xFA;
const FONTS: usize = 0x112;
const PIECES: usize = 0x1A2;
/// Where it has the length of each story. They follow one another, and the converter reads those without a name.
const STORIES: usize = 0x4C;
const STORY_NAMES: [&str; 7] = ["", "", "header or footer", "", "comment", "", "text box"];
const IS_NARROW: usize = 0x4000_0000;
/// An optional hyphen, which the converter drops.
const NOTHING: u16 = 0x1F;

pub fn table_stream(main: &[u8]) -> Option<&'static str> {
    let flags = number::<2>(main, 0x0A).filter(|flags| flags & 0x0100 == 0)?;
    Some(if flags & 0x0200 == 0 { "0Table" } else { "1Table" })
}

pub fn mend(mut main: Vec<u8>, mut table: Vec<u8>, mended: &mut Mended) -> Option<(Vec<u8>, Vec<u8>)> {
    let part = |at| table.get(number::<4>(&main, at)?..)?.get(..number::<4>(&main, at + 4)?);
    let mut formatting = Formatting { symbol_fonts: symbol_fonts(part(FONTS)?)?, styles: Vec::new() };
    formatting.take_in_styles(part(STYLES)?)?;
    let runs = runs(part(CHARACTER_PAGES)?, &main, &formatting)?;
    let (modifiers, pieces) = pieces(part(PIECES)?)?;

    let (mut text, mut appended, mut new_pieces, mut fields) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (piece, run) in pieces.iter().flat_map(|piece| piece.split(&runs)) {
        let before = piece.text(&main)?;
        let mut after = before.clone();
        run.rewrite(&mut after, mended);
        // The converter follows a field's instruction, so that stays as it is.
        for (old, new) in before.iter().zip(&mut after) {
            match old {
                0x13 => fields.push(true),
                0x14 => fields.last_mut().into_iter().for_each(|is_instruction| *is_instruction = false),
                0x15 => drop(fields.pop()),
                _ if fields.last() == Some(&true) => *new = *old,
                _ => {}
            }
        }
        let mut start = 0;
        let is_changed: Vec<bool> = before.iter().zip(&after).map(|(old, new)| old != new).collect();
        // Paragraph marks must stay in place: their formatting is found by their offset.
        for stretch in is_changed.chunk_by(PartialEq::eq) {
            let mut new = Piece { offset: piece.offset + start * piece.width, length: stretch.len(), ..piece };
            if stretch[0] {
                (new.offset, new.width) = (main.len() + appended.len(), 2);
                appended.extend(wide(&after[start..][..stretch.len()]));
            }
            new_pieces.push(new);
            start += stretch.len();
        }
        text.extend(after);
    }

    mended.asides = asides(&main, &text);
    let clx = [modifiers, &piece_table(&new_pieces)].concat();
    put_offset(&mut main, PIECES, table.len())?;
    put_offset(&mut main, PIECES + 4, clx.len())?;
    main.extend(appended);
    table.extend(clx);
    Some((main, table))
}

fn asides(main: &[u8], mut text: &[u16]) -> Vec<String> {
    let mut asides = Vec::new();
    for (index, name) in STORY_NAMES.iter().enumerate() {
        let story = number::<4>(main, STORIES + 4 * index).and_then(|length| text.split_off(..length));
        let story = String::from_utf16_lossy(story.filter(|_| !name.is_empty()).unwrap_or_default());
        let story = pattern!(r"\x13[^\x13-\x15]*|[\x00-\x06\x08\x14\x15\x1F]").replace_all(&story, "");
        asides.extend(story.split('\r').filter_map(|it| aside(name, &it.replace('\x07', " "))));
    }
    asides
}

#[derive(Clone, Copy)]
struct Piece {
    offset: usize,
    length: usize,
    /// Bytes for each character.
    width: usize,
    modifier: u16,
}

impl Piece {
    fn text(&self, main: &[u8]) -> Option<Vec<u16>> {
        let bytes = main.get(self.offset..)?.get(..self.length * self.width)?;
        let narrow = || encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.encode_utf16().collect();
        Some(if self.width == 2 { units(bytes, true) } else { narrow() })
    }

    /// The part of it in each run.
    fn split(mut self, runs: &[(Range<usize>, Run)]) -> impl Iterator<Item = (Piece, Run)> {
        std::iter::from_fn(move || {
            let next = runs.get(runs.partition_point(|(bytes, _)| bytes.end <= self.offset));
            let (end, run) = match next {
                Some((bytes, run)) if bytes.contains(&self.offset) => (bytes.end, *run),
                _ => (next.map_or(usize::MAX, |(bytes, _)| bytes.start), Run::default()),
            };
            let part = Piece { length: end.saturating_sub(self.offset).div_ceil(self.width).min(self.length), ..self };
            (self.offset, self.length) = (self.offset + part.length * self.width, self.length - part.length);
            (part.length > 0).then_some((part, run))
        })
    }
}

/// A `Clx` is the modifiers that pieces may refer to, then the pieces.
fn pieces(clx: &[u8]) -> Option<(&[u8], Vec<Piece>)> {
    let mut start = 0;
    while *clx.get(start)? == 1 {
        start += 3 + number::<2>(clx, start + 1)?;
    }
    let (count, table) = (number::<4>(clx, start + 1)? / 12, &clx[start + 5..]);
    let piece = |index: usize| {
        let at = 4 * (count + 1) + 8 * index;
        let place = number::<4>(table, at + 2)?;
        let (offset, width) = if place & IS_NARROW == 0 { (place, 2) } else { ((place - IS_NARROW) / 2, 1) };
        let length = number::<4>(table, 4 * index + 4)?.checked_sub(number::<4>(table, 4 * index)?)?;
        Some(Piece { offset, length, width, modifier: number::<2>(table, at + 6)? as u16 })
    };
    Some((&clx[..start], (0..count).map(piece).collect::<Option<_>>()?))
}

fn piece_table(pieces: &[Piece]) -> Vec<u8> {
    let long = |number: usize| (number as u32).to_le_bytes();
    let (mut table, mut end) = ([&[2][..], &long(4 + 12 * pieces.len()), &long(0)].concat(), 0);
    for piece in pieces {
        end += piece.length;
        table.extend(long(end));
    }
    for piece in pieces {
        let place = if piece.width == 2 { piece.offset } else { (piece.offset * 2) | IS_NARROW };
        table.extend([0, 0].into_iter().chain(long(place)).chain(piece.modifier.to_le_bytes()));
    }
    table
}

#[derive(Clone, Copy, Default)]
struct Run {
    look: Look,
    lift: i16,
    /// The character that is shown, where the text has a bracket.
    symbol: Option<char>,
    /// By a tracked change.
    is_deleted: bool,
}

impl Run {
    fn rewrite(mut self, text: &mut [u16], mended: &mut Mended) {
        for unit in text.iter_mut().filter(|unit| **unit >= 0x20) {
            *unit = if self.is_deleted { NOTHING } else { self.symbol.map_or(*unit, |symbol| symbol as u16) };
        }
        self.look.mark = self.look.mark.or(Look::mark_lifted(self.lift.into(), text.len()));
        self.look.is_symbol &= self.symbol.is_none();
        mended.stand_ins.exchange(text, self.look);
    }
}

/// The bytes of each run, in order, from the `ChpxFkp` pages that this table lists.
fn runs(table: &[u8], main: &[u8], formatting: &Formatting) -> Option<Vec<(Range<usize>, Run)>> {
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

struct Formatting {
    symbol_fonts: Vec<bool>,
    styles: Vec<Run>,
}

impl Formatting {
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

    fn apply(&self, mut properties: &[u8], mut run: Run) -> Run {
        while let Some((sprm, operand)) = next_property(&mut properties) {
            let is_symbol = self.symbol_fonts.get(operand & 0xFFFF) == Some(&true);
            match sprm {
                // sprmCFRMarkDel, sprmCIss, sprmCHpsPos, sprmCIstd, sprmCRgFtc0 and sprmCSymbol.
                0x0800 => run.is_deleted = operand & 1 == 1,
                0x2A48 => run.look.mark = Look::mark_numbered(operand),
                0x4845 => run.lift = operand as i16,
                0x4A30 => run = Run { is_deleted: run.is_deleted, ..self.styles.get(operand).copied().unwrap_or(run) },
                0x4A4F => run.look.is_symbol = is_symbol,
                0x6A09 => {
                    let shown = char::from_u32(operand as u32 >> 16).map(|it| Look { mark: None, is_symbol }.shows(it));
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
