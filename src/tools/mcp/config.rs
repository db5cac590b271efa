//! The `mcpServers` JSON that MCP clients share.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use crate::config::{ConfigError, Secret, read_text};

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    disabled: bool,
    /// Other clients have keys of their own.
    #[serde(flatten)]
    others: BTreeMap<String, serde::de::IgnoredAny>,
}

const KEYS: [&str; 7] = ["command", "args", "env", "cwd", "url", "headers", "disabled"];

pub struct ServerConfig {
    pub name: String,
    pub transport: Transport,
    /// Values from `env`, `headers` and the URL's query that may be keys.
    pub secrets: Vec<Secret>,
}

pub enum Transport {
    Stdio { command: String, arguments: Vec<String>, variables: BTreeMap<String, String>, folder: Option<String> },
    Http { url: reqwest::Url, headers: reqwest::header::HeaderMap },
}

pub fn load(path: &Path) -> Result<Vec<ServerConfig>, ConfigError> {
    let text = read_text(path)?;
    let file: File = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| ConfigError::file(path, error))?;
    let enabled = file.servers.into_iter().filter(|(_, entry)| !entry.disabled);
    enabled
        .map(|(name, entry)| {
            entry.resolve(&name).map_err(|why| ConfigError::file(path, format!("server `{name}`: {why}")))
        })
        .collect()
}

impl Entry {
    fn resolve(mut self, name: &str) -> Result<ServerConfig, String> {
        // Without either, it is that which must be told.
        for key in self.others.keys().filter(|_| self.command.is_some() || self.url.is_some()) {
            if let Some(meant) = KEYS.iter().find(|it| strsim::damerau_levenshtein(it, &key.to_lowercase()) <= 1) {
                return Err(format!("`{key}` is unknown; did you mean `{meant}`?"));
            }
        }
        let mut from_environment = Vec::new();
        let texts = self
            .command
            .iter_mut()
            .chain(&mut self.args)
            .chain(self.env.values_mut())
            .chain(&mut self.url)
            .chain(self.headers.values_mut());
        for text in texts {
            *text = expand(text, &mut from_environment)?;
        }
        let url =
            self.url.map(|url| reqwest::Url::parse(&url).map_err(|error| format!("`url`: {error}"))).transpose()?;
        let in_url =
            url.iter().flat_map(|url| url.query_pairs()).map(|(name, value)| (name.into_owned(), value.into_owned()));
        let named = self.env.clone().into_iter().chain(self.headers.clone()).chain(in_url);
        let is_key = |name: &str| {
            ["key", "token", "secret", "password", "auth"].iter().any(|word| name.to_lowercase().contains(word))
        };
        let secrets = named
            .filter(|(name, _)| is_key(name))
            .map(|(_, value)| Secret::new(value.rsplit(' ').next().unwrap_or_default()));
        // What was kept out of the file is a secret too, unless it is a path.
        let expanded = from_environment.iter().filter(|value| !value.starts_with('/')).map(|value| Secret::new(value));
        let secrets = secrets.chain(expanded).filter(|secret| !secret.could_be_a_word()).collect();

        let transport = match (self.command, url) {
            _ if self.kind.as_deref() == Some("sse") => {
                return Err("the old SSE transport is not supported; use its streamable HTTP URL".to_owned());
            }
            (Some(command), None) => {
                Transport::Stdio { command, arguments: self.args, variables: self.env, folder: self.cwd }
            }
            (None, Some(url)) => {
                let headers = self.headers.into_iter().collect::<std::collections::HashMap<_, _>>();
                Transport::Http { url, headers: (&headers).try_into().map_err(|error| format!("`headers`: {error}"))? }
            }
            _ => return Err("give either `command` or `url`".to_owned()),
        };
        Ok(ServerConfig { name: name.to_owned(), transport, secrets })
    }
}

/// Replaces `${NAME}` and `${NAME:-default}` from the environment, so that the file need hold no key.
fn expand(text: &str, values: &mut Vec<String>) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, rest) = piece.split_once('}').ok_or("a `${` is not closed")?;
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default.to_owned())));
        let value = std::env::var(name.trim_start_matches("env:")).ok().inspect(|value| values.push(value.clone()));
        expanded += &value.or(default).ok_or_else(|| format!("the variable {name} is not set"))?;
        expanded += rest;
    }
    Ok(expanded)
}
