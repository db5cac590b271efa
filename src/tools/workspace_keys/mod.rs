//! The keys in a workspace's own `.env` files, login files and scripts, which are kept from the model like Rhea's.

mod env_file;
mod login_file;
mod randomness;
mod script;
mod search;
mod values;

use std::{cmp::Reverse, ops::Range};

use super::{ToolError, mistake};
use crate::{config::fragments, json::to_json, message::Object, text::pattern};

/// No program has these words by chance, so a call that has them can be refused.
const PLACEHOLDER: &str = "[redacted workspace key]";

/// A text to hide, and what is shown in its place.
type Mask = (String, String);
type Search = fn(&str) -> Vec<Mask>;

#[derive(Default)]
pub struct Masks(Vec<Mask>);

impl Masks {
    fn of(mut masks: Vec<Mask>) -> Self {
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
