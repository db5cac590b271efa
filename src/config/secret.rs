use std::fmt;

use subtle::ConstantTimeEq;

use super::fragments;

/// A key. It has no `Display`, and its `Debug` hides it.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub const PLACEHOLDER: &str = "[redacted]";

    pub fn new(key: &str) -> Self {
        Self(key.to_owned())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    /// Local servers take words such as `EMPTY` for a key; hiding those in files would corrupt ordinary text.
    pub fn could_be_a_word(&self) -> bool {
        self.0.len() < 8 || (self.0.len() < 20 && !self.0.contains(|c: char| c.is_ascii_digit()))
    }

    pub fn redact(&self, text: &mut String) {
        if self.0.len() >= 4 && text.contains(&self.0) {
            *text = text.replace(&self.0, Self::PLACEHOLDER);
        }
    }

    /// For text that may have been cut, once every whole key is out of it.
    pub fn redact_fragments(&self, text: &mut String) {
        fragments::hide(text, fragments::both(text, &self.0).concat(), Self::PLACEHOLDER);
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret")
    }
}
