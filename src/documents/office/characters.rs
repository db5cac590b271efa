//! Symbols and raised text, which the converter drops: 10³ µg must not become 103 g.

use std::collections::HashMap;

use regex::Captures;

use crate::{
    documents::symbol_font,
    text::{pattern, raised},
};

/// Unicode non-characters, which carry raised and lowered text through the converter.
const RAISE: char = '\u{FDD0}';
const LOWER: char = '\u{FDD1}';
const END: char = '\u{FDD2}';
const LEVEL: &str = r#"vertAlign w:val="baseline""#;

/// The mark for each character style that raises or lowers its text.
#[derive(Default)]
pub struct Styles(HashMap<String, Option<char>>);

impl Styles {
    pub fn take_in(&mut self, xml: &str) {
        let styles =
            pattern!(r#"(?s)<(?:w|style):style [^>]*?\b(?:styleId|name)="([^"]+)"(?:[^>]*/>|.*?</\w+:style>)"#);
        let shift = pattern!(r#"(?:vertAlign w:val|text-position)="(?:(sub|-[1-9])|super|[1-9])"#);
        for style in styles.captures_iter(xml) {
            let own = shift.captures(&style[0]).map(|found| if found.get(1).is_some() { LOWER } else { RAISE });
            let parent = pattern!(r#"(?:basedOn w:val|parent-style-name)="([^"]+)""#).captures(&style[0]);
            let mark = own.or_else(|| *self.0.get(&parent?[1])?);
            self.0.insert(style[1].to_owned(), mark.filter(|_| !style[0].contains(LEVEL)));
        }
    }
}

pub fn spelt_out(xml: &str, styles: &Styles) -> String {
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
    let xml = shifted.replace_all(&xml, marked);
    let styled = pattern!(
        r#"(?x)
        (?<run>
            <text:span\ text:style-name="(?<style>[^"]+)">
          | <w:rPr> (?<properties> (?:<[^>]*/>)* <w:(?:rStyle|position)\ [^>]*/> (?:<[^>]*/>)* ) </w:rPr>
            (?:<w:lastRenderedPageBreak/>)? <w:t(?:\ [^>]*)?> )
        (?<text> [^<\u{FDD0}\u{FDD1}]* [^<\s\u{FDD0}\u{FDD1}] )"#
    );
    let marked = |found: &Captures| {
        let properties = found.name("properties").map_or_default(|it| it.as_str());
        let named = pattern!(r#"rStyle w:val="([^"]+)""#).captures(properties).and_then(|it| it.get(1));
        let by_style = found.name("style").or(named).and_then(|it| *styles.0.get(it.as_str())?);
        // Longer text is lifted to stand level with a picture.
        let is_lifted = found["text"].len() < 8 && pattern!(r#"position w:val="(?:[4-9]|\d\d)""#).is_match(properties);
        let mark = by_style.filter(|_| !properties.contains(LEVEL)).or(is_lifted.then_some(RAISE));
        mark.map_or_else(|| found[0].to_owned(), |mark| format!("{}{mark}{}{END}", &found["run"], &found["text"]))
    };
    let tagged = |found: &Captures| match (&found[1], &found[2]) {
        ("", tag) => format!("{}{}", &found[0], if tag == "sub" { LOWER } else { RAISE }),
        _ => format!("{END}{}", &found[0]),
    };
    pattern!(r"<(/?)(su[bp])(?: [^>/]*)?>").replace_all(&styled.replace_all(&xml, marked), tagged).into_owned()
}

/// Word may split one exponent over several runs. An exponent's own comes first.
pub fn with_exponents(text: &str) -> String {
    let shifted = pattern!("(?:\u{FDD0}[^\u{FDD0}-\u{FDD2}]*\u{FDD2})+|(?:\u{FDD1}[^\u{FDD0}-\u{FDD2}]*\u{FDD2})+");
    let written = |found: &Captures| {
        raised(if found[0].starts_with(RAISE) { '^' } else { '_' }, &found[0].replace([RAISE, LOWER, END], ""))
    };
    shifted.replace_all(&shifted.replace_all(text, written), written).replace([RAISE, LOWER, END], "")
}

fn symbol(attributes: &str) -> Option<char> {
    let code = pattern!(r#"char="(?:[Ff]0|00)?(\w\w)""#).captures(attributes)?;
    let code = usize::from_str_radix(&code[1], 16).ok().filter(|_| attributes.contains(r#"font="Symbol""#))?;
    symbol_font::character(code)
}
