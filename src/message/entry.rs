//! A message with its number, its JSON and its size.

use std::{borrow::Cow, sync::OnceLock};

use super::{ChatJson, Message, Turn};
use crate::json::to_json;

/// A message that has entered a run: numbered, serialised and counted once.
#[derive(Debug)]
pub struct Entry {
    /// The number of the event that recorded it.
    pub number: u64,
    pub message: Message,
    pub json: String,
    pub tokens: u64,
    /// The fewest that any tokenizer would count, pictures and reasoning aside.
    pub fewest_tokens: u64,
    translation: OnceLock<(usize, String)>,
}

impl Entry {
    pub fn new(number: u64, message: Message, tokens_per_image: u64) -> Self {
        let json = to_json(&ChatJson::Whole(&message));
        let image_tokens = message.images().map(|_| tokens_per_image).sum::<u64>();
        let tokens = match image_tokens {
            0 => estimate_tokens(&json).saturating_sub(sealed_tokens(&message)),
            _ => estimate_tokens(&message.text()) + image_tokens,
        };
        let fewest_tokens = fewest_tokens(&message.text());
        Self { number, message, json, tokens, fewest_tokens, translation: OnceLock::new() }
    }

    /// The message in another wire format. The first is kept, since a run seldom changes its `format`.
    pub fn translated(&self, format: usize, translate: impl Fn(&Message) -> String) -> Cow<'_, str> {
        match self.translation.get_or_init(|| (format, translate(&self.message))) {
            (kept, text) if *kept == format => text.into(),
            _ => translate(&self.message).into(),
        }
    }

    pub fn reasoning_bytes(&self) -> usize {
        match &self.message {
            Message::Assistant(Turn { reasoning: Some(reasoning), .. }) => reasoning.text.len(),
            _ => 0,
        }
    }
}

/// Signatures and ciphertext are not read as text.
fn sealed_tokens(message: &Message) -> u64 {
    match message {
        Message::Assistant(Turn { sealed: Some(sealed), .. }) => estimate_tokens(&to_json(&sealed.parts)),
        _ => 0,
    }
}

/// Tokenizers do not join words, so there is at least a token for each.
fn fewest_tokens(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let starts = bytes
        .iter()
        .zip(bytes.iter().skip(1))
        .map(|(a, b)| usize::from(!a.is_ascii_alphanumeric() & b.is_ascii_alphanumeric()));
    let other_scripts = (text.len() - text.chars().count()) / 8;
    (starts.sum::<usize>() + other_scripts).min(text.len() / 5) as u64
}

/// Four bytes a token in ASCII, and about a token a character in other scripts.
pub fn estimate_tokens(text: &str) -> u64 {
    let extra_bytes = text.len() - text.chars().count();
    (text.len() / 4 + extra_bytes / 6) as u64
}
