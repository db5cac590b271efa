//! A regular expression in a configuration file.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

/// Matches anywhere in a text, in any letter case.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains('\u{8}') {
            return Err(r"within double quotes, \b is a backspace; put the pattern in single quotes".to_owned());
        }
        RegexBuilder::new(&text).case_insensitive(true).build().map(Self).map_err(|why| why.to_string())
    }
}

impl Pattern {
    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}
