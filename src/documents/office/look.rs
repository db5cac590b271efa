//! What a run's formatting does to its meaning, which the converter drops: 10³ µg must not become 103 mg.

use regex::Captures;

use crate::{
    documents::symbol_font,
    text::{pattern, raised},
};

/// Unicode non-characters, which carry raised and lowered text through the converter.
pub const RAISE: char = '\u{FDD0}';
pub const LOWER: char = '\u{FDD1}';
pub const END: char = '\u{FDD2}';
/// Word lifts longer text to stand level with a picture.
const MAX_LIFTED_CHARACTERS: usize = 7;

#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
pub struct Look {
    pub mark: Option<char>,
    pub is_symbol: bool,
    /// PowerPoint names a second font, for the characters from U+F000 on.
    pub has_symbol_signs: bool,
}

impl Look {
    /// For the formats that give 1 to a superscript and 2 to a subscript.
    pub fn mark_numbered(number: usize) -> Option<char> {
        [None, Some(RAISE), Some(LOWER)].get(number).copied().flatten()
    }

    /// The Symbol font has each of its characters under a code of one byte, and again from U+F000 on.
    pub fn shows(self, character: char) -> char {
        let code = Some(character as usize).filter(|code| match code >> 8 {
            0 => self.is_symbol,
            0xF0 => self.is_symbol || self.has_symbol_signs,
            _ => false,
        });
        code.and_then(|code| symbol_font::character(code & 0xFF)).unwrap_or(character)
    }
}

/// What a style or a run says of the look. What it leaves open is inherited.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Setting {
    pub mark: Option<Option<char>>,
    pub is_symbol: Option<bool>,
    pub has_symbol_signs: Option<bool>,
    /// In half-points. Word lets text be lifted by hand.
    pub lift: Option<i16>,
}

impl Setting {
    pub fn then(self, later: Self) -> Self {
        Self {
            mark: later.mark.or(self.mark),
            is_symbol: later.is_symbol.or(self.is_symbol),
            has_symbol_signs: later.has_symbol_signs.or(self.has_symbol_signs),
            lift: later.lift.or(self.lift),
        }
    }

    pub fn look(self) -> Look {
        self.look_of(0)
    }

    /// For a run of this length. What is lowered by hand is more often a drop capital than an index.
    pub fn look_of(self, characters: usize) -> Look {
        let is_lifted = self.lift >= Some(4) && characters <= MAX_LIFTED_CHARACTERS;
        Look {
            mark: self.mark.flatten().or(is_lifted.then_some(RAISE)),
            is_symbol: self.is_symbol == Some(true),
            has_symbol_signs: self.has_symbol_signs == Some(true),
        }
    }

    pub fn has_a_look(self) -> bool {
        self.look() != Look::default()
    }
}

pub fn is_symbol_font(name: &str) -> bool {
    ["Symbol", "SymbolMT", "Symbol MT"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Word may split one exponent over several runs. An exponent's own comes first.
pub fn with_exponents(text: &str) -> String {
    let shifted = pattern!("(?:\u{FDD0}[^\u{FDD0}-\u{FDD2}]*\u{FDD2})+|(?:\u{FDD1}[^\u{FDD0}-\u{FDD2}]*\u{FDD2})+");
    let written = |found: &Captures| {
        raised(if found[0].starts_with(RAISE) { '^' } else { '_' }, &found[0].replace([RAISE, LOWER, END], ""))
    };
    // A page may say it twice, by a tag and by a class.
    let text =
        pattern!("[\u{FDD0}\u{FDD1}]([\u{FDD0}\u{FDD1}][^\u{FDD0}-\u{FDD2}]*\u{FDD2})\u{FDD2}").replace_all(text, "$1");
    shifted.replace_all(&shifted.replace_all(&text, written), written).replace([RAISE, LOWER, END], "")
}
