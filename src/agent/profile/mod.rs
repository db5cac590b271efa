//! A profile fits the harness to a model or a job. It is data, so that no special case enters the loop.

mod choice;
pub(super) mod example;
mod file;
mod layers;
mod rule;
pub(super) mod template;

use std::{path::Path, sync::Arc};

pub use choice::Profiles;
pub use layers::{BUILT_IN, ProfileError, flatten};
pub(super) use rule::{Moment, Rule};
use serde::Deserialize;

use self::file::{Block, File, Name, in_order, setting_text};
use crate::{
    config::{Pattern, Settings},
    message::{Message, Object, Usage},
    model::ApiProtocol,
    model::Parameters,
    tools::{ASK_USER, Catalogue, DELEGATE, Preference, Toolbox},
};

pub struct Profile {
    /// As it was given.
    pub name: String,
    pub description: String,
    /// As TOML, with all that it inherits.
    pub source: String,
    pub settings: Arc<Settings>,
    pub protocol: Option<ApiProtocol>,
    /// The profile's settings that the environment overrides.
    pub overridden: Vec<String>,
    pub toolbox: Arc<Toolbox>,
    /// Tools that the profile names and counts on, and that are not on offer here.
    pub lacking: Vec<String>,
    /// It would offer AskUser if someone could answer.
    pub would_ask: bool,
    pub prices: Option<Prices>,
    /// A file in the workspace that is the point of the job, more than the answer is.
    pub deliverable: Option<String>,
    models: Option<Pattern>,
    blocks: Vec<Block>,
    sampling: Object,
    body: Object,
    pub(super) rules: Vec<(String, Rule)>,
    pub(super) examples: Vec<example::ExampleSet>,
    pub(super) fenced_commands: bool,
    /// For sub-tasks, if not this profile itself.
    pub(super) delegate: Option<Box<Profile>>,
    /// For sub-tasks that a tool hands over by name.
    pub specialists: Vec<Profile>,
}

/// For a million tokens.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    input: f64,
    output: f64,
    cached_input: Option<f64>,
    cache_write: Option<f64>,
}

impl Profile {
    /// `name` is a built-in profile's, or a path.
    pub fn load(name: &str, settings: &Settings, catalogue: &Catalogue) -> Result<Self, ProfileError> {
        Self::with_delegate(name, flatten(name, catalogue)?, settings, catalogue)
    }

    /// As if `text` were the file at `path`.
    pub fn from_text(
        path: &Path,
        text: &str,
        settings: &Settings,
        catalogue: &Catalogue,
    ) -> Result<Self, ProfileError> {
        Self::with_delegate(&path.to_string_lossy(), layers::flatten_text(path, text, catalogue)?, settings, catalogue)
    }

    fn with_delegate(
        name: &str,
        source: String,
        settings: &Settings,
        catalogue: &Catalogue,
    ) -> Result<Self, ProfileError> {
        let (profile, delegate) = Self::load_one(name, source, settings, catalogue)?;
        let load =
            |name: Name| Self::load_one(name.get_ref(), flatten(name.get_ref(), catalogue)?, settings, catalogue);
        let delegate = delegate.map(load).transpose()?;
        Ok(Self { delegate: delegate.map(|(profile, _)| Box::new(profile)), ..profile })
    }

