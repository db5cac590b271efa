//! Confinement on Linux: Landlock, no capabilities, and namespaces where the host allows them.
#![allow(unsafe_code)]

mod callers;
mod filters;
mod gate;
mod mounts;
mod rules;
mod thread;

use std::{
    fs, io,
    os::{fd::AsFd, unix::net::UnixStream},
    process::Command,
};

pub use callers::is_outside;
pub use gate::Gate;
use landlock::ABI;
use rustix::{
    process::{DumpableBehavior, Pid},
    thread::{CapabilitySet, CapabilitySets},
};

use super::{
    Abilities, AddressGuard, Level,
    policy::{Confinement, Policy},
    protocol,
};

pub const SYSTEM_PATHS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /opt /proc /sys /nix/store \
                                /snap /var/lib/dpkg /var/lib/texmf /var/lib/ghostscript /var/cache/fontconfig";

pub fn become_supervisor() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

pub fn close_inherited_descriptors() {
    // SAFETY: nothing in this new process owns a descriptor above the standard three. Any there are came
    // from whoever started the server, and must not reach commands.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

pub fn children() -> impl Iterator<Item = Pid> {
    let own = std::process::id();
    processes().filter(move |pid| parent_of(*pid) == Some(own)).filter_map(|pid| Pid::from_raw(pid as i32))
}

fn processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Places in `/proc/PID/stat`, counted from the field after the name.
const PARENT: usize = 1;
const SESSION: usize = 3;

fn parent_of(pid: u32) -> Option<u32> {
    stat_fields(pid, [PARENT]).map(|[parent]| parent)
}

fn stat_fields<const N: usize>(pid: u32, places: [usize; N]) -> Option<[u32; N]> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before these fields is in brackets and may hold any bytes.
    let fields = stat.rsplit(|byte| *byte == b')').next()?;
    let fields = str::from_utf8(fields).ok()?;
    Some(
        places
            .map(|place| fields.split_whitespace().nth(place).and_then(|field| field.parse().ok()).unwrap_or(u32::MAX)),
    )
}

/// Commands inherit the launcher's confinement, so there is nothing to add to each.
pub struct Confined;

impl Confined {
    pub fn command(&self, program: &str) -> Command {
        Command::new(program)
    }

    pub fn started(&self, _group: Pid) {}
}

/// Confines this process, which must have one thread, and all that it starts. A gate goes to `supervisor`.
pub fn confine(policy: &Policy, supervisor: UnixStream) -> io::Result<Confined> {
    // When memory runs out, the kernel should kill a command and not the server.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let isolated = policy.confinement.as_ref().filter(|confinement| confinement.namespaces);
    let isolation = isolated.map(|confinement| mounts::isolate(confinement, &policy.folders.outputs)).transpose()?;
    policy.limits.apply(isolation.as_ref().is_some_and(|isolation| isolation.has_user_namespace));
    if let Some(confinement) = &policy.confinement {
        restrict(confinement, isolation)?;
        if confinement.address_guard != AddressGuard::None {
            protocol::send_descriptors(supervisor, &[gate::install()?.as_fd()])?;
        }
    }
    Ok(Confined)
}

/// Where the kernel has no Landlock, the parser is still memory-safe code without a network.
pub fn confine_parser() -> io::Result<()> {
    close_inherited_descriptors();
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    rules::deny_everything()?;
    drop_privileges()?;
    filters::cut_network()
}

pub fn try_confinement() -> io::Result<Abilities> {
    let (reads_memory, takes_sockets) = thread::try_reaching_a_child();
    let namespaces = mounts::isolate(&Confinement::default(), "/".as_ref()).is_ok();
    let abi = restrict(&Confinement { network: true, ..Confinement::default() }, None)?;
    let address_guard = match gate::install() {
        Ok(_) if reads_memory && takes_sockets && abi >= ABI::V4 => AddressGuard::Connects,
        Ok(_) if reads_memory => AddressGuard::Checks,
        _ => AddressGuard::None,
    };
    let gaps = [
        (abi < ABI::V3 && !namespaces, "truncate this user's files (mended in Linux 6.2)"),
        (abi < ABI::V6, "signal this user's processes (mended in Linux 6.12)"),
        (
            abi < ABI::V9,
            "connect to Unix sockets that this user can open, but for Docker's, the session bus and their like",
        ),
        (!namespaces, "change the mode of this user's files, and share /dev/shm (user namespaces are not allowed)"),
    ];
    let gaps: Vec<String> = gaps.into_iter().filter(|(open, _)| *open).map(|(_, gap)| gap.to_owned()).collect();
    Ok(Abilities {
        level: if gaps.is_empty() { Level::Full } else { Level::Partial },
        namespaces,
        guards_sockets: abi >= ABI::V9,
        address_guard,
        gaps,
    })
}

fn restrict(confinement: &Confinement, isolation: Option<mounts::Isolation>) -> io::Result<ABI> {
    let abi = rules::apply(confinement, isolation.map(|isolation| isolation.host_terminals))?;
    drop_privileges()?;
    // Commands share the launcher's domain, and could otherwise take over its link to the server.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if !confinement.network {
        filters::cut_network()?;
    }
    if confinement.refuses_unix_sockets {
        filters::cut_unix_sockets()?;
    }
    Ok(abi)
}

/// Landlock alone leaves root able to read the server's environment.
fn drop_privileges() -> io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

/// CUDA names its threads through `/proc` and will not start without that. Landlock can open only the whole
/// of `/proc`, so it stays closed for a root user who could then change kernel settings.
fn proc_must_be_writable() -> bool {
    fs::exists("/dev/nvidiactl").unwrap_or(false)
        && rustix::fs::access("/proc/sys/kernel/core_pattern", rustix::fs::Access::WRITE_OK).is_err()
}

/// The machine's memory, or the container's if that is less.
pub fn memory_bytes() -> u64 {
    let info = rustix::system::sysinfo();
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    (info.totalram * u64::from(info.mem_unit)).min(container.unwrap_or(u64::MAX))
}

/// Everyone's processes and threads, and so no fewer than this user's.
pub fn task_count() -> u64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split(['/', ' ']).nth(4).and_then(|count| count.parse().ok()).unwrap_or(u64::MAX)
}

/// What `leader` has started, in any process group: its descendants, and its session if it leads one.
pub fn family_of(leader: Pid) -> Vec<Pid> {
    let leader = leader.as_raw_pid() as u32;
    let links = |pid| Some((pid, stat_fields(pid, [PARENT, SESSION])?));
    let (inside, mut outside): (Vec<_>, Vec<_>) =
        processes().filter_map(links).partition(|(pid, [_, session])| *pid == leader || *session == leader);
    let mut family: Vec<u32> = inside.into_iter().map(|(pid, _)| pid).collect();
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        family.extend(outside.extract_if(.., |(_, [parent, _])| *parent == member).map(|(pid, _)| pid));
        next += 1;
    }
    family.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)).collect()
}
