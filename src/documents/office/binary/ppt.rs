//! PowerPoint 97 to 2003 [MS-PPT]. A slide whose text changes is appended to the stream, and the directory of slides
//! points at the copy.

use std::collections::HashMap;

use super::{is_symbol_font, number, put_offset, units, wide};
use crate::documents::office::{
    Mended,
    asides::aside,
    look::{LOWER, RAISE, Setting},
};

pub const STREAM: &str = "PowerPoint Document";
const TEXT_HEADER: usize = 0x0F9F;
const WIDE_TEXT: usize = 0x0FA0;
const TEXT_STYLE: usize = 0x0FA1;
const MASTER_STYLE: usize = 0x0FA3;
const NARROW_TEXT: usize = 0x0FA8;
const FONT: usize = 0x0FB7;
const STRING: usize = 0x0FBA;
const TAG_DATA: usize = 0x138B;
const COMMENT: usize = 0x2EE0;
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
/// The kinds of text from this one on are variants of a title or of a body.
const FIRST_VARIANT: usize = 5;

/// One for each level of a list.
type Levels = [Setting; 5];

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

/// Visits the instance and the body of each record of a kind, however deep it lies.
fn each_atom(bytes: &[u8], kind: usize, depth: usize, visit: &mut impl FnMut(usize, &[u8])) {
    for record in records(bytes) {
        if record.is_container && depth < MAX_DEPTH {
            each_atom(record.body, kind, depth + 1, visit);
        } else if let Some(instance) = number::<2>(bytes, record.offset).filter(|_| record.kind == kind) {
            visit(instance >> 4, record.body);
        }
    }
}

pub fn mend(stream: Vec<u8>, mended: &mut Mended) -> Option<Vec<u8>> {
    each_atom(&stream, TAG_DATA, 0, &mut |_, data| {
        for comment in records(data).filter(|record| record.kind == COMMENT) {
            // The others are its author's name and initials.
            each_atom(comment.body, STRING, 0, &mut |instance, text| {
                let text = String::from_utf16_lossy(&units(text, true));
                mended.asides.extend(aside("comment", &text).filter(|_| instance == 1));
            });
        }
    });
    let mut deck = Deck { mended, symbol_fonts: HashMap::new(), masters: HashMap::new() };
    each_atom(&stream, FONT, 0, &mut |font, body| {
        _ = deck.symbol_fonts.insert(font, is_symbol_font(&units(body, true)))
    });
    each_atom(&stream, MASTER_STYLE, 0, &mut |kind, body| deck.take_in_master(kind, body));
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
    mended: &'a mut Mended,
    symbol_fonts: HashMap<usize, bool>,
    /// By the kind of text. `None` where the masters differ.
    masters: HashMap<usize, Option<Levels>>,
}

impl Deck<'_> {
    fn take_in_master(&mut self, kind: usize, mut style: &[u8]) {
        let mut levels = Levels::default();
        let count = style.split_off(..2).and_then(|head| number::<2>(head, 0)).unwrap_or(0);
        for at in 0..count.min(levels.len()) {
            // A variant numbers its levels.
            style = style.get(if kind < FIRST_VARIANT { 0 } else { 2 }..).unwrap_or_default();
            let Some(own) = skip_paragraph_format(&mut style).and_then(|()| self.setting(&mut style)) else { break };
            levels[at..].iter_mut().for_each(|level| *level = level.then(own));
        }
        let known = self.masters.entry(kind).or_insert(Some(levels));
        if known.is_some_and(|known| known.map(Setting::look) != levels.map(Setting::look)) {
            (*known, self.mended.has_unplaced_look) = (None, true);
        }
    }

    fn inherited(&self, kind: usize) -> Levels {
        let of = |kind| self.masters.get(&kind).copied().flatten().unwrap_or_default();
        // A centred title rests on the title, and the other variants on the body.
        let base = if kind < FIRST_VARIANT { Levels::default() } else { of(usize::from(kind != 6)) };
        std::array::from_fn(|level| base[level].then(of(kind)[level]))
    }

    fn rewritten(&mut self, bytes: &[u8], depth: usize) -> Option<Vec<u8>> {
        let (mut copy, mut records, mut levels) = (Vec::new(), records(bytes).peekable(), Levels::default());
        while let Some(record) = records.next() {
            let (mut kind, mut body) = (record.kind, record.body.to_vec());
            if record.is_container {
                body = self.rewritten(record.body, Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?)?;
            } else if kind == TEXT_HEADER {
                levels = number::<4>(record.body, 0).map_or_default(|kind| self.inherited(kind));
            } else if let WIDE_TEXT | NARROW_TEXT = kind {
                let mut text = units(record.body, kind == WIDE_TEXT);
                let style = records.peek().filter(|it| it.kind == TEXT_STYLE).map_or_default(|it| it.body);
                let (mut settings, mut start) = (vec![levels[0]; text.len()], 0);
                // Runs up to a damaged one still count.
                self.apply(style, &levels, &mut settings);
                for run in settings.chunk_by(PartialEq::eq) {
                    self.mended.stand_ins.exchange(&mut text[start..][..run.len()], run[0].look());
                    start += run.len();
                }
                (kind, body) = (WIDE_TEXT, wide(&text).collect());
            }
            copy.extend(&bytes[record.offset..][..2]);
            copy.extend((kind as u16).to_le_bytes().into_iter().chain((body.len() as u32).to_le_bytes()).chain(body));
        }
        Some(copy)
    }

    /// The style has the runs of paragraphs, then those of characters. Both cover one character more than the text.
    fn apply(&self, mut style: &[u8], levels: &Levels, mut characters: &mut [Setting]) -> Option<()> {
        let mut covered = 0;
        while covered <= characters.len() {
            let head = style.split_off(..6)?;
            let (length, level) = (number::<4>(head, 0)?, levels[number::<2>(head, 4)?.min(levels.len() - 1)]);
            skip_paragraph_format(&mut style)?;
            characters[covered..].iter_mut().take(length).for_each(|it| *it = level);
            covered += length;
        }
        while !characters.is_empty() {
            let (length, own) = (number::<4>(style.split_off(..4)?, 0)?, self.setting(&mut style)?);
            characters.split_off_mut(..length.min(characters.len()))?.iter_mut().for_each(|it| *it = it.then(own));
        }
        Some(())
    }

    /// Reads a `TextCFException`.
    fn setting(&self, style: &mut &[u8]) -> Option<Setting> {
        let mask = number::<4>(style.split_off(..4)?, 0)?;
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
        let [is_symbol, has_symbol_signs] =
            [font, symbol_font].map(|font| font.map(|font| self.symbol_fonts.get(&font) == Some(&true)));
        let mark = position.map(|it| (it != 0).then_some(if it as i16 > 0 { RAISE } else { LOWER }));
        Some(Setting { mark, is_symbol, has_symbol_signs, lift: None })
    }
}

/// A `TextPFException`.
fn skip_paragraph_format(style: &mut &[u8]) -> Option<()> {
    let mask = number::<4>(style.split_off(..4)?, 0)?;
    let size = |fields: &[(usize, usize)]| fields.iter().filter(|it| mask & it.0 != 0).map(|it| it.1).sum::<usize>();
    let tabs = if mask & HAS_TABS == 0 { 0 } else { 2 + 4 * number::<2>(style, size(&BEFORE_TABS))? };
    style.split_off(..size(&BEFORE_TABS) + tabs + size(&AFTER_TABS)).map(drop)
}
