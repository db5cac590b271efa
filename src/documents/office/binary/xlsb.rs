//! The parts of a binary workbook of Excel 2007 and later [MS-XLSB], changed in place.

use super::{is_symbol_font, number, units, wide};
use crate::documents::office::{Mended, look::Look};

const ROW: usize = 0;
const STRING: usize = 19;
const FONT: usize = 43;
const NUMBER_FORMAT: usize = 44;
const CELL_FORMAT: usize = 47;
const COLUMNS: usize = 60;
const SHEET: usize = 156;

/// The part with the styles fills `fonts`, so it comes first.
pub fn mend(mut part: &mut [u8], fonts: &mut Vec<Look>, mended: &mut Mended) -> Option<()> {
    let workbook = &mut mended.workbook;
    // Its cells are not read here, so any may have one.
    workbook.has_fractions = true;
    while !part.is_empty() {
        let (kind, length) = (varying_number(&mut part)?, varying_number(&mut part)?);
        let body = part.split_off_mut(..length)?;
        match kind {
            FONT => fonts.push(Look {
                mark: Look::mark_numbered(number::<2>(body, 6)?),
                is_symbol: is_symbol_font(&text(body, 21)?),
            }),
            CELL_FORMAT if number::<2>(body, 0)? != 0xFFFF => workbook.take_in_format_number(number::<2>(body, 2)?),
            NUMBER_FORMAT => workbook.take_in_format_code(text(body, 2)?.contains(&b'0'.into())),
            ROW => workbook.show(body.get_mut(11)?, 0x10),
            COLUMNS if number::<4>(body, 4)? < 16383 => workbook.show(body.get_mut(16)?, 0x01),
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

/// Seven bits to a byte, in four bytes at most.
fn varying_number(bytes: &mut &mut [u8]) -> Option<usize> {
    let length = 1 + bytes.iter().take(4).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off_mut(..length)?.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7F)))
}

fn text(body: &[u8], at: usize) -> Option<Vec<u16>> {
    Some(units(body.get(at + 4..)?.get(..2 * number::<4>(body, at)?)?, true))
}