    fn load_one(
        name: &str,
        source: String,
        settings: &Settings,
        catalogue: &Catalogue,
    ) -> Result<(Self, Option<Name>), ProfileError> {
        let blame = |why: String| ProfileError::Whole { profile: name.to_owned(), why };
        let file = File::parse(&source).map_err(|flaw| blame(flaw.why))?;
        let names = |names: Vec<Name>| names.into_iter().map(Name::into_inner).collect::<Vec<_>>();
        let on_calls = file.rule.values().filter(|rule| rule.on == Moment::Call);
        let preference = Preference {
            guarded: on_calls.map(|rule| rule.tool.clone().map(Name::into_inner)).collect(),
            only: file.tools.map(names),
            added: names(file.add_tools).into_iter().chain(file.delegate.iter().map(|_| DELEGATE.to_owned())).collect(),
            removed: names(file.remove_tools),
            styles: in_order(file.tool).map(|(name, table)| (name, table.into_style())).collect(),
        };
        let toolbox = catalogue.toolbox(&preference).map_err(|why| blame(why.to_string()))?;
        let is_lacking = |name: &&String| {
            let is_optional =
                preference.styles.get(*name).is_some_and(|style| style.hidden || style.shown_if.is_some());
            !is_optional && !preference.removed.contains(name) && !toolbox.names().contains(&name.as_str())
        };
        let lacking = preference.only.iter().flatten().chain(&preference.added).filter(is_lacking).cloned().collect();
        let values: Vec<_> =
            in_order(file.settings).map(|(name, it)| (name.to_uppercase(), setting_text(&it))).collect();
        let own_settings = settings.over(values.iter().cloned().collect())?;
        let profile = Self {
            name: name.to_owned(),
            description: file.description,
            source,
            overridden: values
                .iter()
                .map(|(name, _)| name)
                .filter(|name| settings.given(name).is_some())
                .cloned()
                .collect(),
            protocol: ApiProtocol::set_in(&own_settings)?,
            settings: Arc::new(own_settings),
            toolbox: Arc::new(toolbox),
            lacking,
            would_ask: catalogue.would_offer(ASK_USER, &preference),
            prices: file.prices.map(toml::Spanned::into_inner),
            deliverable: file.deliverable,
            models: file.models,
            blocks: in_order(file.prompt).map(|(_, block)| block).collect(),
            sampling: in_order(file.sampling).collect(),
            body: in_order(file.body).collect(),
            rules: in_order(file.rule).collect(),
            examples: in_order(file.examples).map(|(_, set)| set).collect(),
            fenced_commands: file.fenced_commands,
            delegate: None,
            specialists: Vec::new(),
        };
        Ok((profile, file.delegate))
    }

    /// A cap that cannot be kept must not look as if it were.
    pub fn check_cost_cap(&self, model: &str) -> Result<(), String> {
        match (self.settings.max_run_cost, self.prices) {
            (Some(_), None) => {
                Err(format!("MAX_RUN_COST needs [prices], and the profile for {model} ({}) has none", self.name))
            }
            _ => Ok(()),
        }
    }

    /// What a request has `asked` for, over this profile's defaults.
    pub(super) fn parameters(&self, asked: &Parameters) -> Parameters {
        let Settings { temperature, top_p, presence_penalty, omitted_parameters, .. } = &*self.settings;
        let usual = [("temperature", temperature), ("top_p", top_p), ("presence_penalty", presence_penalty)];
        let mut sampling: Object = usual.into_iter().map(|(name, value)| (name.to_owned(), (*value).into())).collect();
        sampling.extend(self.sampling.clone().into_iter().chain(asked.sampling.clone()));
        sampling.retain(|name, _| !asked.omitted.contains(name) && !omitted_parameters.contains(&name.as_str()));
        let extra = self.body.clone().into_iter().chain(asked.extra.clone()).collect();
        Parameters { sampling, extra, omitted: Vec::new() }
    }

    /// What varies between runs comes last, so that backends can cache the rest.
    pub(super) fn system_prompt(&self, toolbox: &Toolbox, instructions: &[&str], workspace: &Path) -> Message {
        let is_listed = |name: &String| if name == "*" { toolbox.json.is_some() } else { toolbox.lists(name) };
        let applies = |block: &&Block| block.tools().is_empty() || block.tools().iter().any(is_listed);
        let texts = self.blocks.iter().filter(applies).map(|block| block.text().trim()).filter(|text| !text.is_empty());
        let (varying, fixed): (Vec<_>, Vec<_>) = texts.partition(|text| template::placeholders(text).next().is_some());
        let (date, workspace) = (chrono::Utc::now().date_naive().to_string(), workspace.to_string_lossy());
        let [fixed, varying] = [fixed, varying]
            .map(|texts| template::fill(&texts.join("\n"), &[("date", &date), ("workspace", &workspace)]));
        let parts = [fixed.as_str()].into_iter().chain(instructions.iter().map(|text| text.trim())).chain([&*varying]);
        Message::System(parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
    }
}

impl Prices {
    fn are_sound(&self) -> bool {
        let all = [Some(self.input), Some(self.output), self.cached_input, self.cache_write];
        all.into_iter().flatten().all(|price| price.is_finite() && price >= 0.0)
    }

    pub fn of(&self, usage: Usage) -> f64 {
        let Usage { prompt_tokens, completion_tokens, cached_tokens, cache_write_tokens, .. } = usage;
        let parts = [
            (prompt_tokens.saturating_sub(cached_tokens + cache_write_tokens), self.input),
            (cached_tokens, self.cached_input.unwrap_or(self.input)),
            (cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (completion_tokens, self.output),
        ];
        // Rounding keeps the noise of floating point out of replies.
        (parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>() * 1e4).round() / 1e10
    }
}
