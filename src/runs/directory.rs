//! The names and layout of a run directory.

use std::{
    fmt,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};

pub const TRACE_FOLDER: &str = "agent_trace";
const WORKSPACE_FOLDER: &str = "agent_workspace";
const OUTPUTS_FOLDER: &str = "agent_outputs";
const RANDOM_CHARS: usize = 12;

/// `run_YYYYMMDD_HHMMSS_<random>`, in UTC. It is also the name of the run's directory.
#[derive(Clone, Debug)]
pub struct RunId {
    name: String,
    pub created: DateTime<Utc>,
}

impl RunId {
    pub(super) fn new() -> Self {
        let (created, random) = (Utc::now(), uuid::Uuid::new_v4().simple().to_string());
        Self { name: format!("run_{}_{}", created.format("%Y%m%d_%H%M%S"), &random[..RANDOM_CHARS]), created }
    }

    pub(super) fn is_well_formed(name: &str) -> bool {
        name.strip_prefix("run_")
            .is_some_and(|rest| chrono::NaiveDateTime::parse_and_remainder(rest, "%Y%m%d_%H%M%S_").is_ok())
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }

    /// The time and the random part.
    pub fn suffix(&self) -> &str {
        &self.name["run_".len()..]
    }

    pub(super) fn random_part(&self) -> &str {
        &self.name[self.name.len() - RANDOM_CHARS..]
    }

    /// Whether `path` lies in the default workspace of some run in `runs_directory`.
    pub fn is_in_a_workspace(path: &Path, runs_directory: &Path) -> bool {
        path.strip_prefix(runs_directory)
            .is_ok_and(|below| below.iter().nth(1).is_some_and(|name| name == WORKSPACE_FOLDER))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

pub struct RunDirectory {
    root: PathBuf,
    pub default_workspace: PathBuf,
    pub trace: PathBuf,
    pub outputs: PathBuf,
}

impl RunDirectory {
    pub fn new(runs_directory: &Path, id: &RunId) -> Self {
        let root = runs_directory.join(id.as_str());
        Self {
            default_workspace: root.join(WORKSPACE_FOLDER),
            trace: root.join(TRACE_FOLDER),
            outputs: root.join(OUTPUTS_FOLDER),
            root,
        }
    }

    /// Blocks.
    pub fn create(&self, with_workspace: bool) -> io::Result<()> {
        // Prompts and results are nobody else's business on a shared machine.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.root)?;
        fs::create_dir(&self.trace)?;
        if with_workspace { fs::create_dir(&self.default_workspace) } else { Ok(()) }
    }
}
