//! Puts the look of each run into its text, in the formats that are XML.

mod cascade;
mod columns;
mod properties;
mod slides;
mod styles;

use regex::Captures;

pub use self::{
    properties::setting_of,
    slides::{Template, Templates},
    styles::Styles,
};
use super::look::{END, LOWER, RAISE};
use crate::{documents::symbol_font, text::pattern};

pub fn spelt_out(xml: &str, styles: &Styles, template: &Template) -> String {
    let signs = pattern!(r"<w:noBreakHyphen\s*/>|<w:sym ([^>]*)/>");
    let former_formats = pattern!(r"(?s)<w:rPrChange [^>]*[^/]>.*?</w:rPrChange>");
    let xml = former_formats.replace_all(xml, "");
    let xml = signs.replace_all(&xml, |found: &Captures| {
        let character = found.get(1).map_or(Some('-'), |attributes| symbol(attributes.as_str()));
        format!("<w:t>&#{};</w:t>", u32::from(character.unwrap_or(char::REPLACEMENT_CHARACTER)))
    });
    let tagged = |found: &Captures| match (&found[1], &found[2]) {
        ("", tag) => format!("{}{}", &found[0], if tag == "sub" { LOWER } else { RAISE }),
        _ => format!("{END}{}", &found[0]),
    };
    let shown = cascade::with_looks(&columns::with_cell_styles(&xml, styles), styles, template);
    pattern!(r"<(/?)(su[bp])(?: [^>/]*)?>").replace_all(&shown, tagged).into_owned()
}

fn symbol(attributes: &str) -> Option<char> {
    let code = pattern!(r#"char="(?:[Ff]0|00)?(\w\w)""#).captures(attributes)?;
    let code = usize::from_str_radix(&code[1], 16).ok().filter(|_| attributes.contains(r#"font="Symbol""#))?;
    symbol_font::character(code)
}

/// The value of an attribute in the tag that this text begins with.
pub fn attribute<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = xml;
    loop {
        let (before, value) = rest.split_at(rest.find(['"', '\'', '>'])?);
        let quote = value.chars().next().filter(|it| *it != '>')?;
        let (value, after) = value[1..].split_once(quote)?;
        if before.trim_end_matches(['=', ' ']).strip_suffix(name).is_some_and(|it| it.ends_with(char::is_whitespace)) {
            return Some(value);
        }
        rest = after;
    }
}
