//! Puts the look of each run into its text, in the formats that are XML.

use std::collections::HashMap;

use regex::Captures;

use super::look::{END, LOWER, Look, RAISE, SYMBOL_FONT};
use crate::{documents::symbol_font, text::pattern};

/// The look of each style that has one, by its name.
#[derive(Default)]
pub struct Styles(HashMap<String, Look>);

impl Styles {
    pub fn take_in_xml(&mut self, xml: &str) {
        let styles =
            pattern!(r#"(?s)<(?:w|style):style [^>]*?\b(?:styleId|name)="([^"]+)"(?:[^>]*/>|.*?</\w+:style>)"#);
        for style in styles.captures_iter(xml) {
            self.0.insert(style[1].to_owned(), self.look(&style[0]));
        }
    }

    pub fn take_in_css(&mut self, css: &str) {
        let css = pattern!(r"(?s)/\*.*?\*/|@[^;{}]*;").replace_all(css, "");
        for rule in pattern!(r"([^{}]*)\{([^{}]*)\}").captures_iter(&css) {
            let look = self.look(&rule[2]);
            // One that holds only within a certain element is passed over.
            let class = |selector| pattern!(r"^(?:\s|>|\b(?:body|div|p)\s)*\w*\.([\w-]+)\s*$").captures(selector);
            let classes = rule[1].split(',').filter(|_| look != Look::default()).filter_map(class);
            self.0.extend(classes.map(|class| (class[1].to_owned(), look)));
        }
    }

    /// What these properties say, on top of the styles that they name.
    fn look(&self, properties: &str) -> Look {
        let named = pattern!(r#"(?:(?:basedOn|rStyle) w:val|style-name|\bclass)="([^"]+)""#).captures(properties);
        let styles = named.iter().flat_map(|names| names[1].split(' ')).filter_map(|name| self.0.get(name));
        let mut look = styles.copied().find(|look| *look != Look::default()).unwrap_or_default();
        let shift = pattern!(
            r#"(?:vertAlign (?:w:)?val|text-position| baseline)="(?:(sub|-[1-9])|(super|[1-9])|baseline|0)|vertical-align\s*:\s*(?:(sub)|(super))"#
        );
        if let Some(found) = shift.captures(properties) {
            look.mark = found.get(1).or(found.get(3)).map(|_| LOWER).or(found.get(2).or(found.get(4)).map(|_| RAISE));
        }
        // A style sheet may also move small text by a length.
        let moved = pattern!(r"(?:vertical-align\s*:\s*(?<down>-)?|[\s;]top\s*:\s*(?<up>-)?)(?:0?\.[2-6]\d*em|[2-6]\d%|[2-9](?:\.\d+)?p[xt])")
            .captures(properties);
        if let Some(moved) =
            moved.filter(|_| pattern!(r"font-size\s*:\s*(?:0?\.[5-8]|[5-8]\d%|small)").is_match(properties))
        {
            let is_up = moved.name("up").is_some() || (moved[0].starts_with('v') && moved.name("down").is_none());
            look.mark = Some(if is_up { RAISE } else { LOWER });
        }
        look.has_symbol_signs = properties.contains(r#"<a:sym typeface="Symbol""#);
        // LibreOffice numbers the fonts that it declares twice.
        let font = pattern!(
            r#"(?:(?:w:ascii|rFont val|a:latin typeface|style:font-name)="|font-family\s*:[\s'"]*)([^\d"',;]*)"#
        );
        look.is_symbol = font.captures(properties).map_or(look.is_symbol, |font| font[1].trim() == SYMBOL_FONT);
        look
    }
}

pub fn spelt_out(xml: &str, styles: &Styles) -> String {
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
    pattern!(r"<(/?)(su[bp])(?: [^>/]*)?>").replace_all(&with_looks(&xml, styles), tagged).into_owned()
}

fn with_looks(xml: &str, styles: &Styles) -> String {
    let runs = pattern!(
        r#"(?x)
        (?: <(?:text:)?span\ [^>]*[^>/]>
          | (?: <(?:w:)?rPr> (?:<[^>]*/>)* </(?:w:)?rPr>
              | <a:rPr\ [^>/]* (?: /> | > (?:</?a:[^r][^>]*>)* </a:rPr> ) )
            (?:<w:(?:lastRenderedPageBreak|tab|br)/>)* <(?:[wa]:)?t(?:\ [^>]*)?> )"#
    );
    // A document repeats a few sets of properties, and reading one costs more than finding it.
    let mut known = HashMap::new();
    let (mut shown, mut done) = (String::with_capacity(xml.len()), 0);
    for run in runs.find_iter(xml) {
        let (mut look, lift) =
            *known.entry(run.as_str()).or_insert_with(|| (styles.look(run.as_str()), lift(run.as_str())));
        if look == Look::default() && lift == 0 {
            continue;
        }
        let texts = pattern!(r"^(?:[^<]|</w:t><w:t(?: [^>]*)?>|</?(?:i|em)>)*(?:[^<\s>]|</(?:i|em)>)");
        let Some(text) = texts.find(&xml[run.end()..]) else { continue };
        let plain = pattern!("</?w:t[^>]*>").replace_all(text.as_str(), "");
        look.mark = look.mark.or(Look::mark_lifted(lift, plain.chars().count()));
        let as_shown = |piece: &Captures| match piece[0].starts_with('<') {
            true => piece[0].to_owned(),
            false => {
                let text: String =
                    html_escape::decode_html_entities(&piece[0]).chars().map(|it| look.shows(it)).collect();
                html_escape::encode_text(&text).into_owned()
            }
        };
        shown += &xml[done..run.end()];
        shown.extend(look.mark);
        shown += &pattern!("<[^>]*>|[^<]+").replace_all(&plain, as_shown);
        shown.extend(look.mark.map(|_| END));
        done = run.end() + text.end();
    }
    shown + &xml[done..]
}

fn lift(properties: &str) -> i32 {
    pattern!(r#"w:position w:val="(-?\d+)""#).captures(properties).and_then(|it| it[1].parse().ok()).unwrap_or(0)
}

fn symbol(attributes: &str) -> Option<char> {
    let code = pattern!(r#"char="(?:[Ff]0|00)?(\w\w)""#).captures(attributes)?;
    let code = usize::from_str_radix(&code[1], 16).ok().filter(|_| attributes.contains(r#"font="Symbol""#))?;
    symbol_font::character(code)
}
