//! The Landlock ruleset.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, LandlockStatus, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};

use super::{AddressGuard, Confinement, proc_must_be_writable};

const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 10] = ["null", "zero", "full", "random", "urandom", "tty", "dri", "kfd", "accel", "dxg"];

/// Returns the version of Landlock that the kernel enforces.
pub fn apply(confinement: &Confinement, host_terminals: Option<PathFd>) -> io::Result<ABI> {
    let mut rules = Rules::none(confinement.address_guard)?;
    let everything = AccessFs::from_all(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let device = AccessFs::ReadFile | AccessFs::ReadDir | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;

    for path in &confinement.readable {
        rules.allow_reading(path, &confinement.hidden)?;
    }
    // A folder that holds something hidden has no rule of its own.
    for folder in confinement.listable.iter().map(PathBuf::as_path).chain([Path::new("/etc")]).filter(|it| it.is_dir())
    {
        rules.allow(folder, AccessFs::ReadDir.into())?;
    }
    for path in confinement.writable.iter().map(PathBuf::as_path).chain([Path::new("/dev/shm")]) {
        rules.allow(path, everything)?;
    }
    for entry in fs::read_dir("/dev")?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        // Without a namespace, these would be the user's own terminals.
        let own_terminals = confinement.namespaces && matches!(name.as_str(), "pts" | "ptmx");
        if DEVICES.contains(&name.as_str()) || name.starts_with("nvidia") || own_terminals {
            rules.allow(&entry.path(), device)?;
        }
    }
    if let Some(covered) = host_terminals {
        (&mut rules.0).add_rule(PathBeneath::new(covered, device)).map_err(io::Error::other)?;
    }
    if proc_must_be_writable() {
        rules.allow(Path::new("/proc"), AccessFs::WriteFile | AccessFs::Truncate)?;
    }
    match rules.0.restrict_self().map_err(io::Error::other)?.landlock {
        LandlockStatus::Available { effective_abi, .. } => Ok(effective_abi),
        _ => Err(io::Error::other("this kernel has no Landlock (Linux 5.13 or later, with it enabled)")),
    }
}

pub fn deny_everything() -> io::Result<()> {
    Rules::none(AddressGuard::None)?.0.restrict_self().map(drop).map_err(io::Error::other)
}

struct Rules(RulesetCreated);

impl Rules {
    fn none(guard: AddressGuard) -> io::Result<Self> {
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(NEWEST));
        let ruleset = match guard {
            AddressGuard::Connects => ruleset.and_then(|ruleset| ruleset.handle_access(AccessNet::ConnectTcp)),
            _ => ruleset,
        };
        ruleset.and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST))?.create()).map(Self).map_err(io::Error::other)
    }

    /// A path that does not exist on this host needs no rule. The crate drops folder rights from a file's rule.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        if let Ok(handle) = PathFd::new(path) {
            (&mut self.0).add_rule(PathBeneath::new(handle, access)).map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// Landlock cannot deny, so a folder that holds something hidden gives way to its other entries.
    fn allow_reading(&mut self, path: &Path, hidden: &[PathBuf]) -> io::Result<()> {
        let first_steps = hidden.iter().filter_map(|hidden| Some(hidden.strip_prefix(path).ok()?.iter().next()));
        let Some(toward_hidden) = first_steps.collect::<Option<Vec<_>>>() else { return Ok(()) };
        if toward_hidden.is_empty() {
            return self.allow(path, AccessFs::from_read(NEWEST));
        }
        // A link is judged by where it leads.
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let mut entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        entries.try_for_each(|entry| {
            let hidden = if toward_hidden.contains(&&*entry.file_name()) { hidden } else { &[] };
            self.allow_reading(&entry.path(), hidden)
        })
    }
}
