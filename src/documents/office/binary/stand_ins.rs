//! The binary formats find text by its position, so no mark can be put into it. A raised or lowered character is
//! exchanged for one of private use, and exchanged back, with its mark, once the converter is done.

use std::ops::Range;

use super::units;
use crate::documents::office::{
    cell_formats::OWN_FONT,
    look::{END, Look},
};

const CODES: Range<u16> = 0xED00..0xF000;

#[derive(Default)]
pub struct StandIns(Vec<(char, char)>);

impl StandIns {
    pub fn exchange(&mut self, run: &mut [u16], look: Look) {
        if look == Look::default() {
            return;
        }
        let is_ink = |unit: &u16| !matches!(unit, 0..=0x20 | 0xA0);
        let inked = run.iter().position(is_ink).unwrap_or(usize::MAX)..=run.iter().rposition(is_ink).unwrap_or(0);
        for (at, unit) in run.iter_mut().enumerate() {
            let Some(character) = char::from_u32((*unit).into()).filter(|it| *it >= ' ') else { continue };
            let shown = look.shows(character);
            let mark = look.mark.filter(|_| inked.contains(&at));
            *unit = mark.and_then(|mark| self.code((mark, shown))).unwrap_or(shown as u16);
        }
    }

    /// Excel gives each run of a cell as its start and its font, in two bytes each. What comes before the first has
    /// the cell's font.
    pub fn exchange_in_cell(&mut self, text: &mut Vec<u16>, runs: &[u8], fonts: &[Look]) {
        let mut end = text.len();
        for &[start, font] in units(runs, true).as_chunks().0.iter().rev() {
            let start = end.min(start.into());
            self.exchange(&mut text[start..end], fonts.get(usize::from(font)).copied().unwrap_or_default());
            end = start;
        }
        if end < text.len() && text.len() < usize::from(u16::MAX) {
            text.insert(end, OWN_FONT as u16);
        }
    }

    fn code(&mut self, marked: (char, char)) -> Option<u16> {
        let index = self.0.iter().position(|it| *it == marked).unwrap_or(self.0.len());
        let code = { CODES }.nth(index)?;
        self.0.extend((index == self.0.len()).then_some(marked));
        Some(code)
    }

    pub fn exchange_back(&self, text: &str) -> String {
        let mut marked = String::with_capacity(text.len());
        for character in text.chars() {
            match (character as usize).checked_sub(CODES.start.into()).and_then(|index| self.0.get(index)) {
                // It has passed the converter's escaping unseen.
                Some(&(mark, sign @ ('|' | '*'))) => marked.extend([mark, '\\', sign, END]),
                Some(&(mark, shown)) => marked.extend([mark, shown, END]),
                None => marked.push(character),
            }
        }
        marked
    }
}
