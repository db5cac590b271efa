//! Setting up an agent.

use std::{
    collections::HashMap,
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Agent, Error};
use crate::{
    api::{self, Server},
    config::{AgentFlags, DEFAULT_RUNS_DIRECTORY, ENV_FILE, Network, ServiceFlags, Settings, Switch, default_flags},
    disk,
    model::{Parameters, RESERVED_FIELDS},
    runs::{Brief, Equipment, SetupError, Surroundings, equipment::writable_folder},
    tools::{Additions, Offered, schema},
    workspace,
};

/// The choices for an [`Agent`]. Each is checked by [`build`](Self::build).
#[must_use]
pub struct Builder {
    pub(crate) flags: AgentFlags,
    pub(crate) parameters: Parameters,
    pub(crate) additions: Additions,
    /// In place of those of the environment and `./.env`.
    pub(crate) base: Option<Arc<Settings>>,
    pub(crate) protected: Vec<PathBuf>,
    settings: HashMap<String, String>,
    instructions: Vec<String>,
    workspace: Option<PathBuf>,
    trace_folder: Option<PathBuf>,
    bad_tool: Option<String>,
}

impl Builder {
    pub(super) fn new() -> Self {
        let (parameters, additions, settings, instructions) = Default::default();
        let (workspace, trace_folder, bad_tool) = Default::default();
        Self {
            flags: default_flags(),
            base: None,
            protected: Vec::new(),
            parameters,
            additions,
            settings,
            instructions,
            workspace,
            trace_folder,
            bad_tool,
        }
    }

    /// A setting such as `MODEL_NAME` or `MAX_AGENT_ROUNDS`. It wins over the environment and `./.env`.
    pub fn setting(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.insert(name.to_uppercase(), value.to_string());
        self
    }

