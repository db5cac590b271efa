//! Confinement on macOS: each command runs under `sandbox-exec`.

use std::{
    cell::RefCell,
    collections::HashSet,
    io,
    net::SocketAddr,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    process::{Pid, Signal, kill_process_group, test_kill_process_group},
};

use super::{
    Abilities, AddressGuard, Blocked, Level,
    policy::{Confinement, Policy},
};
use crate::json::to_json;

pub const SYSTEM_PATHS: &str = "/usr /bin /sbin /etc /opt /System/Library /System/Volumes/Preboot /Library \
                                /Applications/Xcode.app /private/var/db/timezone /private/var/select \
                                /private/var/run/resolv.conf /nix/store";
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Later rules win, so the run's own rules follow these.
const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm iokit-open pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.trustd.agent"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.MTLCompilerService"))
(allow file-read* (literal "/"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd")
  (literal "/dev/null" "/dev/zero" "/dev/random" "/dev/urandom" "/dev/tty" "/dev/dtracehelper"))
"#;

/// macOS cannot hand orphans to a supervisor, so `Confined` kills process groups instead.
pub fn become_supervisor() -> io::Result<()> {
    Ok(())
}

/// macOS has no call for it.
pub fn close_inherited_descriptors() {}

pub fn children() -> impl Iterator<Item = Pid> {
    std::iter::empty()
}

/// The profile closes the server's port, so whoever connects is outside.
pub fn is_outside(_: SocketAddr, _: SocketAddr, _: impl Fn() -> HashSet<u32>) -> io::Result<bool> {
    Ok(true)
}

pub struct Confined {
    profile: Option<String>,
    groups: RefCell<Vec<Pid>>,
}

impl Confined {
    pub fn command(&self, program: &str) -> Command {
        let Some(profile) = &self.profile else { return Command::new(program) };
        let mut command = Command::new(SANDBOX_EXEC);
        command.args(["-p", profile, program]);
        command
    }

    pub fn started(&self, group: Pid) {
        let mut groups = self.groups.borrow_mut();
        groups.retain(|group| test_kill_process_group(*group).is_ok());
        groups.push(group);
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.groups.get_mut().iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}

/// The profile language cannot name an address, so there is never one.
pub struct Gate;

impl Gate {
    pub fn receive(_: &UnixStream, _: &Blocked) -> Option<Self> {
        None
    }

    pub fn interests(&self) -> (Vec<PollFd<'_>>, Option<Timespec>) {
        (Vec::new(), None)
    }

    pub fn attend(&mut self, _: &[PollFlags]) -> bool {
        false
    }
}

pub fn confine(policy: &Policy, _supervisor: UnixStream) -> io::Result<Confined> {
    policy.limits.apply(false);
    Ok(Confined { profile: policy.confinement.as_ref().map(profile), groups: RefCell::default() })
}

pub fn try_confinement() -> io::Result<Abilities> {
    let readable = SYSTEM_PATHS.split_whitespace().map(PathBuf::from).collect();
    let profile = profile(&Confinement { readable, network: true, own_ports: vec![1], ..Confinement::default() });
    let tried = Command::new(SANDBOX_EXEC).args(["-p", &profile, "/usr/bin/true"]).output()?;
    if !tried.status.success() {
        return Err(io::Error::other(format!("sandbox-exec failed: {}", String::from_utf8_lossy(&tried.stderr))));
    }
    let gaps = vec!["see whether a file exists, and outlive the run by leaving their process group".to_owned()];
    Ok(Abilities {
        level: Level::Partial,
        namespaces: false,
        guards_sockets: true,
        address_guard: AddressGuard::None,
        gaps,
    })
}

fn profile(confinement: &Confinement) -> String {
    let rule = |verdict: &str, path: &Path| format!("({verdict} (subpath {}))\n", to_json(&path.to_string_lossy()));
    // Shallow paths first, so that the deepest rule about a path has the last word.
    let readable = confinement.readable.iter().map(|path| (path, "allow file-read*"));
    let writable = confinement.writable.iter().map(|path| (path, "allow file-read* file-write* network*"));
    let hidden = confinement.hidden.iter().map(|path| (path, "deny file-read-data file-write*"));
    let mut rules: Vec<_> = readable.chain(writable).chain(hidden).collect();
    rules.sort_by_key(|(path, _)| path.components().count());
    let mut profile = BASE_PROFILE.to_owned();
    profile.extend(rules.into_iter().map(|(path, verdict)| rule(verdict, path)));
    if confinement.network {
        profile += "(allow system-socket)\n(allow network-bind network-inbound (local ip))\n";
        profile += "(allow network-outbound (remote ip) (literal \"/private/var/run/mDNSResponder\"))\n";
        profile.extend(
            confinement
                .own_ports
                .iter()
                .map(|port| format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n")),
        );
    }
    profile
}

/// macOS does not enforce a limit on data, so none is set.
pub fn memory_bytes() -> u64 {
    0
}

pub fn task_count() -> u64 {
    u64::MAX
}

/// Only the process group is known here.
pub fn family_of(_leader: Pid) -> Vec<Pid> {
    Vec::new()
}

/// `sandbox-exec` cannot confine a process that is already running, so a parser has only its limits.
pub fn confine_parser() -> io::Result<()> {
    Ok(())
}
