//! The named styles of Word and OpenDocument, and the classes of CSS.

use std::collections::HashMap;

use super::{attribute, setting_of};
use crate::{documents::office::look::Setting, text::pattern};

/// The families that Word's styles and the classes go under. OpenDocument names its own.
pub const WORD: &str = "";
pub const CSS: &str = "css";
/// The name of what Word gives a paragraph without a style, and of what OpenDocument's styles of a family rest on.
pub const UNNAMED: &str = "";
/// Styles may rest on one another in a ring.
const MAX_PARENTS: usize = 32;

#[derive(Default)]
struct Style {
    own: Setting,
    parent: Option<String>,
}

#[derive(Default)]
pub struct Styles {
    families: HashMap<String, HashMap<String, Style>>,
    /// What holds throughout a Word document, unless a style says otherwise.
    pub(super) ground: Setting,
    /// Some look holds only in places that are not worked out, such as the first row of a table.
    pub has_unplaced_look: bool,
}

impl Styles {
    pub fn take_in_xml(&mut self, xml: &str) {
        let styles = pattern!(
            r"(?s)<(?:w:style|style:(?:default-)?style) (?:[^>]*/>|.*?</\w+:(?:default-)?style>)|<w:rPrDefault>.*?</w:rPrDefault>"
        );
        let not_its_own = pattern!(
            r"(?s)<(?:text:list-style|w:rPrChange|w:tblStylePr)\b(?:[^>]*/>|.*?</(?:text:list-style|w:rPrChange|w:tblStylePr)>)"
        );
        for style in styles.find_iter(xml).map(|found| found.as_str()) {
            let mut parts = not_its_own.find_iter(style).map(|found| found.as_str());
            self.has_unplaced_look |= parts.any(|part| part.starts_with("<w:tbl") && setting_of(part).has_a_look());
            let own = setting_of(&not_its_own.replace_all(style, ""));
            if style.starts_with("<w:rPrDefault") {
                self.ground = Setting { lift: None, ..own };
            } else if let Some(name) = attribute(style, "w:styleId") {
                let parent = pattern!(r#"<w:basedOn w:val="([^"]*)"#).captures(style).map(|it| it[1].to_owned());
                *self.style(WORD, name) = Style { own, parent };
                let is_default = matches!(attribute(style, "w:default"), Some("1" | "true" | "on"));
                if is_default && attribute(style, "w:type") == Some("paragraph") {
                    self.style(WORD, UNNAMED).parent = Some(name.to_owned());
                }
            } else if let Some(family) = attribute(style, "style:family") {
                match attribute(style, "style:name") {
                    Some(name) => {
                        let parent = attribute(style, "style:parent-style-name").unwrap_or(UNNAMED);
                        *self.style(family, name) = Style { own, parent: Some(parent.to_owned()) };
                    }
                    // A plain default must not undo the look of the cell or the shape around a paragraph.
                    None if own.has_a_look() => self.style(family, UNNAMED).own = own,
                    None => {}
                }
            }
        }
    }

    pub fn take_in_css(&mut self, css: &str) {
        let css = pattern!(r"(?s)/\*.*?\*/|@[^;{}]*;").replace_all(css, "");
        for rule in pattern!(r"([^{}]*)\{([^{}]*)\}").captures_iter(&css) {
            let setting = setting_of(&rule[2]);
            for selector in rule[1].split(',').filter(|_| setting != Setting::default()) {
                if let Some(class) = pattern!(r"^(?:\s|>|\b(?:body|div|p)\s)*\w*\.([\w-]+)\s*$").captures(selector) {
                    let style = self.style(CSS, &class[1]);
                    style.own = style.own.then(setting);
                } else {
                    // These raise what is raised anyway, or a note's link, or are not about the text.
                    let is_harmless =
                        pattern!(r"@|\b(?:su[bp]|a)\b\S*\s*$|:(?:before|after|marker)").is_match(selector);
                    self.has_unplaced_look |= setting.has_a_look() && !is_harmless;
                }
            }
        }
    }

    fn style(&mut self, family: &str, name: &str) -> &mut Style {
        self.families.entry(family.to_owned()).or_default().entry(name.to_owned()).or_default()
    }

    pub(super) fn has_a_look_in(&self, family: &str) -> bool {
        self.families.get(family).is_some_and(|styles| styles.values().any(|style| style.own.has_a_look()))
    }

    /// What a style says, on top of those that it rests on.
    pub(super) fn get(&self, family: &str, name: &str) -> Setting {
        let Some(styles) = self.families.get(family) else { return Setting::default() };
        let line = std::iter::successors(styles.get(name), |style| styles.get(style.parent.as_ref()?));
        line.take(MAX_PARENTS).fold(Setting::default(), |later, style| style.own.then(later))
    }
}
