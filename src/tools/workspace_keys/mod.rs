//! The keys in a workspace's own `.env` files, which are kept from the model like Rhea's.

mod env_file;

use std::{cmp::Reverse, collections::VecDeque, fs, io::Read, ops::Range, path::Path};

use super::{ToolError, mistake};
use crate::{
    config::fragments,
    json::to_json,
    message::Object,
    text::pattern,
    workspace::{Intent, Workspace},
};

/// No program has these words by chance, so a call that has them can be refused.
const PLACEHOLDER: &str = "[redacted from .env]";
/// The search goes level by level, so these are the names nearest the top.
const MAX_NAMES: usize = 20_000;
const MAX_FILE_BYTES: u64 = 256 << 10;
/// Every result is searched for each. A key takes up to three.
const MAX_MASKS: usize = 3000;
/// Fewer characters of a password may be the whole of another value.
const LEAST_AFTER_A_LABEL: usize = 3;
const PACKAGES: [&str; 4] = [".git", "node_modules", "site-packages", "__pycache__"];

/// Texts to hide, each with what is shown in its place.
#[derive(Default)]
pub struct Masks(Vec<(String, String)>);

impl Masks {
    /// Blocks.
    pub fn find(workspace: &Workspace) -> Self {
        let (mut folders, mut masks, mut names_left) =
            (VecDeque::from([workspace.folders.root.clone()]), Vec::new(), MAX_NAMES);
        while let Some(folder) = folders.pop_front().filter(|_| names_left > 0) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(names_left) {
                names_left -= 1;
                let name = entry.file_name().to_string_lossy().into_owned();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.extend((!PACKAGES.contains(&&*name)).then(|| entry.path()));
                } else if holds_settings(&name) && masks.len() < MAX_MASKS {
                    masks.extend(text_of(workspace, &entry.path()).map_or_default(|text| env_file::masks(&text)));
                }
            }
        }
        Self::of(masks)
    }

    fn of(mut masks: Vec<(String, String)>) -> Self {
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
        self.0.iter().any(|(secret, shown)| places(text, secret, shown).next().is_some())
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
    let stands_alone = |place: &Range<usize>| {
        !text[..place.start].ends_with(is_in_a_word) && !text[place.end..].starts_with(is_in_a_word)
    };
    let all = text.match_indices(secret).map(|(at, _)| at..at + secret.len());
    all.filter(move |place| shown == PLACEHOLDER || stands_alone(place))
}

/// A part counts only beside a cut, since other text may begin alike, as all JSON web tokens do.
fn cut_places(text: &str, secret: &str, label: &str) -> Vec<Range<usize>> {
    let [mut starts, mut ends] = match label {
        "" => fragments::both(text, secret),
        _ => [fragments::starts(text, secret, label.len() + LEAST_AFTER_A_LABEL), Vec::new()],
    };
    let is_a_cut = |beside: Option<char>| beside.is_none_or(|it| "\n…".contains(it));
    starts.retain(|place| {
        is_a_cut(text[place.end..].chars().next()) && (label.is_empty() || !text[..place.start].ends_with(is_in_a_word))
    });
    ends.retain(|place| is_a_cut(text[..place.start].chars().next_back()));
    [starts, ends].concat()
}

fn is_in_a_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// A template holds stand-ins, which the model may need to copy.
fn holds_settings(name: &str) -> bool {
    (name.starts_with(".env") || name.ends_with(".env")) && !pattern!("example|sample|template").is_match(name)
}

/// As far as a file tool could read it.
fn text_of(workspace: &Workspace, path: &Path) -> Option<String> {
    let (file, mut bytes) = (workspace.locate(path.to_str()?, Intent::Read).ok()?.open().ok()?, Vec::new());
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
