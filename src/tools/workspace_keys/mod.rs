//! The keys in a workspace's own `.env` files, login files and scripts, which are kept from the model like Rhea's.

mod env_file;
mod login_file;
mod script;
mod values;

use std::{cmp::Reverse, collections::VecDeque, fs, io::Read, ops::Range, path::PathBuf};

use super::{ToolError, mistake};
use crate::{
    config::fragments,
    json::to_json,
    message::Object,
    text::pattern,
    workspace::{Intent, Place, Workspace},
};

/// No program has these words by chance, so a call that has them can be refused.
const PLACEHOLDER: &str = "[redacted workspace key]";
/// The search goes level by level, so these are the names nearest the top.
const MAX_NAMES: usize = 20_000;
const MAX_FILE_BYTES: usize = 256 << 10;
/// Its plots come between its cells.
const MAX_NOTEBOOK_BYTES: usize = 16 << 20;
/// Of all scripts together.
const MAX_SCRIPT_BYTES: usize = 64 << 20;
/// Every result is searched for each. A key takes up to three.
const MAX_MASKS: usize = 3000;
const PACKAGES: [&str; 4] = [".git", "node_modules", "site-packages", "__pycache__"];

/// A text to hide, and what is shown in its place.
type Mask = (String, String);
type Search = fn(&str) -> Vec<Mask>;

#[derive(Default)]
pub struct Masks(Vec<Mask>);

impl Masks {
    /// Blocks.
    pub fn find(workspace: &Workspace) -> Self {
        let root = &workspace.folders.root;
        let (mut folders, mut names_left) = (VecDeque::from([root.clone()]), MAX_NAMES);
        let (mut masks, mut scripts) = (Vec::new(), Vec::new());
        while let Some(folder) = folders.pop_front().filter(|_| names_left > 0) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(names_left) {
                names_left -= 1;
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                let is_a_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                folders.extend((is_a_folder && !PACKAGES.contains(&&*name)).then(|| path.clone()));
                let (path, search): (_, Search) = match is_a_folder {
                    true if name == ".git" => (path.join("config"), login_file::masks),
                    false if holds_settings(&name) => (path, env_file::masks),
                    false if let Some(search) = login_file::search_for(&name) => (path, search),
                    false if let Some(search) = path.strip_prefix(root).ok().and_then(script::search_for) => {
                        scripts.push((path, search));
                        continue;
                    }
                    _ => continue,
                };
                let read = || text_of(&workspace.locate(path.to_str()?, Intent::Read).ok()?, MAX_FILE_BYTES);
                if let Some(text) = (masks.len() < MAX_MASKS).then(read).flatten() {
                    masks.extend(private_keys(&text).chain(search(&text)));
                }
            }
        }
        masks.extend(in_scripts(workspace, scripts).take(MAX_MASKS));
        Self::of(masks)
    }

    fn of(mut masks: Vec<Mask>) -> Self {
        masks.truncate(MAX_MASKS);
        // One may be a part of another.
        masks.sort_by_key(|(secret, _)| Reverse(secret.len()));
        masks.dedup();
        Self(masks)
    }

    pub fn apply(&self, text: &mut String) {
        for (secret, shown) in &self.0 {
            fragments::hide(text, places(text, secret, shown).collect(), shown);
        }
        for (secret, shown) in &self.0 {
            let Some((label, _)) = shown.split_once(PLACEHOLDER) else { continue };
            fragments::hide(text, cut_places(text, secret, label), &shown[..label.len() + PLACEHOLDER.len()]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hides_part_of(&self, text: &str) -> bool {
        let mut shown = text.to_owned();
        self.apply(&mut shown);
        shown != text
    }

    /// Refuses a call that may put the placeholder which the model saw in the place of a real key.
    pub fn spare_from(&self, arguments: &Object) -> Result<(), ToolError> {
        if self.is_empty() || !to_json(arguments).contains(PLACEHOLDER) {
            return Ok(());
        }
        mistake(format!(
            "Nothing was done: {PLACEHOLDER} stands for a key. Leave such lines as they are, and change or copy the \
             rest without quoting them."
        ))
    }
}

/// A line or a URL counts only as a whole, and not within a longer word.
fn places(text: &str, secret: &str, shown: &str) -> impl Iterator<Item = Range<usize>> {
    let is_in_mid_word = |at: usize| text[..at].ends_with(is_in_a_word) && text[at..].starts_with(is_in_a_word);
    let all = text.match_indices(secret).map(|(at, _)| at..at + secret.len());
    all.filter(move |place| shown == PLACEHOLDER || !(is_in_mid_word(place.start) || is_in_mid_word(place.end)))
}

fn cut_places(text: &str, secret: &str, label: &str) -> Vec<Range<usize>> {
    let begins_a_word = |place: &Range<usize>| !text[..place.start].ends_with(is_in_a_word);
    if label.is_empty() {
        // Other text may begin alike and go on otherwise, as all JSON web tokens do.
        let [starts, ends] = fragments::both(text, secret);
        let starts = starts.into_iter().filter(|place| !text[place.end..].starts_with(is_in_a_word));
        return starts.chain(ends.into_iter().filter(begins_a_word)).collect();
    }
    // The start of a password may be the whole of another, so it counts only before the mark of a tool's own cut.
    let is_cut = |place: &Range<usize>| ["…", "\n["].iter().any(|mark| text[place.end..].starts_with(mark));
    fragments::starts(text, secret, label.len() + 1).into_iter().filter(begins_a_word).filter(is_cut).collect()
}

fn is_in_a_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn everywhere(secret: &str) -> Mask {
    (secret.to_owned(), PLACEHOLDER.to_owned())
}

fn private_keys(text: &str) -> impl Iterator<Item = Mask> {
    let bodies = pattern!(r"PRIVATE KEY-----((?:[^-]|-[^-])+)-----END").captures_iter(text);
    let lines = bodies.flat_map(|key| pattern!(r"(?:\\n)?([A-Za-z0-9+/]{16,})").captures_iter(key.extract::<1>().1[0]));
    lines.map(|line| everywhere(&line[1]))
}

/// A template holds stand-ins, which the model may need to copy.
fn holds_settings(name: &str) -> bool {
    (name.starts_with(".env") || name.ends_with(".env")) && !pattern!("example|sample|template").is_match(name)
}

fn in_scripts(workspace: &Workspace, scripts: Vec<(PathBuf, Search)>) -> impl Iterator<Item = Mask> {
    let (root, mut bytes_read) = (scripts.first().and_then(|_| workspace.locate("", Intent::Read).ok()), 0);
    let texts = scripts.into_iter().filter_map(move |(path, search)| {
        let max_bytes =
            if path.extension().is_some_and(|it| it == "ipynb") { MAX_NOTEBOOK_BYTES } else { MAX_FILE_BYTES };
        Some((text_of(&root.as_ref()?.listed(path)?, max_bytes)?, search))
    });
    let is_within_the_limit = move |(text, _): &(String, _)| {
        bytes_read += text.len();
        bytes_read <= MAX_SCRIPT_BYTES
    };
    texts.take_while(is_within_the_limit).flat_map(|(text, search)| search(&text))
}

fn text_of(place: &Place, max_bytes: usize) -> Option<String> {
    let mut bytes = Vec::with_capacity(MAX_FILE_BYTES);
    place.open().ok()?.take(max_bytes as u64).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
