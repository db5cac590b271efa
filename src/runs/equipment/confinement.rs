//! What runs may reach, from the flags that say so.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Equipment, SetupError};
use crate::{
    config::{self, AgentFlags, ENV_FILE, Network, Reach, Switch},
    sandbox::{self, AddressGuard, Blocked, Sandboxes},
};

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
    // Python imports only from a folder that it can list. The names in another run's folder are private.
    let is_a_file = |path: &PathBuf| path.is_file() || path.ends_with(ENV_FILE);
    let hides_only_files = |folder: &&PathBuf| protected.iter().filter(|it| it.starts_with(folder)).all(is_a_file);
    let listable = readable.iter().filter(hides_only_files).chain(&flags.allow_listing).cloned().collect();
    let reach = Arc::new(Reach { readable, listable, writable, protected });
    if let Some((path, held)) = reach.writable.iter().find_map(|path| Some((path, reach.protected_within(path)?))) {
        let (path, held) = (path.display(), held.display());
        return Err(SetupError::Invalid(format!("--allow-write {path} holds {held}, which runs must not reach")));
    }

    let (confine, network) = (flags.sandbox == Switch::On, flags.network());
    if !confine && (network != Network::On || !flags.block_address.is_empty()) {
        return Err(SetupError::Invalid("--sandbox-network and --block-address need the sandbox".to_owned()));
    }
    let limits = sandbox::Limits { memory_mib: flags.command_memory, tasks: flags.command_processes };
    let blocked = Blocked::by(flags);
    let options =
        sandbox::Options { confine, network, blocked, passed_variables: flags.pass_env.clone(), own_ports, limits };
    let sandboxes = Sandboxes::new(options, reach.clone());
    if !flags.block_address.is_empty()
        && sandboxes.has_network()
        && sandboxes.abilities.address_guard == AddressGuard::None
    {
        return Err(SetupError::Invalid(
            "this host cannot enforce --block-address; give --sandbox-network web-tools".to_owned(),
        ));
    }
    Ok((reach, Arc::new(sandboxes)))
}

impl Equipment {
    /// Keys or other runs that commands would find in this workspace.
    pub fn exposed_within(&self, workspace: &Path) -> Option<&Path> {
        let has_a_key = |text: String| self.settings.secrets.iter().any(|key| text.contains(key.expose()));
        let is_private = |path: &Path| match path.ends_with(ENV_FILE) {
            true => config::read_text(path).is_ok_and(has_a_key),
            false => path.exists(),
        };
        let mut held = self.reach.protected.iter().filter(|path| path.starts_with(workspace));
        held.find(|path| self.sandboxes.cannot_mask() && !self.reach.readable.contains(path) && is_private(path))
            .map(PathBuf::as_path)
    }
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
