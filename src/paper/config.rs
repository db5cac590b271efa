//! A project's settings: the environment's, then the stored ones, then a request's. A key stays with its endpoint.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use fernet::Fernet;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{PaperSettings, Secret, Settings, Table};

const OPENAI: &str = "https://api.openai.com/v1";
const ANTHROPIC: &str = "https://api.anthropic.com";
const ENCRYPTION_KEY: &str = "RESEARCHKIT_CONFIG_ENCRYPTION_KEY";
const VERSION: u64 = 1;

/// One source of settings. Blank means the same as absent.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Layer {
    pub provider_type: Option<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub workspace_path: Option<String>,
    pub runner_url: Option<String>,
    pub bash_default_timeout_seconds: Option<u64>,
    pub max_tool_iterations: Option<u64>,
    pub tool_output_max_chars: Option<u64>,
    #[serde(skip_serializing)]
    pub api_key: Option<String>,
    #[serde(skip_serializing)]
    pub asta_api_key: Option<String>,
}

/// A document of `researchkitConfig`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Saved {
    version: u64,
    #[serde(flatten)]
    layer: Layer,
    api_key_encrypted: Option<String>,
    /// ResearchKit has no such field, so its keys belong to the endpoint in their own document.
    api_key_endpoint: Option<String>,
    asta_api_key_encrypted: Option<String>,
}

#[derive(Deserialize)]
pub struct Update {
    #[serde(flatten)]
    layer: Layer,
    clear_api_key: Option<bool>,
    clear_asta_api_key: Option<bool>,
}

pub struct Environment {
    pub settings: Arc<Settings>,
    pub own: PaperSettings,
    layer: Layer,
    openai: Url,
    /// Canonical.
    roots: Vec<PathBuf>,
    cipher: Result<Fernet, String>,
}

/// What holds for one request.
pub struct Config {
    pub provider: String,
    base_url: Option<String>,
    pub endpoint: Url,
    pub model: String,
    /// An error if the stored one cannot be read.
    pub key: Result<Option<Secret>, String>,
    pub asta_key: Option<Secret>,
    /// Canonical, and under an allowed root.
    pub workspace: Option<PathBuf>,
    pub runner: Option<Url>,
    pub runner_token: Option<Secret>,
    pub bash_seconds: u64,
    pub turns: u64,
    pub output_chars: usize,
}

fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn url(name: &str, text: &str) -> Result<Url, String> {
    crate::config::url(text).map_err(|why| format!("{name}: {why}"))
}

fn without_a_password(text: &str) -> String {
    let Some(mut url) = Url::parse(text).ok().filter(|url| url.password().is_some() || !url.username().is_empty())
    else {
        return text.to_owned();
    };
    let _ = (url.set_password(None), url.set_username(""));
    url.into()
}

fn is_same(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}

impl Layer {
    fn over(&self, below: &Self) -> Self {
        let text =
            |field: fn(&Self) -> &Option<String>| filled(field(self)).or(filled(field(below))).map(str::to_owned);
        Self {
            provider_type: text(|it| &it.provider_type).map(|name| name.to_lowercase()),
            base_url: text(|it| &it.base_url),
            model: text(|it| &it.model),
            workspace_path: text(|it| &it.workspace_path),
            runner_url: text(|it| &it.runner_url),
            bash_default_timeout_seconds: self.bash_default_timeout_seconds.or(below.bash_default_timeout_seconds),
            max_tool_iterations: self.max_tool_iterations.or(below.max_tool_iterations),
            tool_output_max_chars: self.tool_output_max_chars.or(below.tool_output_max_chars),
            api_key: None,
            asta_api_key: None,
        }
    }
}

