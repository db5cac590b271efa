//! One message from the author, and the agents' work on it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::{
    Environment, Memory, Project, Update,
    config::{Config, Layer, Saved},
    desk::Desk,
    history,
    memory::listing,
    narrator::Narrator,
    tools::{self, Kit},
};
use crate::{
    agent::{
        Limit, Outcome,
        profile::{Profile, Profiles},
    },
    config::{AgentFlags, Reach, Settings},
    memo::Memo,
    model::{Backend, Parameters},
    pool,
    runs::{Brief, Dialogue, Equipment, Input, RunId, digest, equipment},
    sandbox::Sandboxes,
    tools::{Additions, Catalogue, Selection, mcp},
    web::Web,
};

const MAIN: &str = include_str!("profiles/main.toml");
const SPECIALISTS: [(&str, &str); 3] = [
    ("research", include_str!("profiles/research.toml")),
    ("figure", include_str!("profiles/figure.toml")),
    ("review", include_str!("profiles/review.toml")),
];
const FILES_LISTED: usize = 60;
const BACKENDS_KEPT: u64 = 256;
const BACKENDS_KEPT_FOR: Duration = Duration::from_secs(3600);

/// What all chats share.
pub struct Studio {
    pub environment: Environment,
    pub sandboxes: Arc<Sandboxes>,
    reach: Arc<Reach>,
    web: Arc<Web>,
    /// Canonical.
    traces: Option<PathBuf>,
    /// Each keeps its connections, and what it has learnt of its models.
    backends: Memo<Backend, reqwest::Error>,
}

pub struct Chat {
    pub project_id: String,
    pub project: Project,
    pub memory: Memory,
    pub open_file: Option<String>,
    /// The stored messages before this one.
    pub history: Vec<Value>,
    pub message: String,
    pub config: Config,
}

fn text(why: impl ToString) -> String {
    why.to_string()
}

impl Studio {
    /// `protected` and `traces` are canonical.
    pub fn new(
        environment: Environment,
        flags: &AgentFlags,
        mut protected: Vec<PathBuf>,
        traces: Option<PathBuf>,
    ) -> Result<Self, String> {
        protected.extend(traces.clone());
        let (reach, sandboxes) = equipment::confinement(flags, protected, Vec::new()).map_err(text)?;
        Ok(Self {
            web: Arc::new(Web::new(&environment.settings, false)),
            environment,
            sandboxes,
            reach,
            traces,
            backends: Memo::new(BACKENDS_KEPT, BACKENDS_KEPT_FOR),
        })
    }

    /// The environment's alone.
    pub fn own_config(&self) -> Result<Config, String> {
        self.environment.merge(&Saved::default(), &Layer::default())
    }

    /// Whatever goes wrong is among the updates.
    pub async fn chat(&self, chat: Chat, updates: UnboundedSender<Update>, cancel: CancellationToken) {
        if let Err(why) = self.work(chat, updates.clone(), cancel).await {
            let _ = updates.send(Update::Failure(why));
        }
    }

