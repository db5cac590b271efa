//! Bounds on what a run's commands may use.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::platform;

/// The server raises its own limit far beyond this, and some programs walk all the way up to theirs.
const OPEN_FILES: u64 = 8192;

/// 0 means no limit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// For each process. `None` is three quarters of the machine's memory.
    pub memory_mib: Option<u64>,
    /// Processes and threads.
    pub tasks: u64,
}

impl Limits {
    /// Bounds this process and all that it starts. `own_count` says that it has a user namespace, in which
    /// the kernel counts its tasks apart from the user's others.
    pub(super) fn apply(self, own_count: bool) {
        // Only writable memory counts: GPU drivers and runtimes reserve terabytes of addresses that they never use.
        let memory =
            self.memory_mib.map_or_else(|| platform::memory_bytes() / 4 * 3, |mib| mib.saturating_mul(1 << 20));
        lower(Resource::Data, memory);
        if self.tasks > 0 {
            lower(Resource::Nproc, self.tasks.saturating_add(if own_count { 0 } else { platform::task_count() }));
        }
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.current.map(|now| now.min(OPEN_FILES)), ..files });
    }
}

/// One part in `parts` of the memory that this process may have, and 2 GiB at most.
pub fn memory_share(parts: u64) -> usize {
    let limits = [Resource::Data, Resource::As].into_iter().filter_map(|resource| getrlimit(resource).current);
    let least = limits.chain(Some(platform::memory_bytes()).filter(|bytes| *bytes > 0)).min();
    (least.unwrap_or(u64::MAX) / parts).min(2 << 30) as usize
}

/// Leaves this process, which must have one thread, nothing but its standard streams.
pub fn confine_parser(memory_bytes: u64) -> std::io::Result<()> {
    lower(Resource::Data, memory_bytes);

    platform::confine_parser()
}

/// The hard limit too, so that a command cannot raise it again.
fn lower(resource: Resource, limit: u64) {
    if limit > 0 {
        let limit = Some(getrlimit(resource).current.map_or(limit, |now| now.min(limit)));
        let _ = setrlimit(resource, Rlimit { current: limit, maximum: limit });
    }
}