impl Environment {
    pub fn read(settings: Arc<Settings>) -> Result<Self, String> {
        crate::model::ApiProtocol::set_in(&settings).map_err(|why| why.to_string())?;
        let own = PaperSettings::of(&settings).map_err(|why| why.to_string())?;
        let layer = Layer {
            provider_type: Some(own.provider.clone()),
            model: own.model.clone().or(settings.model_name.clone()).or(Some("gpt-4o".to_owned())),
            workspace_path: own.workspace.clone(),
            runner_url: own.runner_url.clone(),
            bash_default_timeout_seconds: Some(own.bash_seconds),
            max_tool_iterations: Some(own.turns),
            tool_output_max_chars: Some(own.output_chars),
            ..Layer::default()
        };
        let roots = own.workspace_roots.split(':').map(str::trim);
        let cipher = own.encryption_key.as_ref().map(Secret::expose).and_then(|key| {
            Fernet::new(&hex::decode(key).map_or_else(|_| key.to_owned(), |bytes| BASE64_URL_SAFE.encode(bytes)))
        });
        let environment = Self {
            layer,
            openai: own.openai_base.clone().map_or_else(|| url("OPENAI_BASE_URL", OPENAI), Ok)?,
            roots: roots.filter_map(|root| Path::new(root).canonicalize().ok()).collect(),
            cipher: cipher.ok_or_else(|| {
                format!(
                    "keys are stored encrypted, and the server's {ENCRYPTION_KEY} is missing or bad; `openssl rand \
                     -hex 32` makes one"
                )
            }),
            settings,
            own,
        };
        environment.merge(&Saved::default(), &Layer::default()).map(|_| environment)
    }

    /// With no roots, none.
    pub fn allowed_workspace(&self, path: &str) -> Option<PathBuf> {
        let real = Some(Path::new(path)).filter(|path| path.is_absolute())?.canonicalize().ok()?;
        (real.is_dir()
            && self.roots.iter().any(|root| real.starts_with(root))
            && crate::workspace::unfit(&real).is_none())
        .then_some(real)
    }

    fn endpoint(&self, merged: &Layer) -> Result<Url, String> {
        let own = self.own.openai_base.as_ref().or(self.settings.api_base.as_ref());
        match (filled(&merged.provider_type).unwrap_or_default(), filled(&merged.base_url)) {
            ("openai" | "custom" | "anthropic", Some(base)) => url("base_url", base),
            ("anthropic", None) => Ok(self.own.anthropic_base.clone()),
            ("openai", None) => Ok(own.unwrap_or(&self.openai).clone()),
            ("custom", None) => own.cloned().ok_or_else(|| "the provider `custom` needs a base URL".to_owned()),
            (other, _) => Err(format!(
                "there is no provider `{}`; choose openai, custom or anthropic",
                crate::text::head(other, 40)
            )),
        }
    }

    fn endpoint_of_key(&self, saved: &Saved) -> Option<String> {
        saved.api_key_endpoint.clone().or_else(|| Some(self.endpoint(&saved.layer.over(&self.layer)).ok()?.into()))
    }

