//! What a workspace held before a run's commands, so that what they take out of it is missed.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{
    config::Folders,
    disk,
    generated::{holds_packages, is_a_cache},
};

const MAX_NAMES: usize = 100_000;
/// For a slow or distant disk.
const MAX_TIME: Duration = Duration::from_secs(2);

/// What a move keeps of a file or a folder, even a move between file systems.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stamp {
    /// The time of its last edit, and its size.
    File((i64, i64), u64),
    Folder((i64, i64)),
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        let edited = (found.mtime(), found.mtime_nsec());
        if found.is_dir() { Self::Folder(edited) } else { Self::File(edited, found.len()) }
    }
}

/// What a rename or an edit keeps: an inode's number, and its birth, since numbers are used again.
type Identity = (u64, Option<SystemTime>);

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// By their paths from the workspace.
    entries: HashMap<String, (Identity, Stamp)>,
    protected: Vec<PathBuf>,
    is_cut: bool,
}

/// How the workspace has changed since it was listed.
pub struct Difference {
    pub present: HashSet<Stamp>,
    /// What is no longer there. Another file may have taken its name.
    pub departed: HashSet<Stamp>,
    /// The repositories, and the files that were not simply replaced. `None` if the workspace is too large to tell.
    pub gone: Option<Vec<(String, Stamp)>>,
}

impl Listing {
    /// It is on disk for the supervisor, should the server be killed, and out of the reach of commands.
    pub fn path(folders: &Folders) -> PathBuf {
        folders.scratch.with_added_extension("listing")
    }

    /// The runs of a conversation share a home, so it adds to what was saved before. Blocks.
    pub fn save(folders: &Folders, protected: Vec<PathBuf>) -> io::Result<()> {
        let (mut listing, earlier) = (Self::of(&folders.root, protected), Self::saved(folders));
        earlier.entries.into_iter().for_each(|(path, entry)| _ = listing.entries.entry(path).or_insert(entry));
        listing.is_cut |= earlier.is_cut;
        folders.scratch.parent().map(disk::create_own).transpose()?;
        fs::write(Self::path(folders), serde_json::to_vec(&listing)?)
    }

    fn saved(folders: &Folders) -> Self {
        let unreadable = |_| Self { is_cut: true, ..Self::default() };
        fs::read(Self::path(folders)).map_or_default(|json| serde_json::from_slice(&json).unwrap_or_else(unreadable))
    }

    fn of(root: &Path, protected: Vec<PathBuf>) -> Self {
        let (began, mut listing) = (Instant::now(), Self { protected, ..Self::default() });
        let mut entries = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            if listing.entries.len() == MAX_NAMES || began.elapsed() > MAX_TIME {
                return Self { is_cut: true, ..listing };
            }
            let Ok(path) = entry.as_ref().map(walkdir::DirEntry::path) else { continue };
            // What a link leads to is listed under its own name.
            let Some(found) = path.symlink_metadata().ok().filter(|it| it.is_file() || it.is_dir()) else { continue };
            let is_protected = listing.protected.iter().any(|it| it == path);
            if found.is_dir() && (is_protected || is_a_repository(path) || holds_packages(path) || is_a_cache(path)) {
                entries.skip_current_dir();
            }
            let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
            listing.entries.insert(name, ((found.ino(), found.created().ok()), Stamp::of(&found)));
        }
        listing
    }
}

impl Difference {
    /// Blocks.
    pub fn find(folders: &Folders) -> Self {
        let before = Listing::saved(folders);
        let now = Listing::of(&folders.root, before.protected);
        let identities: HashSet<_> = now.entries.values().map(|(identity, _)| identity).collect();
        let departed =
            Vec::from_iter(before.entries.iter().filter(|(_, (identity, _))| !identities.contains(identity)));
        let put_aside: HashSet<_> = super::stamps_below(&folders.temp).collect();
        let gone = departed.iter().filter(|(path, (_, stamp))| match stamp {
            // Many programs edit a file by putting a new one in its place.
            Stamp::File(..) => !now.entries.contains_key(*path) || put_aside.contains(stamp),
            Stamp::Folder(_) => is_a_repository(path.as_ref()),
        });
        let is_cut = before.is_cut || (now.is_cut && !departed.is_empty());
        Self {
            present: now.entries.values().map(|(_, stamp)| *stamp).collect(),
            departed: departed.iter().map(|(_, (_, stamp))| *stamp).collect(),
            gone: (!is_cut).then(|| gone.map(|(path, (_, stamp))| ((*path).clone(), *stamp)).collect()),
        }
    }
}

/// It counts as one file, since Git adds and removes its own all the time.
fn is_a_repository(folder: &Path) -> bool {
    folder.ends_with(".git")
}
