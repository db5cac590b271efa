//! The TOML form of a profile, and what can be wrong with it.

use std::{collections::BTreeMap, ops::Range};

use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Prices, Rule, example::ExampleSet, template};
use crate::{
    config::{PROFILE_SETTINGS, Pattern, SAMPLING_PARAMETERS, Settings},
    message::Object,
    model::{ApiProtocol, CAPS, RESERVED_FIELDS},
    tools::{Catalogue, Offered, Style, is_a_tool_name},
};

const VERSION: u64 = 1;

pub type Name = Spanned<String>;
type Named<T> = BTreeMap<Name, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    version: Option<Spanned<u64>>,
    pub extends: Option<Name>,
    #[serde(default)]
    pub description: String,
    pub models: Option<Pattern>,
    pub tools: Option<Vec<Name>>,
    #[serde(default)]
    pub add_tools: Vec<Name>,
    #[serde(default)]
    pub remove_tools: Vec<Name>,
    #[serde(default)]
    pub remove_rules: Vec<Name>,
    pub delegate: Option<Name>,
    pub deliverable: Option<String>,
    #[serde(default)]
    pub fenced_commands: bool,
    #[serde(default)]
    pub prompt: Named<Block>,
    #[serde(default)]
    pub settings: Named<Value>,
    #[serde(default)]
    pub sampling: Named<serde_json::Value>,
    #[serde(default)]
    pub body: Named<serde_json::Value>,
    pub prices: Option<Spanned<Prices>>,
    #[serde(default)]
    pub tool: Named<ToolTable>,
    #[serde(default)]
    pub rule: Named<Rule>,
    #[serde(default)]
    pub examples: Named<ExampleSet>,
}

/// A paragraph of the system prompt.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a string, or a table of `text` and `with`")]
pub enum Block {
    Always(String),
    /// Only if one of these tools is listed. `*` is any tool.
    With {
        text: String,
        #[serde(default)]
        with: Vec<String>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolTable {
    name: Option<Name>,
    description: Option<String>,
    #[serde(default)]
    aliases: Vec<String>,
    arguments: Option<Named<String>>,
    #[serde(default)]
    argument_aliases: BTreeMap<String, Name>,
    #[serde(default)]
    defaults: Named<serde_json::Value>,
    #[serde(default)]
    hidden: bool,
    shown_if: Option<Pattern>,
}

pub struct Flaw {
    pub place: Range<usize>,
    pub why: String,
}

impl Flaw {
    pub fn at<T>(place: &Spanned<T>, why: impl ToString) -> Self {
        Self { place: place.span(), why: why.to_string() }
    }
}

fn ensure<T>(holds: bool, place: &Spanned<T>, why: impl FnOnce() -> String) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::at(place, why())) }
}

/// A table's entries as they stand in the file.
pub fn in_order<T>(table: Named<T>) -> impl Iterator<Item = (String, T)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries.into_iter().map(|(name, value)| (name.into_inner(), value))
}