    /// Early versions of ResearchKit stored keys in clear.
    fn open(&self, token: &Option<String>, clear: &Option<String>) -> Result<Option<Secret>, String> {
        let Some(token) = filled(token) else { return Ok(filled(clear).map(Secret::new)) };
        let key = self.cipher.as_ref()?.decrypt(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        key.map(|key| Some(Secret::new(&key)))
            .ok_or_else(|| format!("the stored key does not open with the server's {ENCRYPTION_KEY}; enter it again"))
    }

    pub fn merge(&self, saved: &Saved, asked: &Layer) -> Result<Config, String> {
        if saved.version > VERSION {
            return Err("a newer Rhea wrote this project's settings".to_owned());
        }
        // Overleaf lets anyone who can read a project chat in it, so a request chooses no folder and no runner.
        let merged = Layer { runner_url: None, ..asked.clone() }.over(&saved.layer.over(&self.layer));
        let (endpoint, own) = (self.endpoint(&merged)?, &self.own);
        let own_keys = [
            (Some(&self.openai), &own.openai_key),
            (Some(&own.anthropic_base), &own.anthropic_key),
            (self.settings.api_base.as_ref(), &self.settings.api_key),
        ];
        let own_key = own_keys.into_iter().find_map(|(base, key)| {
            key.clone().filter(|_| base.is_some_and(|base| is_same(base.as_str(), endpoint.as_str())))
        });
        let key = match filled(&asked.api_key) {
            Some(key) => Ok(Some(Secret::new(key))),
            None if self.endpoint_of_key(saved).is_some_and(|home| is_same(&home, endpoint.as_str())) => {
                self.open(&saved.api_key_encrypted, &saved.layer.api_key)
            }
            None => Ok(None),
        };
        let stored_asta_key = || self.open(&saved.asta_api_key_encrypted, &saved.layer.asta_api_key).ok().flatten();
        let (runner, own_runner) = (filled(&merged.runner_url), filled(&self.layer.runner_url));
        let provider = merged.provider_type.clone().unwrap_or_default();
        Ok(Config {
            base_url: merged.base_url.clone().or(own
                .openai_base
                .as_ref()
                .map(|base| base.as_str().trim_end_matches('/'))
                .filter(|text| provider != "anthropic" && !text.contains(['@', '?']))
                .map(str::to_owned)),
            provider,
            endpoint,
            key: key.map(|key| key.or(own_key)),
            asta_key: filled(&asked.asta_api_key)
                .map(Secret::new)
                .or_else(stored_asta_key)
                .or_else(|| own.asta_key.clone()),
            workspace: [&saved.layer, &self.layer]
                .iter()
                .find_map(|layer| self.allowed_workspace(filled(&layer.workspace_path)?)),
            runner: runner.map(|text| url("runner_url", text)).transpose()?,
            runner_token: own
                .runner_token
                .clone()
                .filter(|_| runner.zip(own_runner).is_some_and(|(a, b)| is_same(a, b))),
            bash_seconds: merged.bash_default_timeout_seconds.unwrap_or_default().clamp(1, 3600),
            turns: merged.max_tool_iterations.unwrap_or_default().clamp(1, 100),
            output_chars: merged.tool_output_max_chars.unwrap_or_default().clamp(200, 131_072) as usize,
            model: merged.model.unwrap_or_default(),
        })
    }

    /// A key that is kept also keeps its endpoint, whatever the new settings say.
    pub fn update(&self, before: &Saved, update: &Update) -> Result<Saved, String> {
        let layer = update.layer.over(&Layer::default());
        let seal =
            |clear: Option<bool>, new: &Option<String>, token: &Option<String>, old: &Option<String>| match filled(new)
                .or(filled(old).filter(|_| filled(token).is_none()))
            {
                _ if clear == Some(true) => Ok(None),
                Some(key) => {
                    self.cipher.as_ref().map(|cipher| Some(cipher.encrypt(key.as_bytes()))).map_err(String::clone)
                }
                None => Ok(filled(token).map(str::to_owned)),
            };
        let (new, old) = (&update.layer, &before.layer);
        let api_key_encrypted = seal(update.clear_api_key, &new.api_key, &before.api_key_encrypted, &old.api_key)?;
        let asta_api_key_encrypted =
            seal(update.clear_asta_api_key, &new.asta_api_key, &before.asta_api_key_encrypted, &old.asta_api_key)?;
        let home = if filled(&new.api_key).is_some() {
            Some(self.endpoint(&layer.over(&self.layer))?.into())
        } else {
            self.endpoint_of_key(before)
        };
        let api_key_endpoint = api_key_encrypted.as_ref().map(|_| home.unwrap_or_default());
        let saved = Saved { version: VERSION, layer, api_key_encrypted, api_key_endpoint, asta_api_key_encrypted };
        self.merge(&saved, &Layer::default()).map(|_| saved)
    }
}

impl Config {
    /// Without its keys.
    pub fn shown(&self) -> Value {
        json!({
            "provider_type": self.provider,
            "base_url": self.base_url.as_deref().map(without_a_password),
            "model": self.model,
            "workspace_path": self.workspace,
            "runner_url": self.runner.as_ref().map(|url| without_a_password(url.as_str().trim_end_matches('/'))),
            "bash_default_timeout_seconds": self.bash_seconds,
            "max_tool_iterations": self.turns,
            "tool_output_max_chars": self.output_chars,
            "has_api_key": matches!(self.key, Ok(Some(_))),
            "has_asta_api_key": self.asta_key.is_some(),
        })
    }

    /// Rhea's own settings, with this model for its backend.
    pub fn settings(&self, environment: &Environment) -> Result<Settings, String> {
        // The paper would leave for nothing.
        if matches!(self.key, Ok(None))
            && [OPENAI, ANTHROPIC].iter().any(|hosted| is_same(hosted, self.endpoint.as_str()))
        {
            return Err(format!(
                "there is no key for the provider `{}`; give one, or choose another provider and model",
                self.provider
            ));
        }
        let settings = environment.settings.for_endpoint(&self.endpoint, self.key.as_ref()?.as_ref());
        let protocol = (self.provider == "anthropic").then(|| ("API_PROTOCOL", "anthropic".to_owned()));
        settings
            .and_then(|it| it.with(protocol.into_iter().chain([("MODEL_NAME", self.model.clone())])))
            .map_err(|why| why.to_string())
    }
}
