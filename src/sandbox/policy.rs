//! Which paths a run's commands may use.

use std::{
    collections::BTreeSet,
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{AddressGuard, Blocked, Limits, Sandboxes, control_sockets, environment, platform};
use crate::config::Folders;

/// What a program may need from the folder above its `bin`. The rest stays hidden, since that is where
/// credentials lie (`~/.cargo/credentials.toml`) and since the folder may be someone's project.
const TOOLCHAIN_PARTS: &str = "bin sbin lib lib64 libexec include share etc ssl conf pkg pyvenv.cfg conda-meta envs \
                               version versions plugins pyenv.d installs x86_64-conda-linux-gnu \
                               aarch64-conda-linux-gnu";
/// `~/.local/share` holds keyrings and histories too.
const HOME_LOCAL_PARTS: &str = "lib pipx share/pipx/venvs share/uv/python share/uv/tools";
const CREDENTIAL_FILES: [&str; 5] = ["etc/npmrc", "etc/pip.conf", "pip.conf", ".netrc", ".env"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Policy {
    pub folders: Folders,
    pub limits: Limits,
    /// Absent when the operator has turned the sandbox off.
    pub confinement: Option<Confinement>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Confinement {
    pub readable: Vec<PathBuf>,
    /// Every name below these can be seen, also of what is hidden.
    pub listable: Vec<PathBuf>,
    /// The workspace comes first.
    pub writable: Vec<PathBuf>,
    /// Left out of any readable folder above them, and covered in the workspace where there are namespaces.
    pub hidden: Vec<PathBuf>,
    /// Covered where there are namespaces.
    pub control_sockets: Vec<PathBuf>,
    pub refuses_unix_sockets: bool,
    pub network: bool,
    pub blocked: Blocked,
    /// `None` if there is nothing to guard.
    pub address_guard: AddressGuard,
    pub own_ports: Vec<u16>,
    pub namespaces: bool,
}

pub struct HostPaths {
    readable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl Policy {
    pub fn new(shared: &Sandboxes, host: &HostPaths, folders: &Folders) -> Self {
        let (reach, options) = (&shared.reach, &shared.options);
        let confinement = options.confine.then(|| Confinement {
            readable: [&host.readable, &reach.readable, std::slice::from_ref(&folders.outputs)].concat(),
            listable: reach.listable.clone(),
            writable: [&[folders.root.clone(), folders.scratch.clone()], &reach.writable[..]].concat(),
            hidden: [&host.hidden[..], &reach.protected].concat(),
            control_sockets: control_sockets::open(&reach.writable),
            refuses_unix_sockets: !shared.unguarded_sockets().is_empty(),
            network: shared.has_network(),
            blocked: options.blocked.clone(),
            address_guard: shared.address_guard(),
            own_ports: options.own_ports.clone(),
            namespaces: shared.abilities.namespaces,
        });
        Self { folders: folders.clone(), limits: options.limits, confinement }
    }
}

impl HostPaths {
    /// Blocks.
    pub fn find() -> Self {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
        let mut wanted: Vec<PathBuf> = platform::SYSTEM_PATHS.split_whitespace().map(PathBuf::from).collect();
        let mut hidden = private_system_files();
        for programs in program_folders() {
            let Some(prefix) = programs.parent().filter(|_| !home.starts_with(&programs)) else { continue };
            let is_bin = ["bin", "sbin", "shims", "condabin"].iter().any(|name| programs.ends_with(name));
            let parts = match prefix {
                _ if !is_bin || home.starts_with(prefix) => "",
                _ if prefix == home.join(".local") => HOME_LOCAL_PARTS,
                _ => TOOLCHAIN_PARTS,
            };
            wanted.extend(parts.split_whitespace().map(|part| prefix.join(part)));
            let credentials = CREDENTIAL_FILES.iter().flat_map(|file| [prefix.join(file), programs.join(file)]);
            hidden.extend(credentials.filter(|file| file.is_file()));
            wanted.push(programs);
        }
        wanted.extend(environment::manager_home("RUSTUP_HOME", ".rustup"));
        wanted.extend(environment::CERTIFICATES.split_whitespace().filter_map(env::var_os).map(PathBuf::from));

        let existing: BTreeSet<PathBuf> = wanted.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut readable: Vec<PathBuf> = existing.into_iter().filter(|path| path.to_str().is_some()).collect();
        readable.dedup_by(|below, above| below.starts_with(above));
        if readable.iter().any(|path| home.starts_with(path)) {
            hidden.push(home);
        }
        Self { readable, hidden }
    }
}

/// The folders on `PATH`, and those of the interpreters that virtual environments link to.
fn program_folders() -> BTreeSet<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let listed = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let both = listed.flat_map(|folder| {
        let interpreter = folder.join("python3").canonicalize().ok();
        [folder.canonicalize().ok(), interpreter.and_then(|file| file.parent().map(Path::to_owned))]
    });
    both.flatten().collect()
}

/// What in `/etc` is closed to the public, and yet open to this user: for root, `/etc/shadow` and its like.
fn private_system_files() -> Vec<PathBuf> {
    let entries = WalkDir::new(Path::new("/etc").canonicalize().unwrap_or_default()).into_iter().flatten();
    let private = entries
        .filter(|entry| !entry.file_type().is_symlink())
        .map(|entry| entry.into_path())
        .filter(|path| path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o004 == 0))
        .filter(|path| path.to_str().is_some() && rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok());
    let mut private: Vec<PathBuf> = private.collect();
    private.dedup_by(|below, above| below.starts_with(above));
    private
}
