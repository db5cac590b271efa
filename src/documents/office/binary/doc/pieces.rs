//! The piece table, which says where in the stream each stretch of the text is.

use std::ops::Range;

use crate::documents::office::binary::{number, units};

const IS_NARROW: usize = 0x4000_0000;

#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: usize,
    pub length: usize,
    /// Bytes for each character.
    pub width: usize,
    pub modifier: u16,
}

impl Piece {
    pub fn text(&self, main: &[u8]) -> Option<Vec<u16>> {
        let bytes = main.get(self.offset..)?.get(..self.length * self.width)?;
        let narrow = || encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.encode_utf16().collect();
        Some(if self.width == 2 { units(bytes, true) } else { narrow() })
    }

    /// A fast save leaves its changes of format here. Of those in the short form, only sprmCIss matters.
    pub fn properties(&self, modifiers: &[Vec<u8>]) -> Vec<u8> {
        match self.modifier.to_le_bytes() {
            [0xD0, shift] => vec![0x48, 0x2A, shift],
            [low, _] if low & 1 == 1 => modifiers.get(usize::from(self.modifier >> 1)).cloned().unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    /// The part of it in each run, or in each paragraph.
    pub fn split<T: Copy + Default>(mut self, runs: &[(Range<usize>, T)]) -> impl Iterator<Item = (Piece, T)> {
        std::iter::from_fn(move || {
            let next = runs.get(runs.partition_point(|(bytes, _)| bytes.end <= self.offset));
            let (end, run) = match next {
                Some((bytes, run)) if bytes.contains(&self.offset) => (bytes.end, *run),
                _ => (next.map_or(usize::MAX, |(bytes, _)| bytes.start), T::default()),
            };
            let part = Piece { length: end.saturating_sub(self.offset).div_ceil(self.width).min(self.length), ..self };
            (self.offset, self.length) = (self.offset + part.length * self.width, self.length - part.length);
            (part.length > 0).then_some((part, run))
        })
    }
}

/// A `Clx` is the modifiers that pieces may refer to, then the pieces.
pub fn read(clx: &[u8]) -> Option<(Vec<Vec<u8>>, Vec<Piece>)> {
    let (mut start, mut modifiers) = (0, Vec::new());
    while *clx.get(start)? == 1 {
        let modifier = clx.get(start + 3..)?.get(..number::<2>(clx, start + 1)?)?;
        modifiers.push(modifier.to_vec());
        start += 3 + modifier.len();
    }
    let (count, table) = (number::<4>(clx, start + 1)? / 12, &clx[start + 5..]);
    let piece = |index: usize| {
        let at = 4 * (count + 1) + 8 * index;
        let place = number::<4>(table, at + 2)?;
        let (offset, width) = if place & IS_NARROW == 0 { (place, 2) } else { ((place - IS_NARROW) / 2, 1) };
        let length = number::<4>(table, 4 * index + 4)?.checked_sub(number::<4>(table, 4 * index)?)?;
        Some(Piece { offset, length, width, modifier: number::<2>(table, at + 6)? as u16 })
    };
    Some((modifiers, (0..count).map(piece).collect::<Option<_>>()?))
}

pub fn write(pieces: &[Piece]) -> Vec<u8> {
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
