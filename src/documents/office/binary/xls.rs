//! Excel 97 to 2003 [MS-XLS]. Hidden rows and columns are shown, and strings and number formats written anew.

use std::{collections::HashMap, ops::Range};

use super::{StandIns, is_symbol_font, number, put_offset, units, wide};
use crate::documents::office::{
    Mended,
    asides::{aside, comment_on_cell},
    cell_formats::CellFormats,
    look::Look,
};

pub const STREAM: &str = "Workbook";
const COMMENT: usize = 0x001C;
const DATE_SYSTEM: usize = 0x0022;
const FILE_PASS: usize = 0x002F;
const FONT: usize = 0x0031;
const CONTINUE: usize = 0x003C;
const SHAPE: usize = 0x005D;
const COLUMNS: usize = 0x007D;
const SHEET: usize = 0x0085;
const CELL_FORMAT: usize = 0x00E0;
const STRINGS: usize = 0x00FC;
const SHAPE_TEXT: usize = 0x01B6;
const ROW: usize = 0x0208;
const NUMBER_FORMAT: usize = 0x041E;
const BIFF8: usize = 0x0600;
const MAX_RECORD_UNITS: usize = 4000;

pub fn mend(mut stream: Vec<u8>, mended: &mut Mended) -> Option<Vec<u8>> {
    number::<2>(&stream, 4).filter(|version| *version == BIFF8)?;
    let (mut styles, mut sheets, mut strings, mut end) = (Vec::new(), Vec::new(), Vec::<Range<usize>>::new(), 0);
    let workbook = &mut mended.workbook;
    let (mut formats, mut shapes, mut sheet_starts) = (CellFormats::default(), Shapes::default(), Vec::new());
    while let (Some(kind), Some(length)) = (number::<2>(&stream, end), number::<2>(&stream, end + 2)) {
        let (start, follows_strings) = (end + 4, strings.last().is_some_and(|last| last.end == end));
        end = start + length;
        let Some(body) = stream.get_mut(start..end) else { break };
        match kind {
            FILE_PASS => return None,
            DATE_SYSTEM => workbook.counts_from_1904 = number::<2>(body, 0)? == 1,
            FONT => formats.fonts.push(Look {
                mark: Look::mark_numbered(number::<2>(body, 8)?),
                is_symbol: is_symbol_font(&short_text(body, 14)?),
                ..Look::default()
            }),
            NUMBER_FORMAT => {
                let code = units(body.get(5..)?, body[4] & 1 == 1);
                formats.codes.insert(number::<2>(body, 0)?, String::from_utf16_lossy(&code));
            }
            CELL_FORMAT => styles.push(start),
            ROW => workbook.show(body.get_mut(12)?, 0x20),
            // Those that are hidden up to the last column are mostly unused.
            COLUMNS if number::<2>(body, 2)? >= 255 => *body.get_mut(8)? &= !0x01,
            COLUMNS => workbook.show(body.get_mut(8)?, 0x01),
            SHEET => {
                sheets.push(start..end);
                sheet_starts.push(number::<4>(body, 0)?);
                if body.get(4)? & 3 != 0 {
                    workbook.take_in_hidden_sheet(&String::from_utf16_lossy(&short_text(body, 6)?));
                }
            }
            STRINGS if strings.is_empty() => strings.push(start..end),
            CONTINUE if follows_strings => strings.push(start..end),
            SHAPE | SHAPE_TEXT | CONTINUE | COMMENT => {
                if let Some(comment) = shapes.take_in(kind, body) {
                    let sheet = sheet_starts.partition_point(|sheet| *sheet < start);
                    mended.asides.extend(aside(&format!("comment on sheet {sheet}"), &comment));
                }
            }
            _ => {}
        }
    }
    // No font has the index 4.
    formats.fonts.insert(formats.fonts.len().min(4), Look::default());
    for at in styles {
        let id = formats.id_with_font(number::<2>(&stream, at + 2)?, number::<2>(&stream, at)?);
        stream[at + 2..at + 4].copy_from_slice(&u16::try_from(id).ok()?.to_le_bytes());
    }
    // A workbook of numbers alone may have no strings.
    let old =
        strings.first().or(sheets.first())?.start - 4..strings.last().map_or(sheets.first()?.start - 4, |it| it.end);
    let mut table = Strings { rest: &[], records: strings.iter().map(|body| &stream[body.clone()]) };
    let mut new =
        if strings.is_empty() { Vec::new() } else { table.rewritten(&formats.fonts, &mut mended.stand_ins)? };
    for (id, code) in formats.definitions() {
        let code: Vec<u16> = code.encode_utf16().collect();
        let body = wide(&[id as u16, code.len() as u16]).chain([1]).chain(wide(&code)).collect::<Vec<_>>();
        new.extend(record(NUMBER_FORMAT, &body));
    }
    for Range { start: at, .. } in sheets {
        let offset = number::<4>(&stream, at)?;
        put_offset(&mut stream, at, (offset + new.len()).checked_sub(old.len())?)?;
    }
    stream.splice(old, new);
    Some(stream)
}

