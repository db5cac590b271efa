//! Choosing old runs, and removing them.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{RunId, records::Glance};
use crate::{disk, sandbox};

/// A run goes only if it is beyond both.
pub struct Retention {
    pub age: Duration,
    pub newest: usize,
}

/// The runs that `retention` lets go. A live run stays, and so does one whose files a kept run was given.
pub fn expired(runs_directory: &Path, retention: &Retention) -> io::Result<Vec<PathBuf>> {
    let runs_directory = runs_directory.canonicalize()?;
    let mut runs = Vec::new();
    for entry in fs::read_dir(&runs_directory)? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(RunId::is_well_formed) && entry.file_type()?.is_dir() {
            runs.extend(Glance::at(&entry.path()).map(|glance| (entry.path(), glance)));
        }
    }
    runs.sort_by_key(|(_, glance)| std::cmp::Reverse(glance.last_written));

    let is_old =
        |glance: &Glance| SystemTime::now().duration_since(glance.last_written).is_ok_and(|age| age >= retention.age);
    let (mut old, mut kept) = (BTreeMap::new(), Vec::new());
    for (rank, (path, glance)) in runs.into_iter().enumerate() {
        if rank >= retention.newest && is_old(&glance) && !glance.is_live {
            old.insert(path, glance);
        } else {
            kept.push(glance);
        }
    }
    while let Some(borrower) = kept.pop() {
        kept.extend(borrower.folders.iter().flat_map(|folder| folder.ancestors()).filter_map(|run| old.remove(run)));
    }
    Ok(old.into_keys().collect())
}

/// With the run's or its rollout's `~`, if that had to stay.
pub fn remove(run: &Path) -> io::Result<()> {
    if let Some(id) = run.file_name().and_then(|name| RunId::parse(name.to_str()?)) {
        let all = fs::read_dir(sandbox::scratch_base()).into_iter().flatten().flatten();
        let own = all.filter(|it| it.file_name().to_string_lossy().starts_with(id.random_part()));
        own.for_each(|it| _ = disk::remove_tree(&it.path()));
    }
    disk::remove_tree(run)
}