/// A setting as the environment would spell it.
pub fn setting_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(setting_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

impl File {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        toml::from_str(text)
            .map_err(|error| Flaw { place: error.span().unwrap_or(0..0), why: error.message().to_owned() })
    }

    pub fn check(&self, catalogue: &Catalogue) -> Result<(), Flaw> {
        let tool_named = |name: &str, place: &Name| catalogue.tool_if_up(name).map_err(|why| Flaw::at(place, why));
        let known_placeholders = |text: &str, place: &Name, known: &[&str]| {
            let unknown = template::placeholders(text).find(|name| !known.contains(name));
            unknown.map_or(Ok(()), |name| {
                Err(Flaw::at(
                    place,
                    format!(
                        "{{{name}}} is not one of {{{}}}; write {{{{{name}}}}} for the text itself",
                        known.join("}, {")
                    ),
                ))
            })
        };
        for version in self.version.iter() {
            ensure(*version.get_ref() == VERSION, version, || format!("this Rhea reads version {VERSION}"))?;
        }
        let in_rules = self.rule.values().flat_map(Rule::tool_names);
        for name in self.tools.iter().flatten().chain(&self.add_tools).chain(&self.remove_tools).chain(in_rules) {
            tool_named(name.get_ref(), name)?;
        }
        for (name, block) in &self.prompt {
            block.tools().iter().filter(|tool| *tool != "*").try_for_each(|tool| tool_named(tool, name).map(drop))?;
            let is_astray = ["extends", "delegate", "deliverable", "models"].contains(&name.get_ref().as_str());
            ensure(!is_astray || block.text().contains(' '), name, || {
                format!("`{name}` belongs above the first [table]")
            })?;
            known_placeholders(block.text(), name, &template::IN_PROMPTS)?;
        }
        for (name, table) in &self.tool {
            tool_named(name.get_ref(), name)?.map_or(Ok(()), |tool| table.check(tool))?;
        }
        for (name, rule) in &self.rule {
            rule.check().map_err(|why| Flaw::at(name, why))?;
            known_placeholders(&rule.say, name, &template::IN_RULES)?;
        }
        for (name, value) in &self.settings {
            let upper = name.get_ref().to_uppercase();
            let known = || format!("a profile may set {}", PROFILE_SETTINGS.join(", ").to_lowercase());
            ensure(PROFILE_SETTINGS.contains(&upper.as_str()), name, || {
                format!("unknown setting `{}`; {}", name.get_ref(), known())
            })?;
            let checked = Settings::only(&upper, &setting_text(value)).and_then(|alone| ApiProtocol::set_in(&alone));
            checked.map_err(|error| Flaw::at(name, error.into_reason()))?;
        }
        for name in self.sampling.keys().chain(self.body.keys()) {
            let is_a_setting = SAMPLING_PARAMETERS.iter().chain(&CAPS).any(|field| field == name.get_ref());
            ensure(!is_a_setting, name, || {
                format!("`{}` is set under [settings], so that a request can override it", name.get_ref())
            })?;
            ensure(!RESERVED_FIELDS.contains(&name.get_ref().as_str()), name, || {
                format!("`{}` is Rhea's own to set", name.get_ref())
            })?;
        }
        self.prices
            .iter()
            .try_for_each(|it| ensure(it.get_ref().are_sound(), it, || "a price must be 0 or more".to_owned()))
    }
}

impl Block {
    pub fn text(&self) -> &str {
        let (Self::Always(text) | Self::With { text, .. }) = self;
        text
    }

    pub fn tools(&self) -> &[String] {
        if let Self::With { with, .. } = self { with } else { &[] }
    }
}

impl ToolTable {
    fn check(&self, tool: &Offered) -> Result<(), Flaw> {
        let arguments: Vec<&str> = tool.arguments().collect();
        let listed = self.arguments.iter().flat_map(Named::keys);
        for name in listed.chain(self.argument_aliases.values()).chain(self.defaults.keys()) {
            let why = || format!("there is no argument `{}`; the tool has {}", name.get_ref(), arguments.join(", "));
            ensure(arguments.contains(&name.get_ref().as_str()), name, why)?;
        }
        for (name, value) in &self.defaults {
            let lacked = tool.type_lacked(name.get_ref(), value);
            ensure(lacked.is_none(), name, || format!("`{name}` is of the type {}", lacked.unwrap_or_default()))?;
        }
        self.name.iter().try_for_each(|name| {
            let why = || "a name has 1 to 64 letters, digits, `_` and `-`".to_owned();
            ensure(is_a_tool_name(name.get_ref()), name, why)
        })
    }

    pub fn into_style(self) -> Style {
        Style {
            name: self.name.map(Name::into_inner),
            description: self.description,
            aliases: self.aliases,
            arguments: self.arguments.map(|listed| in_order(listed).map(|(name, text)| (name, text.into())).collect()),
            argument_aliases: self
                .argument_aliases
                .into_iter()
                .map(|(alias, name)| (alias, name.into_inner()))
                .collect(),
            defaults: in_order(self.defaults).collect::<Object>(),
            hidden: self.hidden,
            shown_if: self.shown_if,
            is_guarded: false,
        }
    }
}