fn record(kind: usize, body: &[u8]) -> Vec<u8> {
    [&(kind as u16).to_le_bytes(), &(body.len() as u16).to_le_bytes(), body].concat()
}

fn short_text(body: &[u8], at: usize) -> Option<Vec<u16>> {
    let mut text = units(body.get(at + 2..)?, body[at + 1] & 1 == 1);
    text.truncate(body[at].into());
    Some(text)
}

/// A comment names the shape that holds its text.
#[derive(Default)]
struct Shapes {
    texts: HashMap<usize, Vec<u16>>,
    latest: usize,
    units_to_come: usize,
}

impl Shapes {
    /// Returns a comment once it is whole.
    fn take_in(&mut self, kind: usize, body: &[u8]) -> Option<String> {
        match kind {
            SHAPE => {
                (self.latest, self.units_to_come) = (number::<2>(body, 6)?, 0);
                // Each sheet numbers its shapes anew.
                self.texts.remove(&self.latest);
            }
            SHAPE_TEXT => self.units_to_come = number::<2>(body, 10)?,
            CONTINUE if self.units_to_come > 0 => {
                let more = units(body.get(1..)?, body[0] & 1 == 1);
                self.units_to_come = self.units_to_come.saturating_sub(more.len());
                self.texts.entry(self.latest).or_default().extend(more);
            }
            COMMENT => {
                let text = self.texts.remove(&number::<2>(body, 6)?)?;
                return Some(comment_on_cell(number::<2>(body, 0)?, number::<2>(body, 2)?, &text));
            }
            _ => {}
        }
        None
    }
}

/// The table of strings, which runs on over many records.
struct Strings<'a, Records> {
    rest: &'a [u8],
    records: Records,
}

impl<'a, Records: Iterator<Item = &'a [u8]>> Strings<'a, Records> {
    /// Each string gets records of its own.
    fn rewritten(&mut self, fonts: &[Look], stand_ins: &mut StandIns) -> Option<Vec<u8>> {
        let counts = self.bytes(8)?;
        let mut table = record(STRINGS, &counts);
        for _ in 0..number::<4>(&counts, 4)? {
            // Some programs count one too many.
            let Some((mut text, runs)) = self.string() else { break };
            stand_ins.exchange_in_cell(&mut text, &runs, fonts);
            let mut head = [&(text.len() as u16).to_le_bytes()[..], &[1]].concat();
            for part in text.chunks(MAX_RECORD_UNITS).chain(text.is_empty().then_some(&[][..])) {
                head.extend(wide(part));
                table.extend(record(CONTINUE, &std::mem::replace(&mut head, vec![1])));
            }
        }
        Some(table)
    }

    fn string(&mut self) -> Option<(Vec<u16>, Vec<u8>)> {
        let head = self.bytes(3)?;
        let (length, mut flags) = (number::<2>(&head, 0)?, head[2]);
        let runs = if flags & 8 == 0 { 0 } else { number::<2>(&self.bytes(2)?, 0)? };
        let phonetics = if flags & 4 == 0 { 0 } else { number::<4>(&self.bytes(4)?, 0)? };
        let mut text = Vec::new();
        loop {
            let wanted = (length - text.len()) << (flags & 1);
            text.extend(units(self.rest.split_off(..wanted.min(self.rest.len()))?, flags & 1 == 1));
            if text.len() == length {
                let runs = self.bytes(4 * runs)?;
                return self.bytes(phonetics).map(|_| (text, runs));
            }
            // Each record says anew how wide its characters are.
            self.rest = self.records.next()?;
            flags = *self.rest.split_off_first()?;
        }
    }

    fn bytes(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < count {
            if self.rest.is_empty() {
                self.rest = self.records.next()?;
            }
            bytes.extend(self.rest.split_off(..self.rest.len().min(count - bytes.len()))?);
        }
        Some(bytes)
    }
}
