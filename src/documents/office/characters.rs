//! Symbols and raised text, which the converter drops: 10³ µg must not become 103 g.

use regex::Captures;

use crate::{documents::html::raised, text::pattern};

/// Unicode non-characters, which carry raised and lowered text through the converter.
const RAISE: char = '\u{FDD0}';
const LOWER: char = '\u{FDD1}';
const END: char = '\u{FDD2}';
/// The Symbol font's characters, from these codes on.
const SYMBOLS: [(usize, &str); 2] = [
    (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    (0xA1, "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
];

pub fn spelt_out(xml: &str) -> String {
    let symbols = pattern!(r"<w:noBreakHyphen\s*/>|<w:sym ([^>]*)/>");
    let xml = symbols.replace_all(xml, |found: &Captures| {
        let character = found.get(1).map_or(Some('-'), |attributes| symbol(attributes.as_str()));
        format!("<w:t>&#{};</w:t>", u32::from(character.unwrap_or(char::REPLACEMENT_CHARACTER)))
    });
    let shifted = pattern!(
        r#"(?x)
        (?<run>
          (?: vertAlign\ (?:w:)?val="(?:superscript|(?<sub>subscript))"\s*/> (?:<[^>]*/>)* </(?:w:)?rPr>
            | \ baseline="(?<minus>-)?[1-9]\d*" [^>/]* (?: /> | > (?:</?a:[^r][^>]*>)* </a:rPr> ) )
          (?:<w:lastRenderedPageBreak/>)? <(?:[wa]:)?t(?:\ [^>]*)?> )
        (?<text> (?: [^<] | </w:t><w:t(?:\ [^>]*)?> )* [^<\s>] )"#
    );
    let marked = |found: &Captures| {
        let mark = if found.name("sub").or(found.name("minus")).is_some() { LOWER } else { RAISE };
        format!("{}{mark}{}{END}", &found["run"], &found["text"])
    };
    shifted.replace_all(&xml, marked).into_owned()
}

/// Word may split one exponent over several runs.
pub fn with_exponents(text: &str) -> String {
    let shifted = pattern!("(?:\u{FDD0}[^\u{FDD2}]*\u{FDD2})+|(?:\u{FDD1}[^\u{FDD2}]*\u{FDD2})+");
    let written = |found: &Captures| {
        raised(if found[0].starts_with(RAISE) { '^' } else { '_' }, &found[0].replace([RAISE, LOWER, END], ""))
    };
    shifted.replace_all(text, written).into_owned()
}

fn symbol(attributes: &str) -> Option<char> {
    let code = pattern!(r#"char="(?:[Ff]0|00)?(\w\w)""#).captures(attributes)?;
    let code = usize::from_str_radix(&code[1], 16).ok().filter(|_| attributes.contains(r#"font="Symbol""#))?;
    SYMBOLS.iter().find_map(|(first, characters)| characters.chars().nth(code.checked_sub(*first)?))
}
