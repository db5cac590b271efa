//! From flags and settings to the parts that runs need.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use reqwest::Url;

use crate::{
    agent::profile::{ProfileError, Profiles},
    config::{self, AgentFlags, ConfigError, ENV_FILE, Reach, Secret, Settings, Switch},
    message::Message,
    model::{Backend, Consultant, Parameters},
    sandbox::{self, Level, Sandboxes},
    tools::{Additions, Catalogue, Offered, Selection, SelectionError, Summariser, mcp},
    web::Web,
};

pub const HOW_TO_SET_A_BACKEND: &str = "\
Put API_BASE and MODEL_NAME, and API_KEY if the backend needs one, in the environment or in ./.env.
For example: API_BASE=http://127.0.0.1:11434/v1 MODEL_NAME=qwen3 (or let scripts/start set up a local model).";

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(transparent)]
    Tools(#[from] SelectionError),
}

/// What every run uses.
pub struct Equipment {
    pub settings: Arc<Settings>,
    pub backend: Arc<Backend>,
    pub default_model: String,
    pub profiles: Profiles,
    pub role_prompts: Vec<String>,
    pub sandboxes: Arc<Sandboxes>,
    pub reach: Arc<Reach>,
    pub web: Arc<Web>,
}

/// What comes from the program around the agent, and not from its flags.
#[derive(Default)]
pub struct Surroundings {
    /// Canonical folders, beyond the usual ones, that no run may reach.
    pub protected: Vec<PathBuf>,
    pub own_ports: Vec<u16>,
    pub additions: Additions,
    /// They go before the role prompt files.
    pub instructions: Vec<String>,
    /// Where a server's runs work, if not in this process.
    pub host: Option<Arc<dyn super::Host>>,
}

impl SetupError {
    /// `what` is the flag that gave the path.
    pub fn at(what: &str, path: &Path, why: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("{what} {}: {why}", path.display()))
    }
}

impl Equipment {
    pub async fn assemble(
        flags: &AgentFlags,
        settings: Arc<Settings>,
        around: Surroundings,
    ) -> Result<Self, SetupError> {
        let (backend, default_model) = backend(&settings)?;
        let role_prompts = [around.instructions, role_prompts(flags)?].concat();
        let (reach, sandboxes) = confinement(flags, around.protected, around.own_ports)?;
        match sandboxes.abilities.level {
            Level::Full | Level::Partial => {}
            Level::Off => tracing::warn!("the sandbox is off: a run's commands can do all that this user can"),
            Level::Unavailable => {
                let why = sandboxes.abilities.gaps.join("; ");
                tracing::warn!("the shell tools are withheld: {why}. --sandbox off offers them unconfined")
            }
        }
        let (web, mut additions) = (Arc::new(Web::new(&settings, flags.allow_private_fetch)), around.additions);
        additions.tools.extend(remote_tools(&flags.mcp_config).await?);
        let backend = Arc::new(backend);
        let own = || Consultant { backend: backend.clone(), model: default_model.clone(), settings: settings.clone() };
        additions.summariser = Some(summariser(judge(&settings)?.unwrap_or_else(own), settings.judge_model.is_none()));
        let profiles = profiles(flags, &settings, &sandboxes, &web, additions)?;
        Ok(Self { settings, backend, default_model, profiles, role_prompts, sandboxes, reach, web })
    }
}

/// The backend, and its default model.
pub fn backend(settings: &Arc<Settings>) -> Result<(Backend, String), SetupError> {
    let unset = |name| SetupError::Invalid(format!("{name} is not set.\n{HOW_TO_SET_A_BACKEND}"));
    let base = settings.api_base.as_ref().ok_or_else(|| unset("API_BASE"))?;
    let model = settings.model_name.clone().ok_or_else(|| unset("MODEL_NAME"))?;
    let no_client = |error| SetupError::Invalid(format!("cannot set up the backend's HTTP client: {error}"));
    Ok((Backend::new(base, settings).map_err(no_client)?, model))
}

/// A model at `base`, or else at `API_BASE`.
pub fn consultant(
    settings: &Settings,
    model: &str,
    base: Option<&Url>,
    key: Option<&Secret>,
) -> Result<Consultant, SetupError> {
    let base = base
        .or(settings.api_base.as_ref())
        .ok_or_else(|| SetupError::Invalid(format!("no base URL is set for the model {model}")))?;
    let settings = Arc::new(settings.for_endpoint(base, key)?.with([("MODEL_NAME", model.to_owned())])?);
    backend(&settings).map(|(backend, model)| Consultant { backend: Arc::new(backend), model, settings })
}

pub fn judge(settings: &Settings) -> Result<Option<Consultant>, SetupError> {
    let (base, key) = (settings.judge_base.as_ref(), settings.judge_key.as_ref());
    settings.judge_model.as_ref().map(|model| consultant(settings, model, base, key)).transpose()
}

