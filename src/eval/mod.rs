//! Scores that can be trusted: datasets, scorers, resumable evaluations and their reports.

mod checks;
pub mod compare;
pub mod dataset;
mod evaluation;
mod examiner;
mod export;
mod manifest;
mod merge;
pub mod page;
mod proof;
mod record;
mod report;
mod score;
mod solver;
pub mod stats;
mod store;
mod summary;
mod task;
mod transcript;

use std::{fmt::Display, path::Path};

pub use checks::mention;
pub use evaluation::{Evaluation, Progress, rejudge};
pub use examiner::Examiner;
pub use manifest::{Manifest, Planned, Shard, differences};
pub use merge::merge;
pub use proof::prove;
pub use record::Class;
pub use score::{Rule, Scorer};
pub use solver::Solver;
pub use store::Store;
pub use summary::Summary;
pub use task::Task;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(pub String);

impl EvalError {
    pub fn at(path: &Path, why: impl Display) -> Self {
        Self(format!("{}: {why}", path.display()))
    }
}

impl From<crate::runs::SetupError> for EvalError {
    fn from(error: crate::runs::SetupError) -> Self {
        Self(error.to_string())
    }
}

impl From<crate::config::ConfigError> for EvalError {
    fn from(error: crate::config::ConfigError) -> Self {
        Self(error.to_string())
    }
}

/// Writes the results, the report and the summary of all that a store holds.
pub fn publish(store: &mut Store) -> Result<Summary, EvalError> {
    store.compact()?;
    let summary = Summary::of(store);
    export::write(store, &summary)?;
    report::write(store, &summary)?;
    Ok(summary)
}

/// Replaces a file whole, or not at all.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn std::io::Write) -> std::io::Result<()>,
) -> Result<(), EvalError> {
    let replace = || {
        let real = crate::workspace::destination(path)?;
        let folder = real.parent().unwrap_or(&real);
        std::fs::create_dir_all(folder)?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        if let Ok(earlier) = real.metadata() {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away.
            let _ = fchown(&file, Some(earlier.uid()), Some(earlier.gid()));
            file.as_file().set_permissions(earlier.permissions())?;
        }
        let mut file = std::io::BufWriter::new(file);
        write(&mut file)?;
        let file = file.into_inner().map_err(|error| error.into_error())?;
        file.as_file().sync_all()?;
        std::io::Result::Ok(file.persist(real)?)
    };
    replace().map(drop).map_err(|why| EvalError::at(path, why))
}
