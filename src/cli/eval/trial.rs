//! From flags and settings to solvers and a scorer.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use reqwest::Url;

use super::flags::{Scoring, Trial};
use crate::{
    cli::fleet,
    config::{AgentFlags, EvalSettings, Network, PROFILE_SETTINGS, Settings, Switch, Table, literesearcher},
    eval::{Rule, Scorer, Solver, dataset::ANSWER_DUMPS, rules},
    fleet::{Conditions, Endpoint, Front, Purpose},
    runs::{Equipment, Host, Options, Runs, Surroundings, digest, equipment},
};

impl Scoring {
    /// For each of the model's servers, with `more` over them.
    pub fn settings(&self, more: &[(&'static str, &Option<String>)]) -> Result<Vec<Settings>> {
        let own = [("JUDGE_MODEL", &self.judge_model), ("JUDGE_API_BASE", &self.judge_url)];
        let given = own.iter().chain(more).filter_map(|(name, value)| Some((*name, (*value).clone()?)));
        Ok(literesearcher::translate(&crate::cli::settings()?.with(given)?)?)
    }

    pub fn workers(&self, settings: &Settings) -> Result<usize> {
        Ok(self.workers.map_or(EvalSettings::of(settings)?.workers, u64::from) as usize)
    }

    pub fn scorer(&self, settings: &Settings, usual: Option<Rule>) -> Result<Scorer> {
        ensure!(self.tolerance.is_none_or(|share| (0.0..=1.0).contains(&share)), "--tolerance must be from 0 to 1");
        let general = if settings.judge_model.is_some() { rules::JUDGE } else { rules::EXACT };
        let rule = self.scorer.or(usual).unwrap_or(general);
        Ok(Scorer::new(rule, self.tolerance, equipment::judge(settings)?)?)
    }
}

impl Trial {
    pub fn settings(&self, vote: Option<u64>) -> Result<Vec<Settings>> {
        let given = [
            ("MODEL_NAME", &self.model),
            ("TEMPERATURE", &self.temperature),
            ("TOP_P", &self.top_p),
            ("PRESENCE_PENALTY", &self.presence_penalty),
            ("VOTING_ROLLOUTS", &vote.map(|count| count.to_string())),
        ];
        let block = |settings: &Settings| {
            let own = settings.given("BLOCKED_URLS").map(|pattern| format!("(?:{pattern})|")).unwrap_or_default();
            Ok(settings.with([("BLOCKED_URLS", format!("{own}(?:{ANSWER_DUMPS})"))])?)
        };
        self.scoring.settings(&given)?.iter().map(block).collect()
    }

    /// `BLOCKED_URLS` cannot hold a command, which could fetch a public set's answers.
    pub fn agent_for(&self, is_public: bool) -> AgentFlags {
        let mut agent = self.agent.clone();
        if is_public && agent.sandbox == Switch::On && agent.sandbox_network.is_none() {
            eprintln!(
                "This set's answers are public, so commands have no network; --sandbox-network on gives it to them."
            );
            agent.sandbox_network = Some(Network::WebTools);
        }
        agent
    }

    /// Its runs go into `folder/traces`. It can reach neither that folder nor the datasets, whose paths are canonical.
    pub async fn own_solver(
        &self,
        settings: Settings,
        folder: &Path,
        datasets: &[PathBuf],
        agent: &AgentFlags,
    ) -> Result<Solver> {
        let (workers, directory) = (self.scoring.workers(&settings)?, folder.join("traces"));
        let protected = [&[folder.to_owned()], datasets].concat();
        let (settings, host) = match Endpoint::of(&settings) {
            Some(endpoint) => (fleet::without_a_backend(&settings)?, Some(front(&settings, agent, &endpoint).await?)),
            None => (settings, None),
        };
        let equipment =
            Equipment::assemble(agent, Arc::new(settings), Surroundings { protected, ..Surroundings::default() })
                .await?;
        let profile = equipment.profiles.for_model(&equipment.default_model)?;
        let (max_concurrent, max_queued) = (workers, workers);
        let options = Options {
            directory,
            max_concurrent,
            max_queued,
            shares: Default::default(),
            input_wrapper: false,
            output_wrapper: false,
        };
        Ok(Solver::Own { runs: Arc::new(Runs::new(options, equipment, host)?), profile })
    }

    /// An agent may say nothing for as long as a whole run takes.
    pub fn remote_solver(&self, settings: &Settings, url: &Url) -> Result<Solver> {
        let waits = ["LLM_TIMEOUT_SECONDS", "LLM_IDLE_TIMEOUT_SECONDS"]
            .into_iter()
            .filter(|name| settings.given(name).is_none());
        let patient = settings.with(waits.map(|name| (name, settings.max_runtime.as_secs_f64().to_string())))?;
        let key = EvalSettings::of(settings)?.agent_key;
        Ok(Solver::Remote(Arc::new(equipment::consultant(
            &patient,
            self.model.as_deref().unwrap_or("RH"),
            Some(url),
            key.as_ref(),
        )?)))
    }

    /// All that bears on a result. Addresses are left out for our own agent, since a local model's port changes.
    pub fn conditions(&self, solver: &Solver) -> BTreeMap<String, String> {
        let settings = solver.settings();
        let short = |text: &str| digest(&[text.as_bytes()])[..12].to_owned();
        let given = PROFILE_SETTINGS
            .iter()
            .chain(&["MODEL_NAME"])
            .filter_map(|name| Some((*name, settings.given(name)?.to_owned())));
        let particular = match solver {
            Solver::Own { runs, profile } => vec![
                (
                    "profile",
                    format!("{} ({})", profile.name.rsplit('/').next().unwrap_or_default(), short(&profile.source)),
                ),
                (
                    "role prompts",
                    Some(runs.equipment.role_prompts.concat())
                        .filter(|it| !it.is_empty())
                        .map(|it| short(&it))
                        .unwrap_or_default(),
                ),
                ("tools", profile.toolbox.names().join(", ")),
                ("BLOCKED_URLS", short(settings.given("BLOCKED_URLS").unwrap_or_default())),
                (
                    "--allow-read",
                    self.agent.allow_read.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "),
                ),
                (
                    "network",
                    runs.equipment
                        .sandboxes
                        .network()
                        .to_possible_value()
                        .map_or_default(|it| it.get_name().to_owned()),
                ),
            ],
            Solver::Remote(agent) => agent
                .settings
                .api_base
                .iter()
                .map(|url| ("agent", url.origin().ascii_serialization() + url.path()))
                .collect(),
        };
        let all = given.chain(particular).chain(self.seed.map(|seed| ("seed", seed.to_string())));
        all.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

async fn front(settings: &Settings, agent: &AgentFlags, endpoint: &Endpoint<'_>) -> Result<Arc<dyn Host>> {
    let conditions = Conditions::of(settings, agent, equipment::role_prompts(agent)?);
    let front = Front::new(endpoint.connect().await?, Purpose::Evaluating(conditions)).await?;
    if !front.has_workers().await? {
        tracing::warn!("NATS_URL is set, so the rollouts wait for a `rhea worker`, and none seems to be there");
    }
    Ok(Arc::new(front))
}
