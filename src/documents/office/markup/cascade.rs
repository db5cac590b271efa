//! Follows the elements of a part, each of which hands its look down to those within it, and rewrites their text.

use std::collections::HashMap;

use regex::Captures;

use super::{
    Styles, Template, attribute,
    columns::CELL_STYLES,
    setting_of,
    slides::{Levels, with_list},
    styles::{CSS, UNNAMED, WORD},
};
use crate::{
    documents::office::look::{END, Setting},
    text::pattern,
};

/// How far an end tag is looked for, since HTML leaves some elements open.
const MAX_UNCLOSED: usize = 16;

pub fn with_looks(xml: &str, styles: &Styles, template: &Template) -> String {
    let mut cascade =
        Cascade { xml, styles, template, open: Vec::new(), known: HashMap::new(), levels: Levels::default() };
    let (mut shown, mut done) = (String::with_capacity(xml.len()), 0);
    for tag in pattern!(r#"</?[A-Za-z](?:[^<>"]|"[^"<]*")*>"#).find_iter(xml) {
        if tag.start() < done {
            continue;
        }
        cascade.take_in(tag);
        let Some(element) = cascade.open.last().filter(|it| it.setting.has_a_look() && it.holds_text()) else {
            continue;
        };
        // An exponent stays whole where a part of it is in italics.
        let texts = match element.name {
            "i" | "em" => pattern!("^[^<]*"),
            _ => pattern!(r"^(?:[^<]|</w:t><w:t(?: [^>]*)?>|</?(?:i|em)>)*"),
        };
        let text = texts.find(&xml[tag.end()..]).map_or_default(|found| found.as_str());
        shown += &xml[done..tag.end()];
        shown += &as_shown(text, element.setting);
        done = tag.end() + text.len();
    }
    shown + &xml[done..]
}

fn as_shown(text: &str, setting: Setting) -> String {
    let blank = pattern!(r"(?:\s|</?w:t[^>]*>|<(?:i|em)>)*$").find(text).map_or(text.len(), |found| found.start());
    let (ink, blank) = text.split_at(blank);
    let characters = pattern!("<[^>]*>").replace_all(ink, "").chars().count();
    let look = setting.look_of(characters);
    let shown = pattern!("<[^>]*>|[^<]+").replace_all(ink, |piece: &Captures| match piece[0].starts_with('<') {
        true => piece[0].to_owned(),
        false => {
            let text: String = html_escape::decode_html_entities(&piece[0]).chars().map(|it| look.shows(it)).collect();
            html_escape::encode_text(&text).into_owned()
        }
    });
    match look.mark.filter(|_| characters > 0) {
        Some(mark) => format!("{mark}{shown}{END}{blank}"),
        None => format!("{shown}{blank}"),
    }
}

struct Element<'a> {
    name: &'a str,
    start: usize,
    setting: Setting,
}

impl Element<'_> {
    fn holds_text(&self) -> bool {
        match self.name.split_once(':') {
            Some((prefix, name)) => prefix == "text" || (name == "t" && prefix != "m"),
            None => !["style", "script"].contains(&self.name),
        }
    }
}

struct Cascade<'a> {
    xml: &'a str,
    styles: &'a Styles,
    template: &'a Template,
    open: Vec<Element<'a>>,
    /// A document repeats a few sets of properties, and reading one costs more than finding it.
    known: HashMap<&'a str, Setting>,
    /// Of the current shape on a slide.
    levels: Levels,
}

impl<'a> Cascade<'a> {
    fn take_in(&mut self, found: regex::Match<'a>) {
        let tag = found.as_str();
        let name =
            tag.trim_start_matches(['<', '/']).split([' ', '\t', '\r', '\n', '/', '>']).next().unwrap_or_default();
        if !tag.starts_with("</") && !["<i>", "<em>"].contains(&tag) {
            let setting = self.enter(name, tag);
            self.open.push(Element { name, start: found.start(), setting });
        }
        if (tag.starts_with("</") || tag.ends_with("/>"))
            && let Some(depth) = self.open.iter().rev().take(MAX_UNCLOSED).position(|it| it.name == name)
        {
            let at = self.open.len() - 1 - depth;
            let whole = &self.xml[self.open[at].start..found.end()];
            self.open.truncate(at);
            self.leave(name, whole);
        }
    }

