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

/// The mark for each character style that raises or lowers its text.
#[derive(Default)]
pub struct Styles(HashMap<String, char>);

impl Styles {
    pub fn take_in(&mut self, xml: &str) {
        let styles =
            pattern!(r#"(?s)<(?:w|style):style [^>]*?\b(?:styleId|name)="([^"]+)"(?:[^>]*/>|.*?</\w+:style>)"#);
        let shift = pattern!(r#"(?:vertAlign w:val|text-position)="(?:(sub|-[1-9])|super|[1-9])"#);
        for style in styles.captures_iter(xml) {
            let mark = shift.captures(&style[0]).map(|found| if found.get(1).is_some() { LOWER } else { RAISE });
            self.0.extend(mark.map(|mark| (style[1].to_owned(), mark)));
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
          | <w:rStyle\ w:val="(?<word>[^"]+)"\s*/> (?:<[^>]*/>)* </w:rPr> <w:t(?:\ [^>]*)?>
          | <(?<tag>su[bp])(?:\ [^>]*)?> )
        (?<text> [^<\u{FDD0}\u{FDD1}]* [^<\s\u{FDD0}\u{FDD1}] )"#
    );
    let marked = |found: &Captures| {
        let by_tag = found.name("tag").map(|tag| if tag.as_str() == "sub" { LOWER } else { RAISE });
        let by_style = found.name("style").or(found.name("word")).and_then(|it| styles.0.get(it.as_str()).copied());
        by_tag
            .or(by_style)
            .map_or_else(|| found[0].to_owned(), |mark| format!("{}{mark}{}{END}", &found["run"], &found["text"]))
    };
    styled.replace_all(&xml, marked).into_owned()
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
    symbol_font::character(code)
}
