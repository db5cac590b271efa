//! The protocols by name. Each is one entry in `ALL`.

use std::fmt;

use clap::{ValueEnum, builder::PossibleValue};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::*;
use crate::config::{ConfigError, Settings, choice};

/// Of two that share a path, an address suggests the earlier.
const ALL: &[ApiProtocol] = &[CHAT, anthropic::ANTHROPIC, RESPONSES, TEXT, SHELL];

/// A wire format, and what its servers expect beyond it.
#[derive(Clone, Copy)]
pub struct ApiProtocol {
    pub name: &'static str,
    pub format: &'static dyn Format,
    /// What follows the base URL.
    pub path: &'static str,
    /// What comes before `path` if the base URL has no path.
    pub version: Option<&'static str>,
    /// From a host and path that are known to speak it, the base's path.
    pub recognise: fn(&str, &str) -> Option<String>,
    /// Sent with every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// Where the key goes, if that is not `Authorization`.
    pub key_header: Option<&'static str>,
    /// The query that lists all models at once.
    pub listing: &'static [(&'static str, &'static str)],
    /// Sent whatever a backend says against them.
    pub required_fields: &'static [&'static str],
    /// Its servers may ignore `tool_choice`, so tools are left out to forbid calls. That costs the cached prefix.
    pub withholds_tools: bool,
    /// Its replies tell Ollama from other servers.
    pub names_ollama: bool,
    /// `API_PROTOCOL` may name it.
    pub can_be_set: bool,
}

impl ApiProtocol {
    pub(super) const fn new(name: &'static str, path: &'static str, format: &'static dyn Format) -> Self {
        Self {
            name,
            format,
            path,
            version: None,
            recognise: |_, _| None,
            headers: &[],
            key_header: None,
            listing: &[],
            required_fields: &[],
            withholds_tools: false,
            names_ollama: false,
            can_be_set: true,
        }
    }

    pub fn set_in(settings: &Settings) -> Result<Option<Self>, ConfigError> {
        let named = settings.api_protocol.as_deref().map(choice).transpose();
        named.map_err(|reason| settings.fault("API_PROTOCOL", reason))
    }

    pub(super) fn position(self) -> usize {
        ALL.iter().position(|other| *other == self).unwrap_or_default()
    }
}

impl Default for ApiProtocol {
    fn default() -> Self {
        CHAT
    }
}

impl PartialEq for ApiProtocol {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for ApiProtocol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl ValueEnum for ApiProtocol {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        self.can_be_set.then(|| self.name.into())
    }
}

impl Serialize for ApiProtocol {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for ApiProtocol {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = String::deserialize(from)?;
        let known = ALL.iter().find(|protocol| protocol.name == name);
        known.copied().ok_or_else(|| de::Error::custom(format!("there is no protocol `{name}`")))
    }
}
