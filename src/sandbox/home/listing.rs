//! What a workspace held before a run's commands, so that what they take out of it is missed.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::programs;
use crate::{config::Folders, disk};

const MAX_NAMES: usize = 100_000;
/// For a slow or distant disk.
const MAX_TIME: Duration = Duration::from_secs(2);

/// What a move keeps of a file or a folder, even a move between file systems.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp((i64, i64), Option<u64>);

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        Self((found.mtime(), found.mtime_nsec()), (!found.is_dir()).then_some(found.len()))
    }
}

/// A path from the workspace, its inode and its stamp.
type Entry = (String, u64, Stamp);

#[derive(Serialize, Deserialize)]
pub struct Listing {
    entries: Vec<Entry>,
    protected: Vec<PathBuf>,
    is_cut: bool,
}

#[derive(Default)]
pub struct Missing {
    /// Of what is no longer in the workspace as it was. Another file may have taken its name.
    pub stamps: HashSet<Stamp>,
    /// The files whose names have gone too, with their paths from the workspace.
    pub files: Vec<(PathBuf, Stamp)>,
    /// The workspace was too large to list.
    pub may_be_more: bool,
}

impl Listing {
    /// It is on disk for the supervisor, should the server be killed, and out of the reach of commands.
    pub fn path(folders: &Folders) -> PathBuf {
        folders.scratch.with_added_extension("listing")
    }

    /// Blocks.
    pub fn save(folders: &Folders, protected: Vec<PathBuf>) -> io::Result<()> {
        folders.scratch.parent().map(disk::create_own).transpose()?;
        fs::write(Self::path(folders), serde_json::to_vec(&Self::of(&folders.root, protected))?)
    }

    fn of(root: &Path, protected: Vec<PathBuf>) -> Self {
        let (began, mut entries, mut is_cut) = (Instant::now(), Vec::new(), false);
        let walk = WalkDir::new(root).min_depth(1).into_iter();
        let counts = |it: &_| !programs::is_generated(it) && !protected.iter().any(|path| path == it.path());
        for entry in walk.filter_entry(counts).flatten() {
            is_cut = entries.len() == MAX_NAMES || began.elapsed() > MAX_TIME;
            if is_cut {
                break;
            }
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into_owned();
            // What a link leads to is listed under its own name.
            let found = entry.path().symlink_metadata().ok().filter(|it| it.is_file() || it.is_dir());
            entries.extend(found.map(|it| (path, it.ino(), Stamp::of(&it))));
        }
        Self { entries, protected, is_cut }
    }
}

impl Missing {
    /// Nothing, if no listing was saved. Blocks.
    pub fn find(folders: &Folders) -> Self {
        let Ok(saved) = fs::read(Listing::path(folders)) else { return Self::default() };
        let Ok(Listing { entries, protected, is_cut }) = serde_json::from_slice(&saved) else {
            return Self { may_be_more: true, ..Self::default() };
        };
        // By inode, since a file may have been renamed within the workspace.
        let now = Listing::of(&folders.root, protected).entries;
        let present: HashSet<_> = now.into_iter().map(|(_, inode, stamp)| (inode, stamp)).collect();
        let mut missing = Self { may_be_more: is_cut, ..Self::default() };
        for (path, _, stamp) in entries.into_iter().filter(|(_, inode, stamp)| !present.contains(&(*inode, *stamp))) {
            missing.stamps.insert(stamp);
            if stamp.1.is_some() && !folders.root.join(&path).symlink_metadata().is_ok_and(|it| it.is_file()) {
                missing.files.push((path.into(), stamp));
            }
        }
        missing
    }
}
