//! PowerPoint 97 to 2003 [MS-PPT]. A slide whose text changes is appended to the stream, and the directory of slides
//! points at the copy.

use std::collections::HashMap;

use super::{StandIns, is_symbol_font, number, put_offset, units, wide};
use crate::documents::office::look::{LOWER, Look, RAISE};

pub const STREAM: &str = "PowerPoint Document";
const WIDE_TEXT: usize = 0x0FA0;
const TEXT_STYLE: usize = 0x0FA1;
const NARROW_TEXT: usize = 0x0FA8;
const FONT: usize = 0x0FB7;
const DIRECTORY: usize = 0x1772;
const HEADER_BYTES: usize = 8;
const MAX_DEPTH: usize = 32;

/// The fields of a `TextPFException` that come before and after its tab stops, as mask and size.
const BEFORE_TABS: [(usize, usize); 12] = [
    (0xF, 2),
    (0x80, 2),
    (0x10, 2),
    (0x40, 2),
    (0x20, 4),
    (0x800, 2),
    (0x1000, 2),
    (0x2000, 2),
    (0x4000, 2),
    (0x100, 2),
    (0x400, 2),
    (0x8000, 2),
];
const AFTER_TABS: [(usize, usize); 3] = [(0x1_0000, 2), (0xE_0000, 2), (0x20_0000, 2)];
const HAS_TABS: usize = 0x10_0000;

struct Record<'a> {
    offset: usize,
    is_container: bool,
    kind: usize,
    body: &'a [u8],
}

fn records(bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let at = |offset| {
        let body = bytes.get(offset + HEADER_BYTES..)?.get(..number::<4>(bytes, offset + 4)?)?;
        Some(Record { offset, is_container: bytes[offset] & 0xF == 0xF, kind: number::<2>(bytes, offset + 2)?, body })
    };
    std::iter::successors(at(0), move |last| at(last.offset + HEADER_BYTES + last.body.len()))
}

pub fn mend(stream: Vec<u8>, stand_ins: &mut StandIns) -> Option<Vec<u8>> {
    let mut deck = Deck { stand_ins, symbol_fonts: HashMap::new() };
    deck.take_in_fonts(&stream, 0);
    let (mut copy, mut moved) = (stream.clone(), HashMap::new());
    for record in records(&stream).filter(|record| record.is_container) {
        let body = deck.rewritten(record.body, 0)?;
        if body != record.body {
            moved.insert(record.offset, copy.len());
            // Where the directory is damaged, the converter reads every record that it knows.
            put_offset(&mut copy, record.offset, 0)?;
            copy.extend([&stream[record.offset..][..4], &(body.len() as u32).to_le_bytes(), &body].concat());
        }
    }
    for directory in records(&stream).filter(|record| record.kind == DIRECTORY) {
        let mut entries_left = 0;
        for at in (directory.offset + HEADER_BYTES..).step_by(4).take(directory.body.len() / 4) {
            let entry = number::<4>(&stream, at)?;
            if entries_left == 0 {
                entries_left = entry >> 20;
            } else {
                entries_left -= 1;
                put_offset(&mut copy, at, *moved.get(&entry).unwrap_or(&entry))?;
            }
        }
    }
    Some(copy)
}

struct Deck<'a> {
    stand_ins: &'a mut StandIns,
    symbol_fonts: HashMap<usize, bool>,
}

impl Deck<'_> {
    fn take_in_fonts(&mut self, bytes: &[u8], depth: usize) {
        for record in records(bytes) {
            if record.is_container && depth < MAX_DEPTH {
                self.take_in_fonts(record.body, depth + 1);
            } else if let (FONT, Some(instance)) = (record.kind, number::<2>(bytes, record.offset)) {
                self.symbol_fonts.insert(instance >> 4, is_symbol_font(&units(record.body, true)));
            }
        }
    }

    fn rewritten(&mut self, bytes: &[u8], depth: usize) -> Option<Vec<u8>> {
        let (mut copy, mut records) = (Vec::new(), records(bytes).peekable());
        while let Some(record) = records.next() {
            let (mut kind, mut body) = (record.kind, record.body.to_vec());
            if record.is_container {
                body = self.rewritten(record.body, Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?)?;
            } else if let (WIDE_TEXT | NARROW_TEXT, Some(style)) =
                (kind, records.peek().filter(|it| it.kind == TEXT_STYLE))
            {
                let mut text = units(record.body, kind == WIDE_TEXT);
                // Runs up to a damaged one still count.
                self.rewrite(&mut text, style.body);
                (kind, body) = (WIDE_TEXT, wide(&text).collect());
            }
            copy.extend(&bytes[record.offset..][..2]);
            copy.extend((kind as u16).to_le_bytes().into_iter().chain((body.len() as u32).to_le_bytes()).chain(body));
        }
        Some(copy)
    }

    /// The style has the runs of paragraphs, then those of characters. Both cover one character more than the text.
    fn rewrite(&mut self, mut text: &mut [u16], mut style: &[u8]) -> Option<()> {
        let mut covered = 0;
        while covered <= text.len() {
            let head = style.split_off(..10)?;
            let mask = number::<4>(head, 6)?;
            let size =
                |fields: &[(usize, usize)]| fields.iter().filter(|it| mask & it.0 != 0).map(|it| it.1).sum::<usize>();
            let tabs = if mask & HAS_TABS == 0 { 0 } else { 2 + 4 * number::<2>(style, size(&BEFORE_TABS))? };
            style.split_off(..size(&BEFORE_TABS) + tabs + size(&AFTER_TABS))?;
            covered += number::<4>(head, 0)?;
        }
        while !text.is_empty() {
            let head = style.split_off(..8)?;
            let mask = number::<4>(head, 4)?;
            let mut field = |bits, size| (mask & bits != 0).then(|| number::<2>(style.split_off(..size)?, 0)).flatten();
            let [_, font, _, _, symbol_font, _, _, position] = [
                (0xFFFF, 2),
                (0x1_0000, 2),
                (0x20_0000, 2),
                (0x40_0000, 2),
                (0x80_0000, 2),
                (0x2_0000, 2),
                (0x4_0000, 4),
                (0x8_0000, 2),
            ]
            .map(|(bits, size)| field(bits, size));
            let run = text.split_off_mut(..number::<4>(head, 0)?.min(text.len()))?;
            let [is_symbol, has_symbol_signs] =
                [font, symbol_font].map(|font| font.is_some_and(|font| self.symbol_fonts.get(&font) == Some(&true)));
            let mark = position.filter(|it| *it != 0).map(|it| if it as i16 > 0 { RAISE } else { LOWER });
            self.stand_ins.exchange(run, Look { mark, is_symbol, has_symbol_signs });
        }
        Some(())
    }
}
