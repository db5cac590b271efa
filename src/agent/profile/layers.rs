//! Finding a profile's text, and laying it over the profiles that it extends.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::file::{File, Flaw, Name};
use crate::{
    config::{ConfigError, read_text},
    tools::Catalogue,
};

pub const DEFAULT: &str = "default";
/// Those with a `models` pattern are tried in this order.
pub const BUILT_IN: [(&str, &str); 4] = [
    (DEFAULT, include_str!("built_in/default.toml")),
    ("qa", include_str!("built_in/qa.toml")),
    ("literesearcher", include_str!("built_in/literesearcher.toml")),
    ("small", include_str!("built_in/small.toml")),
];

const MAX_LAYERS: usize = 16;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("there is no profile `{0}`; give a .toml file, or one of {names}", names = BUILT_IN.map(|(name, _)| name).join(", "))]
    Unknown(String),
    #[error("{profile}, line {line}: {why}")]
    Line { profile: String, line: usize, why: String },
    #[error("{profile}: {why}")]
    Whole { profile: String, why: String },
    #[error(transparent)]
    File(#[from] ConfigError),
}

struct Layer {
    name: String,
    text: String,
    /// `None` for a built-in profile.
    path: Option<PathBuf>,
}

pub fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// A profile as one file that extends nothing. Each layer is checked by itself, so that a flaw has its own line.
pub fn flatten(name: &str, catalogue: &Catalogue) -> Result<String, ProfileError> {
    Ok(Layer::find(name)?.flatten(catalogue, 1)?.to_string())
}

/// As `flatten`, for a text that is to take the place of the file at `path`.
pub fn flatten_text(path: &Path, text: &str, catalogue: &Catalogue) -> Result<String, ProfileError> {
    let layer = Layer { name: "the profile".to_owned(), text: text.to_owned(), path: Some(path.to_owned()) };
    Ok(layer.flatten(catalogue, 1)?.to_string())
}

impl Layer {
    fn find(name: &str) -> Result<Self, ProfileError> {
        let (path, name) = (Path::new(name), name.to_owned());
        match (built_in(&name), path.metadata()) {
            (Some(text), _) => Ok(Self { name, text: text.to_owned(), path: None }),
            (None, Err(_)) if path.extension().is_none() => Err(ProfileError::Unknown(name)),
            (None, Ok(file)) if file.len() > MAX_FILE_BYTES || !file.is_file() => {
                Err(ProfileError::Whole { profile: name, why: "a profile is a file of at most 1 MiB".to_owned() })
            }
            (None, _) => Ok(Self { name, text: read_text(path)?, path: Some(path.to_owned()) }),
        }
    }

    /// A path in a profile starts from the profile's own folder.
    fn resolve(&self, name: &Name) -> String {
        let folder = self.path.as_deref().and_then(Path::parent).filter(|_| built_in(name.get_ref()).is_none());
        folder.map_or_else(|| name.get_ref().clone(), |folder| folder.join(name.get_ref()).display().to_string())
    }

    fn blame(&self, flaw: Flaw) -> ProfileError {
        let line = self.text.bytes().take(flaw.place.start).filter(|byte| *byte == b'\n').count() + 1;
        ProfileError::Line { profile: self.name.clone(), line, why: flaw.why }
    }

    fn flatten(&self, catalogue: &Catalogue, depth: usize) -> Result<Table, ProfileError> {
        let mut own: Table = self.text.parse().unwrap_or_default();
        own.remove("extends");
        let file = File::parse(&self.text).map_err(|flaw| self.blame(flaw))?;
        file.check(catalogue).map_err(|flaw| self.blame(flaw))?;
        let find = |name: &Name| Self::find(&self.resolve(name)).map_err(|why| self.blame(Flaw::at(name, why)));
        let below = match &file.extends {
            Some(name) if depth == MAX_LAYERS => {
                return Err(self.blame(Flaw::at(name, "`extends` goes round in a circle, or more than 16 deep")));
            }
            Some(name) => find(name)?.flatten(catalogue, depth + 1)?,
            None if self.name == DEFAULT => Table::new(),
            None => Self::find(DEFAULT)?.flatten(catalogue, 1)?,
        };
        if let Some(name) =
            file.remove_rules.iter().find(|name| below.get("rule").and_then(|it| it.get(name.get_ref())).is_none())
        {
            return Err(self.blame(Flaw::at(name, format!("no rule `{}` is inherited", name.get_ref()))));
        }
        if let Some(name) = &file.delegate {
            own.insert("delegate".to_owned(), find(name)?.name.into());
        }
        Ok(lay_over(below, own))
    }
}

fn lay_over(mut below: Table, mut own: Table) -> Table {
    let list =
        |table: &mut Table, key: &str| table.remove(key).and_then(|it| it.as_array().cloned()).unwrap_or_default();
    // These say what a profile is for, which its children need not share.
    below.retain(|key, _| key != "models" && key != "description");
    let dropped = list(&mut own, "remove_rules");
    if let Some(Value::Table(rules)) = below.get_mut("rule") {
        rules.retain(|name, _| !dropped.contains(&name.into()));
    }
    for (key, opposite) in [("add_tools", "remove_tools"), ("remove_tools", "add_tools")] {
        let mut names = list(&mut below, key);
        let is_undone = |name: &Value| own.get(opposite).and_then(Value::as_array).is_some_and(|it| it.contains(name));
        names.retain(|name| !own.contains_key("tools") && !is_undone(name));
        names.extend(own.get(key).and_then(Value::as_array).into_iter().flatten().cloned());
        below.extend((!names.is_empty()).then(|| (key.to_owned(), names.into())));
    }
    own.retain(|key, _| key != "add_tools" && key != "remove_tools");
    if let Some(Value::Table(settings)) = own.get_mut("settings") {
        *settings = std::mem::take(settings).into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
    }
    // TOML is written with a table's strings before its tables, which would reorder the prompt.
    for (_, block) in
        own.get_mut("prompt").and_then(Value::as_table_mut).into_iter().flatten().filter(|(_, it)| it.is_str())
    {
        *block = Table::from_iter([("text".to_owned(), block.clone())]).into();
    }
    for (key, value) in own {
        // A block, a rule or a setting is replaced whole; a tool's table is merged key by key.
        let depth = match key.as_str() {
            "tool" => 2,
            "prices" => 0,
            _ => 1,
        };
        merge(&mut below, key, value, depth);
    }
    below
}

fn merge(table: &mut Table, key: String, value: Value, depth: usize) {
    match (table.get_mut(&key), value) {
        (Some(Value::Table(below)), Value::Table(own))
            if depth > 0 || key == "argument_aliases" || key == "defaults" =>
        {
            own.into_iter().for_each(|(key, value)| merge(below, key, value, depth.saturating_sub(1)));
        }
        (_, value) => drop(table.insert(key, value)),
    }
}
