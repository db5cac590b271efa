//! The formats of a workbook's cells. The converter reads no font, but it puts a format's literals around each value.
//! So a cell whose font has a look gets a format with marks, and what stands between them is rewritten afterwards.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use regex::Captures;

use super::{
    look::{END, LOWER, Look, RAISE},
    markup::{attribute, setting_of},
    number_formats::{self, outline, sections},
};
use crate::text::pattern;

const OPEN: char = '\u{FDD6}';
const CLOSE: char = '\u{FDD7}';
const IN_SYMBOL: char = '\u{FDD8}';
/// These begin a run that has a font of its own, and one that has the cell's.
pub const OWN_FONT: char = '\u{FDD9}';
const CELLS_FONT: char = '\u{FDDA}';
/// Far above those that a workbook uses.
const FIRST_NEW_ID: usize = 0x4000;

#[derive(Default)]
pub struct CellFormats {
    pub fonts: Vec<Look>,
    /// The workbook's own, by their id.
    pub codes: BTreeMap<usize, String>,
    marked: HashMap<(usize, Look), usize>,
}

impl CellFormats {
    /// The id of the number format to give a cell that has this one and this font.
    pub fn id_with_font(&mut self, id: usize, font: usize) -> usize {
        let next = FIRST_NEW_ID + self.marked.len();
        match self.fonts.get(font).filter(|look| **look != Look::default()) {
            Some(look) => *self.marked.entry((id, *look)).or_insert(next),
            None => id,
        }
    }

    /// To be defined after the workbook's own, whose place they then take.
    pub fn definitions(&self) -> BTreeMap<usize, String> {
        let mut codes: BTreeMap<_, _> = number_formats::unrounded(&self.codes).collect();
        for (&(id, look), new_id) in &self.marked {
            // The converter asks only which parts of a date are shown.
            let built_in = match id {
                14..=17 => "yyyy-mm-dd",
                18..=21 | 45 | 47 => "h:mm:ss",
                22 => "yyyy-mm-dd h:mm",
                46 => "[h]:mm:ss",
                _ => "General",
            };
            codes.insert(*new_id, with_marks(codes.get(&id).map_or(built_in, String::as_str), look));
        }
        codes
    }
}

fn with_marks(code: &str, look: Look) -> String {
    // The converter takes any other code for General, and would drop the marks with it.
    let is_read = pattern!(r"^(?i:[-+0.,%$(): /@;ymdhs]|general|am/pm|a/p)+$").is_match(&outline(code));
    let mut sections = sections(if is_read { code } else { "General" });
    if sections.len() < 4 && !sections.iter().any(|section| outline(section).contains('@')) {
        sections.push("@".to_owned());
    }
    let opening: String = [Some(OPEN), look.mark, look.is_symbol.then_some(IN_SYMBOL)].into_iter().flatten().collect();
    for section in sections.iter_mut().filter(|section| !section.is_empty()) {
        *section = format!(r#""{opening}"{section}"{CLOSE}""#);
    }
    sections.join(";")
}

/// Gives the converter's text the looks that the marks ask for.
pub fn with_looks(text: &str) -> String {
    // The converter puts a number's sign before all literals.
    let cells = pattern!("(-?)\u{FDD6}([\u{FDD0}\u{FDD1}]?)(\u{FDD8}?)([^\u{FDD6}\u{FDD7}]*)\u{FDD7}");
    let shown = cells.replace_all(text, |cell: &Captures| {
        let (_, [sign, mark, symbol, value]) = cell.extract();
        let mark = [RAISE, LOWER].into_iter().find(|it| mark.contains(*it));
        let look = Look { mark, is_symbol: !symbol.is_empty(), ..Look::default() };
        let value = format!("{CELLS_FONT}{sign}{value}");
        let runs = pattern!("\u{FDDA}([^\u{FDD9}\u{FDDA}]+)");
        runs.replace_all(&value, |run: &Captures| as_shown(&run[1], look)).into_owned()
    });
    shown.replace([OWN_FONT, CELLS_FONT], "")
}

fn as_shown(markdown: &str, look: Look) -> String {
    let ink = markdown.trim_end();
    // A number's exponent is not a letter that was typed.
    let shown = pattern!(r"&amp;|\dE[+-]?\d|\\?(.)").replace_all(ink, |found: &Captures| {
        let character = found.get(1).and_then(|it| it.as_str().chars().next());
        let other = character.map(|it| look.shows(it)).filter(|shown| Some(*shown) != character);
        other.map_or_else(|| found[0].to_owned(), String::from)
    });
    let blank = &markdown[ink.len()..];
    look.mark.map_or_else(|| format!("{shown}{blank}"), |mark| format!("{mark}{shown}{END}{blank}"))
}

pub fn in_xlsx_styles(xml: &str) -> String {
    let mut formats = CellFormats::default();
    // Conditional formats, further on, have fonts too, and use the same ids for other codes.
    let up_to = |end: &regex::Regex| end.find(xml).map_or_default(|end| &xml[..end.start()]);
    for format in pattern!(r#"<(?:\w+:)?numFmt (?:[^>"]|"[^"]*")*>"#).find_iter(up_to(pattern!(r"</(?:\w+:)?numFmts>")))
    {
        let id = attribute(format.as_str(), "numFmtId").and_then(|id| id.parse().ok());
        let code = attribute(format.as_str(), "formatCode").map(html_escape::decode_html_entities);
        formats.codes.extend(id.zip(code.map(Cow::into_owned)));
    }
    let fonts = pattern!(r"(?s)<(?:\w+:)?font\b(?:[^>]*/>|.*?</(?:\w+:)?font>)")
        .find_iter(up_to(pattern!(r"</(?:\w+:)?fonts>")));
    formats.fonts = fonts.map(|font| setting_of(font.as_str()).look()).collect();
    let xml = pattern!(r"(<(?:\w+:)?xf)(\s[^>]*>|/?>)").replace_all(xml, |style: &Captures| {
        let number = |name| attribute(&style[0], name).and_then(|it| it.parse().ok()).unwrap_or(0);
        let id = formats.id_with_font(number("numFmtId"), number("fontId"));
        format!(r#"{} numFmtId="{id}"{}"#, &style[1], pattern!(r#"\snumFmtId=["']\d*["']"#).replace(&style[2], ""))
    });
    let with_definitions = |end: &Captures| {
        let (end, [prefix]) = end.extract();
        let element = |(id, code): (usize, String)| {
            let code = html_escape::encode_double_quoted_attribute(&code);
            format!(r#"<{prefix}numFmt numFmtId="{id}" formatCode="{code}"/>"#)
        };
        let elements: String = formats.definitions().into_iter().map(element).collect();
        format!("<{prefix}numFmts>{elements}</{prefix}numFmts>{end}")
    };
    pattern!(r"</((?:\w+:)?)styleSheet>").replace(&xml, with_definitions).into_owned()
}

/// Marks each run of a string by whose font it has.
pub fn in_xlsx_strings(xml: &str) -> Cow<'_, str> {
    pattern!(r"<((?:\w+:)?)r>\s*(<(?:\w+:)?rPr\b)?").replace_all(xml, |run: &Captures| {
        let (prefix, mark) = (&run[1], if run.get(2).is_some() { OWN_FONT } else { CELLS_FONT });
        format!("<{prefix}r><{prefix}t>{mark}</{prefix}t></{prefix}r>{}", &run[0])
    })
}
