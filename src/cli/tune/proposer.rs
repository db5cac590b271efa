//! The proposer's settings, from hep's flags and variables.

use anyhow::{Context, Result, ensure};

use super::flags::RalphFlags;
use crate::config::{PROFILE_SETTINGS, Settings, Table, TuneSettings};

impl RalphFlags {
    pub fn proposer(&self, settings: &Settings) -> Result<Settings> {
        let flags = [
            ("RALPH_MODEL", &self.ralph_model),
            ("RALPH_BASE_URL", &self.ralph_base_url),
            ("RALPH_MAX_TURNS", &self.ralph_max_turns),
        ];
        let given = flags.into_iter().filter_map(|(name, value)| Some((name, value.clone()?)));
        let TuneSettings { model: named, base, key, anthropic_key, max_turns, .. } =
            TuneSettings::of(&settings.with(given)?)?;
        let (model, protocol, usual_base, key) = match named.split_once(':') {
            Some(("anthropic", model)) => {
                (model, "anthropic", Some("https://api.anthropic.com"), key.or(anthropic_key))
            }
            Some(("openai", model)) => (model, "", Some("https://api.openai.com/v1"), key),
            _ => (&*named, "", None, key),
        };
        ensure!(
            key.is_some() || base.is_some() || usual_base.is_none(),
            "the proposer {named} needs RALPH_API_KEY; or name a model of your backend with --ralph-model"
        );
        let base = base.or(usual_base.map(str::parse).transpose()?).or(settings.api_base.clone());
        let base = base.context("the proposer needs --ralph-base-url or API_BASE")?;

        // The limits and sampling in the environment are those of the model under test.
        let is_its_own = |name: &&str| usual_base.is_none() && *name == "MAX_INPUT_TOKENS";
        let cleared = PROFILE_SETTINGS.into_iter().filter(|name| !is_its_own(name)).map(|name| (name, String::new()));
        let turns = max_turns.to_string();
        let own = [
            ("MODEL_NAME", model),
            ("API_PROTOCOL", protocol),
            ("MAX_AGENT_ROUNDS", &turns),
            ("MAX_LLM_CALL_PER_RUN", &turns),
        ];
        Ok(settings
            .for_endpoint(&base, key.as_ref())?
            .with(cleared.chain(own.map(|(name, value)| (name, value.to_owned()))))?)
    }
}
