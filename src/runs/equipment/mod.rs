//! From flags and settings to the parts that runs need.

mod confinement;
mod models;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use confinement::{confinement, existing, writable_folder};
pub use models::{HOW_TO_SET_A_BACKEND, backend, consultant, judge};

use crate::{
    agent::profile::{Profile, ProfileError, Profiles},
    config::{self, AgentFlags, ConfigError, Folders, Reach, Settings},
    model::{Backend, Consultant},
    sandbox::{Level, Sandboxes},
    tools::{Additions, Catalogue, Selection, SelectionError, ToolContext, mcp},
    web::Web,
    workspace::Workspace,
};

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
        for socket in sandboxes.unguarded_sockets() {
            tracing::warn!(
                "commands get no Unix sockets, since {0} leads out of the sandbox; allow user namespaces, or give \
                 --allow-write {0}",
                socket.display()
            );
        }
        let (web, mut additions) = (Arc::new(Web::new(&settings, flags.allow_private_fetch)), around.additions);
        add_remote_tools(&flags.mcp_config, &mut additions).await?;
        let backend = Arc::new(backend);
        let own = || Consultant { backend: backend.clone(), model: default_model.clone(), settings: settings.clone() };
        additions.summariser =
            Some(models::summariser(judge(&settings)?.unwrap_or_else(own), settings.judge_model.is_none()));
        let profiles = profiles(flags, &settings, &sandboxes, &web, additions)?;
        Ok(Self { settings, backend, default_model, profiles, role_prompts, sandboxes, reach, web })
    }

    /// For one run or rollout. `name` is that of its temporary folder.
    pub(super) fn tools(&self, name: &str, (root, outputs): (PathBuf, PathBuf), profile: &Profile) -> Arc<ToolContext> {
        let folders = Folders::new(root, outputs, self.sandboxes.scratch.join(name));
        let tools = ToolContext::new(
            Workspace::new(folders, self.reach.clone()),
            self.sandboxes.clone(),
            profile.settings.clone(),
        );
        // A link that the operator gave is no invention of the model's.
        self.role_prompts.iter().for_each(|text| tools.sources.scan(text));
        Arc::new(tools)
    }
}

pub fn role_prompts(flags: &AgentFlags) -> Result<Vec<String>, ConfigError> {
    flags.role_prompt_file.iter().map(|path| config::read_text(path)).collect()
}

pub async fn add_remote_tools(mcp_config: &[PathBuf], to: &mut Additions) -> Result<(), ConfigError> {
    for server in mcp::connect(mcp_config).await? {
        match server.tools {
            Ok(tools) => to.tools.extend(tools),
            Err(why) => {
                tracing::warn!("the tools of the MCP server `{}` are not offered: {why}", server.name);
                to.absent.push(mcp::tool_name(&server.name, ""));
            }
        }
    }
    Ok(())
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
