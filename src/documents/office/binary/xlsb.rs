//! The parts of a binary workbook of Excel 2007 and later [MS-XLSB].

use super::{is_symbol_font, number, units, wide};
use crate::documents::office::{Mended, look::Look, number_formats};

const ROW: usize = 0;
const STRING: usize = 19;
const FONT: usize = 43;
const NUMBER_FORMAT: usize = 44;
const COLUMNS: usize = 60;
const SHEET: usize = 156;

pub fn mend_styles(part: &mut Vec<u8>, fonts: &mut Vec<Look>) -> Option<()> {
    let (mut rest, mut formats) = (&mut part[..], Vec::new());
    while let Some((kind, body)) = next_record(&mut rest) {
        match kind {
            FONT => fonts.push(Look {
                mark: Look::mark_numbered(number::<2>(body, 6)?),
                is_symbol: is_symbol_font(&text(body, 21)?),
                ..Look::default()
            }),
            NUMBER_FORMAT => formats.push((number::<2>(body, 0)?, String::from_utf16_lossy(&text(body, 2)?))),
            _ => {}
        }
    }
    for (id, code) in number_formats::unrounded(formats) {
        let code: Vec<u16> = code.encode_utf16().collect();
        let length = 6 + 2 * code.len();
        part.extend([NUMBER_FORMAT as u8, length as u8 | 0x80, (length >> 7) as u8]);
        part.extend(wide(&[id as u16, code.len() as u16, 0]).chain(wide(&code)));
    }
    Some(())
}

pub fn mend(mut part: &mut [u8], fonts: &[Look], mended: &mut Mended) -> Option<()> {
    let workbook = &mut mended.workbook;
    while let Some((kind, body)) = next_record(&mut part) {
        match kind {
            ROW => workbook.show(body.get_mut(11)?, 0x10),
            // Those that are hidden up to the last column are mostly unused.
            COLUMNS if number::<4>(body, 4)? >= 16383 => *body.get_mut(16)? &= !0x01,
            COLUMNS => workbook.show(body.get_mut(16)?, 0x01),
            SHEET if number::<4>(body, 0)? != 0 => {
                workbook.take_in_hidden_sheet(&String::from_utf16_lossy(&text(body, 12 + 2 * text(body, 8)?.len())?));
            }
            STRING if body.first()? & 1 == 1 => {
                let mut text = text(body, 1)?;
                let (characters, rest) = body[5..].split_at_mut(2 * text.len());
                mended.stand_ins.exchange_in_cell(&mut text, rest.get(4..)?.get(..4 * number::<4>(rest, 0)?)?, fonts);
                characters.iter_mut().zip(wide(&text)).for_each(|(old, new)| *old = new);
            }
            _ => {}
        }
    }
    Some(())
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
