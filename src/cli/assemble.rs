//! From flags and settings to the parts that runs need.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};

use super::flags::{ServeFlags, Switch};
use crate::{
    agent::profile::Profiles,
    config::{self, Reach, Settings},
    model::Backend,
    runs::{self, Owner},
    sandbox::{self, Sandboxes},
    tools::{Catalogue, Offered, Selection, mcp},
    web::Web,
};

const ENV_FILE: &str = ".env";

pub const HOW_TO_SET_A_BACKEND: &str = "\
Put API_BASE and MODEL_NAME, and API_KEY if the backend needs one, in the environment or in ./.env.
For example: API_BASE=http://127.0.0.1:11434/v1 MODEL_NAME=qwen3 rhea serve (or let scripts/start set up a local model).";

/// Where runs keep their files, and how they are confined.
pub struct Host {
    pub options: runs::Options,
    pub reach: Arc<Reach>,
    pub sandboxes: Arc<Sandboxes>,
}

pub fn settings() -> Result<Arc<Settings>> {
    Ok(Arc::new(Settings::load(Path::new(ENV_FILE))?))
}

/// The backend, and its default model.
pub fn backend(settings: &Arc<Settings>) -> Result<(Backend, String)> {
    let Some(base) = &settings.api_base else { bail!("API_BASE is not set.\n{HOW_TO_SET_A_BACKEND}") };
    let Some(model) = &settings.model_name else { bail!("MODEL_NAME is not set.\n{HOW_TO_SET_A_BACKEND}") };
    Ok((Backend::new(base, settings).context("cannot set up the backend's HTTP client")?, model.clone()))
}

pub fn host(flags: &ServeFlags, settings: &Settings, own_ports: Vec<u16>) -> Result<Host> {
    let directory = &flags.api_runs_dir;
    let writable = |()| Ok(rustix::fs::access(directory, rustix::fs::Access::WRITE_OK)?);
    let directory = std::fs::create_dir_all(directory).and_then(writable).and_then(|()| directory.canonicalize());
    let options = runs::Options {
        directory: directory.with_context(|| format!("--api-runs-dir {}", flags.api_runs_dir.display()))?,
        scratch: sandbox::scratch_base(),
        max_concurrent: flags.max_concurrent_runs,
        max_queued: flags.max_queued_runs as usize,
        shares: shares(settings)?,
        role_prompts: flags.role_prompt_file.iter().map(|path| config::read_text(path)).collect::<Result<_, _>>()?,
        input_wrapper: flags.input_wrapper,
        output_wrapper: flags.output_wrapper,
    };
    let reach = Arc::new(reach(flags, &options)?);
    Ok(Host { sandboxes: Arc::new(sandboxes(flags, &reach, own_ports)?), options, reach })
}

pub async fn remote_tools(mcp_config: &[PathBuf]) -> Result<Vec<Offered>> {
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
    flags: &ServeFlags,
    settings: &Arc<Settings>,
    sandboxes: &Sandboxes,
    web: &Arc<Web>,
    remote: Vec<Offered>,
) -> Result<Profiles> {
    let selection = if flags.tool.is_empty() {
        Selection::ProfilesAnd(flags.extra_tool.clone())
    } else {
        Selection::Only(flags.tool.clone())
    };
    let profiles = Profiles::load(&flags.profile, settings, Catalogue::new(selection, sandboxes, web, remote)?)?;
    if let Some(model) = &settings.model_name {
        let profile = profiles.for_model(model)?;
        profile.check_cost_cap(model).map_err(anyhow::Error::msg)?;
        if flags.tool.is_empty() && !profile.lacking.is_empty() {
            tracing::warn!(
                "the profile {} wants {}; `rhea doctor` says what is missing",
                profile.name,
                profile.lacking.join(", ")
            );
        }
    }
    Ok(profiles)
}

fn shares(settings: &Settings) -> Result<HashMap<Owner, usize>> {
    let (keys, slots) = (&settings.server_api_keys, &settings.server_key_slots);
    let fits = slots.is_empty() || slots.len() == keys.len() || (slots.len() == 1 && !keys.is_empty());
    ensure!(fits, "SERVER_KEY_SLOTS has {} number(s) for {} SERVER_API_KEYS", slots.len(), keys.len());
    Ok(keys.iter().map(Owner::of).zip(slots.iter().cycle().map(|slots| *slots as usize)).collect())
}

fn reach(flags: &ServeFlags, options: &runs::Options) -> Result<Reach> {
    // The .env is protected even if absent: a run that made one would choose the next server's backend.
    let env_file = std::env::current_dir()?.join(ENV_FILE);
    let env_files = [env_file.canonicalize().ok(), Some(env_file)].into_iter().flatten().filter(|path| !path.is_dir());
    let reach = Reach {
        readable: existing("--allow-read", &flags.allow_read)?,
        writable: existing("--allow-write", &flags.allow_write)?,
        protected: [options.directory.clone(), options.scratch.clone()]
            .into_iter()
            .chain(env_files)
            .chain(existing("--mcp-config", &flags.mcp_config)?)
            .collect(),
    };
    for path in &reach.writable {
        if let Some(held) = reach.protected_within(path) {
            bail!("--allow-write {} holds {}, which runs must not reach", path.display(), held.display());
        }
    }
    Ok(reach)
}

fn sandboxes(flags: &ServeFlags, reach: &Arc<Reach>, own_ports: Vec<u16>) -> Result<Sandboxes> {
    let (confine, network) = (flags.sandbox == Switch::On, flags.sandbox_network == Switch::On);
    ensure!(confine || network, "--sandbox-network off needs the sandbox");
    let options = sandbox::Options {
        confine,
        network,
        passed_variables: flags.pass_env.clone(),
        own_ports,
        limits: sandbox::Limits { memory_mib: flags.command_memory, tasks: flags.command_processes },
    };
    Ok(Sandboxes::new(options, reach.clone()))
}

pub fn existing(flag: &str, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    paths.iter().map(|path| path.canonicalize().with_context(|| format!("{flag} {}", path.display()))).collect()
}
