//! The proposer's settings, from hep's flags and variables.

use anyhow::{Context, Result, ensure};

use super::flags::RalphFlags;
use crate::config::{PROFILE_SETTINGS, Secret, Settings};

const DEFAULT_MODEL: &str = "anthropic:claude-opus-4-8";
const DEFAULT_TURNS: &str = "500";

impl RalphFlags {
    pub fn proposer(&self, settings: &Settings) -> Result<Settings> {
        let given = |flag: &Option<String>, name| flag.clone().or(settings.variable(name).map(str::to_owned));
        let named = given(&self.ralph_model, "RALPH_MODEL").unwrap_or(DEFAULT_MODEL.to_owned());
        let (model, protocol, usual_base, usual_key) = match named.split_once(':') {
            Some(("anthropic", model)) => {
                (model, "anthropic", Some("https://api.anthropic.com"), settings.variable("ANTHROPIC_API_KEY"))
            }
            Some(("openai", model)) => (model, "", Some("https://api.openai.com/v1"), None),
            _ => (&*named, "", None, None),
        };
        let (own_base, key) =
            (given(&self.ralph_base_url, "RALPH_BASE_URL"), settings.variable("RALPH_API_KEY").or(usual_key));
        ensure!(
            key.is_some() || own_base.is_some() || usual_base.is_none(),
            "the proposer {named} needs RALPH_API_KEY; or name a model of your backend with --ralph-model"
        );
        let base = own_base.or(usual_base.map(str::to_owned)).or(settings.api_base.as_ref().map(ToString::to_string));
        let base = base
            .context("the proposer needs --ralph-base-url or API_BASE")?
            .parse()
            .context("the proposer's base URL")?;

        // The limits and sampling in the environment are those of the model under test.
        let is_its_own = |name: &&str| usual_base.is_none() && *name == "MAX_INPUT_TOKENS";
        let cleared = PROFILE_SETTINGS.into_iter().filter(|name| !is_its_own(name)).map(|name| (name, String::new()));
        let turns = given(&self.ralph_max_turns, "RALPH_MAX_TURNS").unwrap_or(DEFAULT_TURNS.to_owned());
        let own = [
            ("MODEL_NAME", model),
            ("API_PROTOCOL", protocol),
            ("MAX_AGENT_ROUNDS", &turns),
            ("MAX_LLM_CALL_PER_RUN", &turns),
        ];
        Ok(settings
            .for_endpoint(&base, key.map(Secret::new).as_ref())?
            .with(cleared.chain(own.map(|(name, value)| (name, value.to_owned()))))?)
    }
}
