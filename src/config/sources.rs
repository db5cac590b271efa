//! Where the values of settings come from, and which wins.

use std::{collections::HashMap, path::Path, sync::Arc};

use reqwest::Url;

use super::{ConfigError, SETTINGS, Secret, Settings, Table, dotenv, read_text};
use crate::text::pattern;

#[derive(Clone)]
pub struct Source {
    origin: &'static str,
    values: Arc<HashMap<String, String>>,
}

impl Source {
    fn new(origin: &'static str, values: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { origin, values: Arc::new(values.into_iter().collect()) }
    }
}

impl Settings {
    /// The process environment wins over `env_file`, which need not exist. An empty value counts as unset.
    pub fn load(env_file: &Path) -> Result<Self, ConfigError> {
        Self::load_under(env_file, HashMap::new())
    }

    /// `given` wins over both.
    pub fn load_under(env_file: &Path, given: HashMap<String, String>) -> Result<Self, ConfigError> {
        if let Some(name) =
            given.keys().find(|name| !SETTINGS.iter().any(|setting| setting.names.contains(&name.as_str())))
        {
            return Err(ConfigError::Unknown(name.clone()));
        }
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_string_lossy().into_owned())));
        let mut sources = vec![Source::new("the arguments", given), Source::new("the environment", environment)];
        // A folder of that name is a Python virtual environment.
        if env_file.exists() && !env_file.is_dir() {
            sources.push(Source::new(
                ".env",
                dotenv::parse(&read_text(env_file)?).map_err(|reason| ConfigError::file(env_file, reason))?,
            ));
        }
        Self::from_sources(&sources)
    }

    /// With these values over all others. An empty one takes a setting back to its default.
    pub fn with<'a>(&self, values: impl IntoIterator<Item = (&'a str, String)>) -> Result<Self, ConfigError> {
        let given = Source::new("the arguments", values.into_iter().map(|(name, value)| (name.to_owned(), value)));
        let cleared = SETTINGS
            .iter()
            .filter(|setting| given.values.contains_key(setting.names[0]))
            .flat_map(|setting| setting.names);
        let cleared: Vec<&str> = cleared
            .filter(|name| SETTINGS.iter().all(|it| !it.names.contains(name) || given.values.contains_key(it.names[0])))
            .copied()
            .collect();
        let mut sources = self.sources.clone();
        for source in sources.iter_mut().filter(|source| cleared.iter().any(|name| source.values.contains_key(*name))) {
            Arc::make_mut(&mut source.values).retain(|name, _| !cleared.contains(&name.as_str()));
        }
        Self::from_sources(&[vec![given], sources].concat())
    }

    /// For a model at another address. Without a `key` of its own it gets `API_KEY` only if the address is the same.
    pub fn for_endpoint(&self, base: &Url, key: Option<&Secret>) -> Result<Self, ConfigError> {
        let plain = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
        let is_the_same = self.api_base.as_ref().is_some_and(|own| plain(own) == plain(base));
        let key = key.or(self.api_key.as_ref().filter(|_| is_the_same)).map_or_default(Secret::expose);
        let cleared = ["API_PROTOCOL", "ANTHROPIC_WORKSPACE_ID"]
            .into_iter()
            .filter(|_| !is_the_same)
            .map(|name| (name, String::new()));
        self.with(cleared.chain([("API_BASE", base.to_string()), ("API_KEY", key.to_owned())]))
    }

    /// A setting as it was given, under any of its names.
    pub fn given(&self, name: &str) -> Option<&str> {
        let setting = SETTINGS.iter().find(|setting| setting.names[0] == name)?;
        find(&self.sources, setting.names).map(|(_, _, text)| text)
    }

    /// For a value that only a higher layer can check.
    pub fn fault(&self, name: &'static str, reason: String) -> ConfigError {
        let origin = find(&self.sources, &[name]).map_or("the defaults", |(_, origin, _)| origin);
        ConfigError::Value { name, origin, reason }
    }

    /// With a profile's values in place of the defaults.
    pub fn over(&self, values: HashMap<String, String>) -> Result<Self, ConfigError> {
        Self::from_sources(&[&self.sources[..], &[Source::new("the profile", values)]].concat())
    }

    /// One value and the defaults, whatever the environment holds.
    pub fn only(name: &str, text: &str) -> Result<Self, ConfigError> {
        Self::from_sources(&[Source::new("the profile", [(name.to_owned(), text.to_owned())])])
    }
}

/// The name under which it was given, where, and its text.
fn find<'a>(sources: &'a [Source], names: &[&'static str]) -> Option<(&'static str, &'static str, &'a str)> {
    let within = |source: &'a Source| {
        names.iter().filter_map(|name| Some((*name, source.origin, source.values.get(*name)?.trim())))
    };
    sources.iter().flat_map(within).find(|(_, _, text)| !text.is_empty())
}

pub fn look_up<T>(
    sources: &[Source],
    names: &[&'static str],
    default: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<T, ConfigError> {
    let (name, origin, text) = find(sources, names).unwrap_or((names[0], "the defaults", default));
    // Taken as it stands, it would be a key that anyone can guess, or a folder of that name.
    if text.contains('$') && pattern!(r"\$\{[[:word:]]+[^}]*\}|^\$[A-Z_]+($|/)").is_match(text) {
        return Err(ConfigError::Value {
            name,
            origin,
            reason: "`$NAME` is not expanded; give the value itself".to_owned(),
        });
    }
    parse(text).map_err(|reason| ConfigError::Value { name, origin, reason })
}

/// The keys that must not appear in a tool's result. They are known by name, so that none can be forgotten.
pub fn secrets_in(sources: &[Source]) -> Vec<Secret> {
    let is_named_a_key =
        |name: &str| ["_KEY", "_KEYS", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.ends_with(end));
    let is_ours = |name: &str| {
        SETTINGS.iter().any(|it| it.names.contains(&name))
            || name.ends_with("_API_KEY")
            || name.starts_with("RESEARCHKIT_")
    };
    // Another program's `SORT_KEY` or `PAD_TOKEN` is data, and hiding it would corrupt files.
    let looks_random = |text: &str| {
        text.len() >= 20
            && text.contains(|c: char| c.is_ascii_digit())
            && !text.starts_with(['/', '.'])
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+/=".contains(c))
            && text.split(['-', '_', '.', '/']).any(|part| part.len() >= 12)
    };
    let values = sources.iter().flat_map(|source| source.values.iter());
    let values = values.flat_map(|(name, text)| text.split(',').map(move |text| (name.as_str(), text.trim())));
    let secret = values.filter(|(name, text)| match *name {
        "NATS_URL" | "MONGODB_URL" => true,
        "NATS_KEY" => false,
        _ => is_named_a_key(name) && (is_ours(name) || looks_random(text)),
    });
    secret.map(|(_, text)| Secret::new(text)).filter(|key| !key.could_be_a_word()).collect()
}