    /// The folder to work in, which is made if it is missing. The default is `WORKSPACE_ROOT`.
    pub fn workspace(self, folder: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(folder.into()), ..self }
    }

    /// Writes a trace of each run into this folder, which must lie outside the workspace.
    pub fn trace_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { trace_folder: Some(folder.into()), ..self }
    }

    /// Adds to the system prompt.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions.push(text.into());
        self
    }

    /// A built-in profile's name, or a TOML file.
    pub fn profile(mut self, profile: impl Into<String>) -> Self {
        self.flags.profile.push(profile.into());
        self
    }

    /// Of the built-in tools, offers only these, which may be none.
    pub fn built_in_tools<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.flags.tool = names.into_iter().map(str::to_owned).collect();
        self.additions.are_all = true;
        self
    }

    /// Offers a tool of your own. It runs in your process, outside the sandbox.
    ///
    /// The schema comes from `Arguments` and its doc comments. A result that is not a string goes to the model as
    /// JSON. An error goes to the model too, and the run goes on.
    pub fn tool<Arguments, Output, Fault, Call>(
        self,
        name: &str,
        description: &str,
        call: impl Fn(Arguments) -> Call + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema,
        Output: Serialize,
        Fault: Display,
        Call: Future<Output = Result<Output, Fault>> + Send + 'static,
    {
        let as_text = |result: Result<Output, Fault>| match serde_json::to_value(result.map_err(|why| why.to_string())?)
        {
            Ok(Value::String(text)) => Ok(text),
            other => other.map(|json| json.to_string()).map_err(|why| why.to_string()),
        };
        self.offer(Offered::hosted(name, description, schema::of::<Arguments>(), move |arguments, _| {
            let arguments =
                serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|why| why.to_string())?;
            Ok(call(arguments).map(as_text).boxed())
        }))
    }

    pub(crate) fn offer(mut self, tool: Result<Offered, String>) -> Self {
        match tool {
            Ok(tool) => self.additions.tools.push(tool),
            Err(why) => self.bad_tool = Some(why),
        }
        self
    }

    /// Lets runs read a path outside the workspace.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.allow_read.push(path.into());
        self
    }

    /// Lets runs read and write a path outside the workspace.
    pub fn allow_write(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.allow_write.push(path.into());
        self
    }

    /// Cuts the network for commands, and withholds the web tools.
    pub fn without_network(mut self) -> Self {
        self.flags.sandbox_network = Some(Network::Off);
        self
    }

    /// Lets commands do all that this user can.
    pub fn without_sandbox(mut self) -> Self {
        self.flags.sandbox = Switch::Off;
        self
    }

    /// Checks every choice, and tries the sandbox. It makes no request to the model.
    pub async fn build(mut self) -> Result<Agent, Error> {
        let (settings, mut around) = self.prepare()?;
        let root = self.workspace.map_or_else(|| settings.workspace_root.clone(), crate::config::with_home);
        let refuse = |why: &dyn Display| Error::from(SetupError::at("the workspace", &root, why));
        let workspace = disk::destination(&root).map_err(|why| refuse(&why))?;
        if let Some(why) = workspace::unfit(&workspace) {
            return Err(refuse(&why));
        }
        if self
            .trace_folder
            .as_deref()
            .is_some_and(|it| disk::destination(it).is_ok_and(|it| it.starts_with(&workspace)))
        {
            return Err(refuse(
                &"it holds the trace folder, so the agent could change its own record; put that outside",
            ));
        }
        let trace_folder = self.trace_folder.map(|folder| writable_folder("the trace folder", &folder)).transpose()?;
        around.protected.extend(trace_folder.iter().cloned().chain(Path::new(DEFAULT_RUNS_DIRECTORY).canonicalize()));
        let equipment = Equipment::assemble(&self.flags, settings, around).await?;
        if equipment.reach.protected.contains(&workspace) {
            return Err(refuse(&"it is where other runs keep their files"));
        }
        std::fs::create_dir_all(&workspace).map_err(|why| refuse(&why))?;
        let profile = equipment.profiles.for_model(&equipment.default_model).map_err(SetupError::from)?;
        if let Some(held) = equipment.exposed_within(&workspace).filter(|_| profile.toolbox.runs_commands()) {
            return Err(refuse(&format!(
                "commands could read {}, since this host allows no namespaces to hide it in. Move it out, choose a \
                 folder below as the workspace, or accept that with --allow-read",
                held.display()
            )));
        }
        if let Some(held) =
            equipment.reach.protected_within(&workspace).filter(|it| equipment.sandboxes.cannot_mask() && it.exists())
        {
            tracing::warn!("commands can read and change {}, which lies in the workspace", held.display());
        }
        Ok(Agent {
            brief: Arc::new(Brief { equipment, profile, parameters: self.parameters, workspace, trace_folder }),
        })
    }

    /// The routes of `rhea serve`, to merge or nest in your own app. Each request gets a directory in `runs_dir`.
    ///
    /// Serve the app with [`Connection`](crate::Connection) as its connect info. Without `SERVER_API_KEYS`, only this
    /// machine may call. A request cannot choose its workspace, unless you have given one to choose under.
    pub async fn router(mut self, runs_dir: impl Into<PathBuf>) -> Result<axum::Router, Error> {
        let (settings, around) = self.prepare()?;
        let mut service: ServiceFlags = default_flags();
        (service.api_runs_dir, service.allow_workspace_root) = (runs_dir.into(), self.workspace.into_iter().collect());

        Ok(api::router(Arc::new(Server::assemble((&service, &self.flags), settings, around, false).await?)))
    }

    pub(crate) fn settings(&self) -> Result<Settings, SetupError> {
        Ok(match &self.base {
            Some(base) => base.with(self.settings.iter().map(|(name, value)| (name.as_str(), value.clone())))?,
            None => Settings::load_under(ENV_FILE.as_ref(), self.settings.clone())?,
        })
    }

    fn prepare(&mut self) -> Result<(Arc<Settings>, Surroundings), SetupError> {
        let reserved = RESERVED_FIELDS.into_iter().find(|name| self.parameters.extra.contains_key(*name));
        if let Some(why) = self.bad_tool.take().or(reserved.map(|name| format!("the extra body may not set `{name}`")))
        {
            return Err(SetupError::Invalid(why));
        }
        let (settings, additions) = (self.settings()?, std::mem::take(&mut self.additions));
        if additions.are_all || !self.flags.tool.is_empty() {
            self.flags.tool.extend(additions.tools.iter().map(|tool| tool.name().to_owned()));
        }

        Ok((
            Arc::new(settings),
            Surroundings {
                additions,
                protected: std::mem::take(&mut self.protected),
                instructions: std::mem::take(&mut self.instructions),
                ..Surroundings::default()
            },
        ))
    }
}
