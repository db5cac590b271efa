//! The text that a glyph stands for, also in TeX's fonts, which often do not say.

use hayro::{
    hayro_interpret::{font::Glyph, hayro_cmap::BfString},
    kurbo::Rect,
};
use unicode_normalization::UnicodeNormalization;

use super::tex_fonts::{LARGE_SYMBOLS, Told};
use crate::documents::symbol_font;

pub const UNKNOWN: &str = "\u{FFFD}";

/// PDFDocEncoding from 128 on, as far as it differs from Latin-1.
const PDF_DOC: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€";
/// Adobe's private codes for these begin at U+F8EB.
const BRACKET_PIECES: &str = "⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪⎮⎞⎟⎠⎤⎥⎦⎫⎬⎭";

pub fn of(glyph: &Glyph<'_>, told: Option<Told>) -> String {
    let by_code = |table: &str| table.chars().nth(glyph.char_code() as usize);
    let character = match (glyph.as_unicode(), glyph) {
        _ if let Some(told) = told => Some(told.character),
        (Some(BfString::String(text)), _) => return text.replace(is_selector, ""),
        (Some(BfString::Char(character)), _) => Some(character),
        (None, Glyph::Type3(_)) => None,
        (None, Glyph::Outline(outline)) => match outline.outline().control_box() {
            ink if ink.is_zero_area() => Some(' '),
            ink => by_code(LARGE_SYMBOLS).filter(|symbol| hangs(ink) || ("ˆ˜".contains(*symbol) && ink.y0 > 450.0)),
        },
    };
    match character {
        // Ligatures, and the forms that Arabic letters take in a word.
        Some(form @ ('\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')) => form.nfkc().collect(),
        Some(code @ '\u{F020}'..='\u{F0FF}') => in_symbol_font(glyph, code).into(),
        Some(code @ '\u{F8EB}'..='\u{F8FE}') => BRACKET_PIECES.chars().skip(code as usize - 0xF8EB).take(1).collect(),
        // Adobe's private codes for old-style figures and small capitals.
        Some(code @ '\u{F721}'..='\u{F7FF}') => char::from(code as u8).into(),
        Some('\u{AD}') => "-".into(),
        Some(blank) if blank.is_whitespace() => " ".into(),
        Some(character) if !character.is_control() => character.into(),
        _ => UNKNOWN.into(),
    }
}

/// pdfTeX tells the sizes of a bracket apart by these.
fn is_selector(character: char) -> bool {
    ('\u{FE00}'..='\u{FE0E}').contains(&character)
}

/// Word gives private codes for Symbol, and for the fonts of dingbats that it draws bullets with.
fn in_symbol_font(glyph: &Glyph<'_>, code: char) -> char {
    let Glyph::Outline(outline) = glyph else { return code };
    let is_symbol = outline.font_data().and_then(|font| font.postscript_name).is_some_and(|it| it.contains("Symbol"));
    symbol_font::character(code as usize & 0xFF).filter(|_| is_symbol).unwrap_or(code)
}

/// TeX's large symbols hang from their origin, which therefore says nothing of their line.
pub fn hanging_ink(glyph: &Glyph<'_>, told: Option<Told>, text: &str) -> Option<Rect> {
    let ink = || match glyph {
        Glyph::Outline(outline) => Some(outline.outline().control_box()),
        Glyph::Type3(_) => told?.ink,
    };
    let may_hang = text
        .starts_with(|first: char| !first.is_alphanumeric() && (LARGE_SYMBOLS.contains(first) || "∣∥".contains(first)));
    may_hang.then(ink).flatten().filter(|ink| hangs(*ink))
}

fn hangs(ink: Rect) -> bool {
    ink.y1 < 100.0 && ink.y0 < -500.0
}

/// A string that is not drawn, such as a form's value.
pub fn decoded(bytes: &[u8]) -> String {
    let in_pdfs_own =
        |byte: &u8| byte.checked_sub(128).and_then(|at| PDF_DOC.chars().nth(at.into())).unwrap_or(char::from(*byte));
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned(),
        None => bytes.iter().map(in_pdfs_own).collect(),
    }
}