    /// That of the open element which is so many steps further out.
    fn outer(&self, steps: usize) -> Setting {
        self.open.iter().nth_back(steps).map_or_default(|element| element.setting)
    }

    fn enter(&mut self, name: &str, tag: &'a str) -> Setting {
        let outer = self.outer(0);
        let style = |family, key| self.styles.get(family, attribute(tag, key).unwrap_or(UNNAMED));
        match name {
            "w:p" => self.word_paragraph(outer, UNNAMED),
            "text:p" | "text:h" => outer.then(style("paragraph", "text:style-name")),
            "text:span" | "text:a" => outer.then(style("text", "text:style-name")),
            // These stand within a paragraph or a cell, and take nothing from it.
            "w:tbl" | "w:txbxContent" | "text:note" | "office:annotation" => Setting::default(),
            "table:table-cell" => style(CELL_STYLES, "table:style-name"),
            _ if name == "draw:frame" || (name.starts_with("draw:") && tag.contains(":style-name=")) => {
                let shape = style("graphic", "draw:style-name").then(style("presentation", "presentation:style-name"));
                shape.then(style("paragraph", "draw:text-style-name"))
            }
            "p:sp" | "a:tc" | "p:ph" => {
                self.levels = self.template.levels((name == "p:ph").then_some(tag));
                outer
            }
            "a:p" => self.levels[0],
            _ if !name.contains(':') && ["class=", "style=", "face="].iter().any(|it| tag.contains(it)) => {
                outer.then(self.in_html(name, tag))
            }
            _ => outer,
        }
    }

    /// Office has properties as elements, which speak for one further out.
    fn leave(&mut self, name: &str, whole: &'a str) {
        let is_within =
            |names: &[&str]| self.open.iter().rev().map(|it| it.name).take(names.len()).eq(names.iter().copied());
        let is_in_a_run = || self.open.last().is_some_and(|it| matches!(it.name.rsplit(':').next(), Some("r" | "fld")));
        let value = || attribute(whole, "w:val").unwrap_or(UNNAMED);
        let (steps, setting) = match name {
            "w:pStyle" if is_within(&["w:pPr", "w:p"]) => (1, self.word_paragraph(self.outer(2), value())),
            "w:tblStyle" if is_within(&["w:tblPr", "w:tbl"]) => (1, self.styles.get(WORD, value())),
            "w:rStyle" if is_within(&["w:rPr", "w:r"]) => (1, self.outer(1).then(self.styles.get(WORD, value()))),
            "a:pPr" if is_within(&["a:p"]) => {
                let level = attribute(whole, "lvl").and_then(|it| it.parse().ok()).unwrap_or(0usize);
                (0, self.levels.get(level).copied().unwrap_or_default())
            }
            _ if name.rsplit(':').next() == Some("rPr") && is_in_a_run() => (0, self.outer(0).then(self.read(whole))),
            "a:lstStyle" => return self.levels = with_list(self.levels, whole),
            _ => return,
        };
        self.open.iter_mut().nth_back(steps).into_iter().for_each(|element| element.setting = setting);
    }

    fn read(&mut self, properties: &'a str) -> Setting {
        *self.known.entry(properties).or_insert_with(|| setting_of(properties))
    }

    /// A paragraph that is lifted as a whole has no exponent.
    fn word_paragraph(&self, table: Setting, style: &str) -> Setting {
        Setting { lift: None, ..self.styles.ground.then(table).then(self.styles.get(WORD, style)) }
    }

    fn in_html(&mut self, name: &str, tag: &'a str) -> Setting {
        let classes = attribute(tag, "class").unwrap_or_default().split_whitespace();
        let by_class = classes.fold(Setting::default(), |sum, class| sum.then(self.styles.get(CSS, class)));
        let setting = by_class.then(self.read(tag));
        // A block hands down its font, but cannot be raised.
        let is_inline = ["span", "a", "b", "i", "em", "strong", "small", "font"].contains(&name);
        Setting { mark: setting.mark.filter(|_| is_inline), ..setting }
    }
}
