//! The parts of a binary workbook of Excel 2007 and later [MS-XLSB].

use super::{is_symbol_font, number, units, wide};
use crate::documents::office::{Mended, asides::comment_on_cell, cell_formats::CellFormats, look::Look};

const ROW: usize = 0;
const STRING: usize = 19;
const FONT: usize = 43;
const NUMBER_FORMAT: usize = 44;
const CELL_FORMAT: usize = 47;
const COLUMNS: usize = 60;
const CELL_WITH_RUNS: usize = 62;
const WORKBOOK_SETTINGS: usize = 153;
const SHEET: usize = 156;
const COMMENT: usize = 635;
const COMMENT_TEXT: usize = 637;

pub fn mend_styles(part: &mut Vec<u8>, formats: &mut CellFormats) -> Option<()> {
    let mut rest = &mut part[..];
    while let Some((kind, body)) = next_record(&mut rest) {
        match kind {
            FONT => formats.fonts.push(Look {
                mark: Look::mark_numbered(number::<2>(body, 6)?),
                is_symbol: is_symbol_font(&text(body, 21)?),
                ..Look::default()
            }),
            NUMBER_FORMAT => _ = formats.codes.insert(number::<2>(body, 0)?, String::from_utf16_lossy(&text(body, 2)?)),
            CELL_FORMAT => {
                let id = formats.id_with_font(number::<2>(body, 2)?, number::<2>(body, 4).unwrap_or(0));
                body[2..4].copy_from_slice(&u16::try_from(id).ok()?.to_le_bytes());
            }
            _ => {}
        }
    }
    for (id, code) in formats.definitions() {
        let code: Vec<u16> = code.encode_utf16().collect();
        put_record(part, NUMBER_FORMAT, &[&(id as u16).to_le_bytes()[..], &counted(&code)].concat());
    }
    Some(())
}

pub fn mend(mut part: &mut [u8], fonts: &[Look], mended: &mut Mended) -> Option<Vec<u8>> {
    let (workbook, mut copy) = (&mut mended.workbook, Vec::with_capacity(part.len()));
    while let Some((kind, body)) = next_record(&mut part) {
        match kind {
            ROW => workbook.show(body.get_mut(11)?, 0x10),
            // Those that are hidden up to the last column are mostly unused.
            COLUMNS if number::<4>(body, 4)? >= 16383 => *body.get_mut(16)? &= !0x01,
            COLUMNS => workbook.show(body.get_mut(16)?, 0x01),
            WORKBOOK_SETTINGS => workbook.counts_from_1904 = body.first()? & 1 == 1,
            SHEET if number::<4>(body, 0)? != 0 => {
                workbook.take_in_hidden_sheet(&String::from_utf16_lossy(&text(body, 12 + 2 * text(body, 8)?.len())?));
            }
            STRING | CELL_WITH_RUNS => {
                let at = if kind == STRING { 0 } else { 8 };
                if body.get(at)? & 1 == 1 {
                    let mut text = text(body, at + 1)?;
                    let rest = &body[at + 5 + 2 * text.len()..];
                    let runs = rest.get(4..)?.get(..4 * number::<4>(rest, 0)?)?;
                    mended.stand_ins.exchange_in_cell(&mut text, runs, fonts);
                    put_record(&mut copy, kind, &[&body[..at], &[0], &counted(&text)].concat());
                    continue;
                }
            }
            _ => {}
        }
        put_record(&mut copy, kind, body);
    }
    // A part that is cut short must not pass for a whole one.
    part.is_empty().then_some(copy)
}

pub fn comments(mut part: &mut [u8]) -> Option<Vec<String>> {
    let (mut comments, mut row, mut column) = (Vec::new(), 0, 0);
    while let Some((kind, body)) = next_record(&mut part) {
        match kind {
            COMMENT => (row, column) = (number::<4>(body, 4)?, number::<4>(body, 12)?),
            COMMENT_TEXT => comments.push(comment_on_cell(row, column, &text(body, 1)?)),
            _ => {}
        }
    }
    Some(comments)
}

fn put_record(part: &mut Vec<u8>, kind: usize, body: &[u8]) {
    for mut number in [kind, body.len()] {
        while number >= 0x80 {
            part.push(number as u8 | 0x80);
            number >>= 7;
        }
        part.push(number as u8);
    }
    part.extend(body);
}

fn counted(text: &[u16]) -> Vec<u8> {
    (text.len() as u32).to_le_bytes().into_iter().chain(wide(text)).collect()
}

fn next_record<'a>(part: &mut &'a mut [u8]) -> Option<(usize, &'a mut [u8])> {
    let (kind, length) = (varying_number(part)?, varying_number(part)?);
    Some((kind, part.split_off_mut(..length)?))
}

/// Seven bits to a byte, in four bytes at most.
fn varying_number(bytes: &mut &mut [u8]) -> Option<usize> {
    let length = 1 + bytes.iter().take(4).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off_mut(..length)?.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7F)))
}

fn text(body: &[u8], at: usize) -> Option<Vec<u16>> {
    Some(units(body.get(at + 4..)?.get(..2 * number::<4>(body, at)?)?, true))
}