    async fn work(
        &self,
        chat: Chat,
        updates: UnboundedSender<Update>,
        cancel: CancellationToken,
    ) -> Result<(), String> {
        let Chat { project_id, project, memory, open_file, history, message, config } = chat;
        let paths = project.texts.keys().chain(&project.others).cloned();
        let briefing = memory.briefing() + &listing("Files", paths, FILES_LISTED);
        let instructions = briefing.clone()
            + &open_file.as_ref().map(|path| format!("The author has {path} open.")).unwrap_or_default();
        let usual_file = open_file.or(memory.root_file);
        let sandboxes = self.sandboxes.clone();
        let desk = pool::run(move || Desk::new(project, &sandboxes)).await.map_err(text)?;
        let desk = desk.map_err(|why| format!("the project could not be copied: {why}"))?;
        desk.state().records = history::records(&history);
        let asta =
            config.asta_key.as_ref().map(|key| mcp::Service::new("ASTA", self.environment.own.asta_url.clone(), key));
        let kit = Arc::new(Kit { desk, config, project_id, briefing, web: self.web.clone(), asta });

        let mut dialogue = Dialogue::after(
            Arc::new(self.brief(&kit, instructions, usual_file).await?),
            history::for_the_model(&history),
        );
        let narrator = Narrator::new(kit.clone(), updates);
        let mut say = async |words| {
            dialogue
                .say(&RunId::new(), vec![Input::Text(words)], Box::new(narrator.clone()), cancel.clone())
                .await
                .outcome
        };
        let mut outcome = say(message).await;
        if let (Outcome::Answered(_), Some(loose_end)) = (&outcome, kit.desk.loose_end()) {
            outcome = say(loose_end).await;
        }
        dialogue.close().await;

        let mut story = narrator.story();
        story.end_turn();
        kit.desk.release().iter().for_each(|errors| story.warn_of_errors(errors));
        match outcome {
            Outcome::CutShort { limit: Limit::Rule, .. } => {
                story.warn_of_a_limit(&format!("the limit of {} turns", kit.config.turns))
            }
            Outcome::CutShort { limit, .. } => story.warn_of_a_limit(limit.describe()),
            Outcome::Failed(failure) => return Err(failure.to_string()),
            Outcome::Answered(_) | Outcome::Waiting { .. } | Outcome::Cancelled => {}
        }
        Ok(())
    }

    async fn brief(&self, kit: &Arc<Kit>, instructions: String, usual_file: Option<String>) -> Result<Brief, String> {
        let Config { runner, turns, model, endpoint, provider, .. } = &kit.config;
        // Rollouts would each need a desk.
        let settings = kit.config.settings(&self.environment)?.with([("VOTING_ROLLOUTS", String::new())]);
        let settings: Arc<Settings> = Arc::new(settings.map_err(text)?);
        let key = settings.api_key.as_ref().map_or_default(|key| key.expose());
        let name = digest(&[endpoint.as_str(), provider, key, model].map(str::as_bytes));
        let backend = self.backends.get(&name, async { Backend::new(endpoint, &settings) }).await.map_err(text)?;

        let additions = Additions { tools: tools::all(kit), ..Additions::default() };
        let catalogue =
            Catalogue::new(Selection::ProfilesAnd(Vec::new()), &self.sandboxes, &self.web, additions).map_err(text)?;
        let load =
            |name: &str, source: &str| Profile::from_text(name.as_ref(), source, &settings, &catalogue).map_err(text);
        let withheld =
            if runner.is_some() || self.sandboxes.can_run_commands() { "" } else { "remove_tools = [\"bash\"]\n" };
        let path = usual_file
            .map(|path| format!("[tool.PaperEditor.defaults]\npath = {}", toml::Value::from(path)))
            .unwrap_or_default();
        // Unlike the limit on rounds, a rule leaves out the specialists' turns.
        let mut main = load(
            "paper",
            &format!("{withheld}{MAIN}\n{path}\n[rule.turns]\non = \"round\"\nafter_rounds = {turns}\nstop = true"),
        )?;
        main.specialists = SPECIALISTS.iter().map(|(name, source)| load(name, source)).collect::<Result<_, _>>()?;
        main.check_cost_cap(model)?;
        let equipment = Equipment {
            profiles: Profiles::load(&[], &settings, catalogue).map_err(text)?,
            settings,
            backend,
            default_model: model.clone(),
            role_prompts: vec![instructions],
            sandboxes: self.sandboxes.clone(),
            reach: self.reach.clone(),
            web: self.web.clone(),
        };
        let (workspace, trace_folder) = (kit.desk.copy.0.clone(), self.traces.clone());
        Ok(Brief { equipment, profile: Arc::new(main), parameters: Parameters::default(), workspace, trace_folder })
    }
}