/// Another model's tokens have another price, and are left out of a run's.
fn summariser(model: Consultant, counts_for_the_run: bool) -> (Summariser, u64) {
    let (window, model) = (model.settings.max_input_tokens, Arc::new(model));
    let ask: Summariser = Arc::new(move |instructions, input| {
        let model = model.clone();
        Box::pin(async move {
            let messages = vec![Message::System(instructions.to_owned()), Message::user(input)];
            let reply = model.ask(messages, &Parameters::greedy()).await.map_err(|error| error.message)?;
            Ok((reply.turn.text, reply.usage.filter(|_| counts_for_the_run).unwrap_or_default()))
        })
    });
    (ask, window)
}

pub fn role_prompts(flags: &AgentFlags) -> Result<Vec<String>, ConfigError> {
    flags.role_prompt_file.iter().map(|path| config::read_text(path)).collect()
}

pub async fn remote_tools(mcp_config: &[PathBuf]) -> Result<Vec<Offered>, ConfigError> {
    let mut remote = Vec::new();
    for server in mcp::connect(mcp_config).await? {
        match server.tools {
            Ok(tools) => remote.extend(tools),
            Err(why) => tracing::warn!("the tools of the MCP server `{}` are not offered: {why}", server.name),
        }
    }
    Ok(remote)
}

pub fn profiles(
    flags: &AgentFlags,
    settings: &Arc<Settings>,
    sandboxes: &Sandboxes,
    web: &Arc<Web>,
    additions: Additions,
) -> Result<Profiles, SetupError> {
    let is_exact = !flags.tool.is_empty() || additions.are_all;
    let selection =
        if is_exact { Selection::Only(flags.tool.clone()) } else { Selection::ProfilesAnd(flags.extra_tool.clone()) };
    let profiles = Profiles::load(&flags.profile, settings, Catalogue::new(selection, sandboxes, web, additions)?)?;
    if let Some(model) = &settings.model_name {
        let profile = profiles.for_model(model)?;
        profile.check_cost_cap(model).map_err(SetupError::Invalid)?;
        if !is_exact && !profile.lacking.is_empty() {
            let lacking = profile.lacking.join(", ");
            tracing::warn!("the profile {} wants {lacking}; `rhea doctor` says what is missing", profile.name);
        }
    }
    Ok(profiles)
}

pub fn confinement(
    flags: &AgentFlags,
    mut protected: Vec<PathBuf>,
    own_ports: Vec<u16>,
) -> Result<(Arc<Reach>, Arc<Sandboxes>), SetupError> {
    config::helper_program().map_err(|why| SetupError::Invalid(why.to_string()))?;
    // The .env is protected even if absent: a run that made one would choose the next server's backend.
    let here = std::env::current_dir().map_err(|why| SetupError::at("the working folder", ".".as_ref(), why))?;
    let env_files = [here.join(ENV_FILE).canonicalize().ok(), Some(here.join(ENV_FILE))].into_iter().flatten();
    protected.extend([sandbox::scratch_base()].into_iter().chain(env_files.filter(|path| !path.is_dir())));
    protected.extend(existing("--mcp-config", &flags.mcp_config)?);
    protected.dedup();
    let (readable, writable) =
        (existing("--allow-read", &flags.allow_read)?, existing("--allow-write", &flags.allow_write)?);
    let reach = Arc::new(Reach { readable, writable, protected });
    if let Some((path, held)) = reach.writable.iter().find_map(|path| Some((path, reach.protected_within(path)?))) {
        let (path, held) = (path.display(), held.display());
        return Err(SetupError::Invalid(format!("--allow-write {path} holds {held}, which runs must not reach")));
    }

    let (confine, network) = (flags.sandbox == Switch::On, flags.sandbox_network == Switch::On);
    if !confine && !network {
        return Err(SetupError::Invalid("--sandbox-network off needs the sandbox".to_owned()));
    }
    let limits = sandbox::Limits { memory_mib: flags.command_memory, tasks: flags.command_processes };
    let options = sandbox::Options { confine, network, passed_variables: flags.pass_env.clone(), own_ports, limits };
    Ok((reach.clone(), Arc::new(Sandboxes::new(options, reach))))
}

pub fn existing(flag: &str, paths: &[PathBuf]) -> Result<Vec<PathBuf>, SetupError> {
    paths.iter().map(|path| path.canonicalize().map_err(|why| SetupError::at(flag, path, why))).collect()
}

/// Makes the folder if it is missing, and returns its canonical path.
pub fn writable_folder(flag: &str, path: &Path) -> Result<PathBuf, SetupError> {
    let writable = |()| Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?);
    let made = std::fs::create_dir_all(path).and_then(writable).and_then(|()| path.canonicalize());
    made.map_err(|why| SetupError::at(flag, path, why))
}
