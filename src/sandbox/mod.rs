//! Confined processes.
//!
//! The server's first command starts the *nursery*: this binary again, small and so cheap to fork. For each
//! run with commands it forks a *supervisor*. That forks a *launcher*, which confines itself and starts every
//! command. Commands can thus signal each other but not the supervisor, which adopts their orphans and kills
//! them all when the server hangs up or dies.

mod addresses;
mod control_sockets;
mod environment;
mod finished;
mod home;
mod launcher;
mod limits;
mod nursery;
mod policy;
mod process;
mod protocol;
mod supervisor;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;

use std::{
    collections::HashSet,
    ffi::OsString,
    io,
    net::SocketAddr,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

pub use addresses::Blocked;
pub use environment::for_commands as inherited_variables;
pub use finished::Finished;
pub use limits::{Limits, confine_parser, memory_share};
pub use nursery::{ARGUMENT as NURSERY_ARGUMENT, main as nursery_main};
use parking_lot::{Mutex, MutexGuard};
pub use process::{Process, Sandbox};
pub use protocol::{Command, Exit};
use serde::{Deserialize, Serialize};

use crate::config::{Network, Reach};

pub struct Options {
    pub confine: bool,
    pub network: Network,
    pub blocked: Blocked,
    /// Variables to hand to commands beyond the usual ones.
    pub passed_variables: Vec<String>,
    /// Ports of this server, for platforms that can close them to commands.
    pub own_ports: Vec<u16>,
    pub limits: Limits,
}

impl Options {
    fn blocks_addresses(&self) -> bool {
        self.network == Network::On && !self.blocked.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The operator turned confinement off.
    Off,
    /// The kernel cannot confine, so no command runs.
    Unavailable,
    Partial,
    Full,
}

/// How well commands can be kept from blocked addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum AddressGuard {
    #[default]
    None,
    /// A program that changes the address while it is being checked gets past.
    Checks,
    /// The supervisor makes each TCP connection.
    Connects,
}

/// What this host can enforce.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Abilities {
    pub level: Level,
    pub namespaces: bool,
    /// The kernel can be told which Unix sockets a command may use.
    guards_sockets: bool,
    pub address_guard: AddressGuard,
    /// What commands can do here that they could not at the full level.
    pub gaps: Vec<String>,
}

/// What all the sandboxes of one server share.
pub struct Sandboxes {
    pub abilities: Abilities,
    /// Where runs get their `HOME` and `TMPDIR`.
    pub scratch: PathBuf,
    options: Options,
    reach: Arc<Reach>,
    environment: Vec<(OsString, OsString)>,
    /// Finding the toolchains takes milliseconds, so it waits for the first command.
    host_paths: OnceLock<policy::HostPaths>,
    nursery: tokio::sync::Mutex<Option<process::Nursery>>,
    supervisors: Mutex<HashSet<u32>>,
    any_started: AtomicBool,
}

impl Sandboxes {
    pub fn new(options: Options, reach: Arc<Reach>) -> Self {
        let without = |level, gaps| Abilities {
            level,
            namespaces: false,
            guards_sockets: true,
            address_guard: AddressGuard::None,
            gaps,
        };
        let mut abilities = match options.confine {
            true => nursery::probe().unwrap_or_else(|error| without(Level::Unavailable, vec![error.to_string()])),
            false => without(Level::Off, Vec::new()),
        };
        let gap = match abilities.address_guard {
            AddressGuard::None => Some("reach cloud metadata"),
            AddressGuard::Checks => {
                Some("reach cloud metadata and blocked addresses, with a program made to evade the check")
            }
            AddressGuard::Connects => None,
        };
        if let Some(gap) =
            gap.filter(|_| options.blocks_addresses() && matches!(abilities.level, Level::Partial | Level::Full))
        {
            abilities.level = Level::Partial;
            abilities.gaps.push(gap.to_owned());
        }
        Self {
            abilities,
            scratch: scratch_base(),
            environment: environment::for_commands(&options.passed_variables),
            options,
            reach,
            host_paths: OnceLock::new(),
            nursery: Default::default(),
            supervisors: Mutex::default(),
            any_started: AtomicBool::new(false),
        }
    }

    /// For looking at tools without running any command.
    pub fn unconfined() -> Self {
        let options = Options {
            confine: false,
            network: Network::On,
            blocked: Blocked::default(),
            passed_variables: Vec::new(),
            own_ports: Vec::new(),
            limits: Limits { memory_mib: None, tasks: 0 },
        };
        Self::new(options, Arc::default())
    }

    pub fn can_run_commands(&self) -> bool {
        self.abilities.level != Level::Unavailable
    }

    pub fn confines(&self) -> bool {
        self.options.confine
    }

    /// Whether confined commands see all that is in their workspace. Landlock alone cannot hide part of a folder.
    pub fn cannot_mask(&self) -> bool {
        cfg!(target_os = "linux") && self.confines() && self.can_run_commands() && !self.abilities.namespaces
    }

    pub fn has_network(&self) -> bool {
        self.network() == Network::On
    }

    pub fn address_guard(&self) -> AddressGuard {
        if self.options.blocks_addresses() { self.abilities.address_guard } else { AddressGuard::None }
    }

    pub fn network(&self) -> Network {
        self.options.network
    }

    /// Whether this server is root, and so can write in `folder` while its commands cannot. Blocks.
    pub fn locks_out_of(&self, folder: &std::path::Path) -> bool {
        let is_closed = |folder: std::fs::Metadata| folder.uid() != 0 && folder.mode() & 0o002 == 0;
        self.options.confine && rustix::process::geteuid().is_root() && folder.metadata().is_ok_and(is_closed)
    }

    /// The control sockets that this host can close only by refusing commands every Unix socket.
    pub fn unguarded_sockets(&self) -> Vec<PathBuf> {
        let Abilities { namespaces, guards_sockets, .. } = self.abilities;
        if namespaces || guards_sockets { Vec::new() } else { control_sockets::open(&self.reach.writable) }
    }

    /// Until a confined command has run, no connection can come from one.
    pub fn may_have_callers(&self) -> bool {
        self.options.confine && self.any_started.load(Ordering::Acquire)
    }

    /// Whether a connection to this server is known not to come from a command. Blocks.
    pub fn is_outside(&self, peer: SocketAddr, local: SocketAddr) -> io::Result<bool> {
        platform::is_outside(peer, local, || self.supervisors().clone())
    }

    fn supervisors(&self) -> MutexGuard<'_, HashSet<u32>> {
        self.supervisors.lock()
    }
}

/// The folder under which runs get their `HOME` and `TMPDIR`. It is not in the runs directory, because
/// programs put Unix sockets there, whose paths may have only about a hundred bytes.
pub fn scratch_base() -> PathBuf {
    let temp = std::env::temp_dir();
    temp.canonicalize().unwrap_or(temp).join(format!("rhea-{}", rustix::process::geteuid().as_raw()))
}
