//! What the text of a slide inherits from its layout, its master and the presentation.

use std::{collections::HashMap, rc::Rc};

use super::{attribute, setting_of};
use crate::{documents::office::look::Setting, text::pattern};

/// One for each level of a list.
pub type Levels = [Setting; 9];

/// The kind of a shape that is no placeholder.
const OTHER: &str = "other";

#[derive(Default)]
pub struct Template {
    by_kind: HashMap<&'static str, Levels>,
    by_index: HashMap<(&'static str, String), Levels>,
}

impl Template {
    /// A presentation, a master or a layout, on top of the one before it.
    fn new(xml: &str, base: &Self) -> Self {
        let mut kinds = base.by_kind.clone();
        let lists = pattern!(r"(?s)<p:(defaultText|title|body|notes)Style>.*?</p:\w+Style>");
        for list in lists.captures_iter(xml) {
            let kind = if &list[1] == "defaultText" { OTHER } else { kind(&list[1]) };
            kinds.insert(kind, with_list(Levels::default(), &list[0]));
        }
        let (mut by_kind, mut by_index) = (kinds.clone(), HashMap::new());
        let shapes: Vec<_> = pattern!(r"(?s)<p:sp\b.*?</p:sp>").find_iter(xml).collect();
        // Of several of a kind, the first one counts.
        for shape in shapes.iter().rev().map(|shape| shape.as_str()) {
            let Some((kind, index)) = shape.find("<p:ph").map(|at| placeholder(&shape[at..])) else { continue };
            let levels = with_list(kinds.get(kind).copied().unwrap_or_default(), shape);
            by_kind.insert(kind, levels);
            by_index.insert((kind, index), levels);
        }
        Self { by_kind, by_index }
    }

    /// For the shape that has this `p:ph` tag, or none.
    pub(super) fn levels(&self, tag: Option<&str>) -> Levels {
        let key = tag.map_or((OTHER, String::new()), placeholder);
        self.by_index.get(&key).or(self.by_kind.get(key.0)).copied().unwrap_or_default()
    }
}

fn placeholder(tag: &str) -> (&'static str, String) {
    (kind(attribute(tag, "type").unwrap_or_default()), attribute(tag, "idx").unwrap_or("0").to_owned())
}

fn kind(name: &str) -> &'static str {
    let name = if name == "ctrTitle" { "title" } else { name };
    ["title", "dt", "ftr", "hdr", "sldNum", "sldImg"].into_iter().find(|kind| *kind == name).unwrap_or("body")
}

pub(super) fn with_list(mut levels: Levels, list: &str) -> Levels {
    for level in pattern!(r"(?s)<a:lvl([1-9])pPr(?:[^>]*/>|.*?</a:lvl\dpPr>)").captures_iter(list) {
        let setting = &mut levels[usize::from(level[1].as_bytes()[0] - b'1')];
        *setting = setting.then(setting_of(&level[0]));
    }
    levels
}

/// Those that have been read, by the name of their part.
#[derive(Default)]
pub struct Templates(HashMap<String, Rc<Template>>);

impl Templates {
    /// The one that this part of a package rests on. `read` gives the text of any part.
    pub fn under(&mut self, part: &str, read: &mut impl FnMut(&str) -> String) -> Rc<Template> {
        let Some((folder, file)) = part.strip_prefix("ppt/").and_then(|name| name.split_once('/')) else {
            return Rc::default();
        };
        let link = match folder {
            "slides" => Some(pattern!(r#"slideLayouts/[^"]+"#)),
            "slideLayouts" => Some(pattern!(r#"slideMasters/[^"]+"#)),
            "notesSlides" => Some(pattern!(r#"notesMasters/[^"]+"#)),
            _ => None,
        };
        let links = read(&format!("ppt/{folder}/_rels/{file}.rels"));
        let name = link.and_then(|link| link.find(&links)).map_or("presentation.xml", |found| found.as_str());
        let name = format!("ppt/{name}");
        if !self.0.contains_key(&name) {
            let template = Template::new(&read(&name), &self.under(&name, read));
            self.0.insert(name.clone(), Rc::new(template));
        }
        Rc::clone(&self.0[&name])
    }
}
