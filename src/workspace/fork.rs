//! A copy of a workspace whose changes can be carried back. Links are copied as links, and never followed.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata, MetadataExt, Permissions, PermissionsExt},
};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use sha2::{Digest, Sha256};

const MAX_BYTES: u64 = 1 << 30;
/// Up to this size, a file is compared by its content.
const MAX_COMPARED_BYTES: u64 = 16 << 20;
/// Up to this size, a text file that names its workspace is changed to name the one that it is copied to.
const MAX_READDRESSED_BYTES: u64 = 1 << 20;
const MAX_ENTRIES: usize = 100_000;

#[derive(PartialEq)]
enum Stamp {
    Folder {
        mode: u32,
    },
    Link(PathBuf),
    /// `cp -p` can keep all of these but `changed`.
    File {
        bytes: u64,
        modified: SystemTime,
        mode: u32,
        inode: u64,
        changed: (i64, i64),
    },
}

type Listing = BTreeMap<PathBuf, Stamp>;

pub struct Fork {
    pub root: PathBuf,
    origin: PathBuf,
    hidden: Vec<PathBuf>,
    /// Of the origin and of the copy, when it was made.
    at_first: [Listing; 2],
}

impl Fork {
    /// `root` must not exist. `protected` paths are neither copied nor changed.
    pub fn new(origin: &Path, root: PathBuf, protected: &[PathBuf]) -> io::Result<Self> {
        let below = protected.iter().filter_map(|path| path.strip_prefix(origin).ok());
        let hidden: Vec<_> = below.map(Path::to_owned).collect();
        let (from, listing) = open(origin, &hidden)?;
        let bytes = |stamp: &Stamp| if let Stamp::File { bytes, .. } = stamp { *bytes } else { 0 };
        if listing.len() > MAX_ENTRIES || listing.values().map(bytes).sum::<u64>() > MAX_BYTES {
            return Err(io::Error::new(
                ErrorKind::FileTooLarge,
                "it has over 1 GiB, or over 100,000 files and folders",
            ));
        }
        std::fs::create_dir_all(&root)?;
        let to = Dir::open_ambient_dir(&root, ambient_authority())?;
        for (path, stamp) in &listing {
            put((&from, origin, path), stamp, (&to, &root, path), MAX_READDRESSED_BYTES)
                .map_err(|error| at(path, &error))?;
        }
        Ok(Self { at_first: [listing, open(&root, &hidden)?.1], root, origin: origin.to_owned(), hidden })
    }

    /// The paths that differ from what was copied, and a digest of what they hold now.
    pub fn changes(&self) -> io::Result<(Vec<PathBuf>, [u8; 32])> {
        let ((folder, now), mut digest) = (open(&self.root, &self.hidden)?, Sha256::new());
        let paths = self.changed(&now);
        for path in &paths {
            digest.update(path.as_os_str().as_encoded_bytes());
            match now.get(*path) {
                Some(Stamp::File { bytes: ..=MAX_COMPARED_BYTES, .. }) => {
                    digest.update(moved(folder.read(path).unwrap_or_default(), &self.root, &self.origin))
                }
                Some(Stamp::File { bytes, .. }) => digest.update(bytes.to_le_bytes()),
                other => digest.update([u8::from(other.is_some())]),
            }
        }
        Ok((paths.into_iter().cloned().collect(), digest.finalize().into()))
    }

    fn changed<'a>(&'a self, now: &'a Listing) -> Vec<&'a PathBuf> {
        let before = &self.at_first[1];
        let removed = before.keys().rev().filter(|path| !now.contains_key(*path));
        removed
            .chain(now.iter().filter(|(path, stamp)| before.get(*path) != Some(stamp)).map(|(path, _)| path))
            .collect()
    }

    /// Makes the same changes in the origin. What has changed there meanwhile stays, and the copy's version goes beside
    /// it. Returns a remark on each such path.
    pub fn apply(&self) -> io::Result<Vec<String>> {
        let ((from, now), mut remarks) = (open(&self.root, &self.hidden)?, Vec::new());
        let to = Dir::open_ambient_dir(&self.origin, ambient_authority())?;
        for path in self.changed(&now) {
            let present = to.symlink_metadata(path).ok().and_then(|found| stamp(&to, path, &found).ok().flatten());
            let mut is_free = present.as_ref() == self.at_first[0].get(path);
            match (now.get(path), &present) {
                (None, None) => continue,
                (Some(Stamp::Folder { mode }), Some(Stamp::Folder { .. })) => {
                    if is_free {
                        set_folder_mode(&to, path, *mode).map_err(|error| at(path, &error))?;
                    }
                    continue;
                }
                // A folder that is not empty by now holds something that the copy never had.
                (_, Some(Stamp::Folder { .. })) => is_free = is_free && to.remove_dir(path).is_ok(),
                (None | Some(Stamp::Folder { .. }), Some(_)) if is_free => {
                    to.remove_file(path).map_err(|error| at(path, &error))?
                }
                _ => {}
            }
            let beside = path.with_added_extension(format!("rollout-{:06x}", fastrand::u32(..1 << 24)));
            if let Some(stamp) = now.get(path) {
                path.parent().map(|parent| to.create_dir_all(parent)).transpose().map_err(|error| at(path, &error))?;
                put((&from, &self.root, path), stamp, (&to, &self.origin, &beside), MAX_BYTES)
                    .map_err(|error| at(path, &error))?;
                if is_free {
                    to.rename(&beside, &to, path).map_err(|error| at(path, &error))?;
                }
            }
            if !is_free {
                let other = if now.contains_key(path) {
                    format!("; the rollout's version is {}", beside.display())
                } else {
                    String::new()
                };
                remarks.push(format!("{} was changed during the rollouts, and stays as it is{other}", path.display()));
            }
        }
        Ok(remarks)
    }
}

/// `text`, with each mention of one folder changed to the other.
pub fn readdressed(text: &str, old: &Path, new: &Path) -> String {
    let (Some(old), Some(new)) = (old.to_str(), new.to_str()) else { return text.to_owned() };
    let is_in_a_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let (mut changed, mut passed) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(old) {
        let (before, after) = (&text[..at], &text[at + old.len()..]);
        if !before.ends_with(is_in_a_name) && !after.trim_start_matches('.').starts_with(is_in_a_name) {
            changed.extend([&text[passed..at], new]);
            passed = at + old.len();
        }
    }
    changed + &text[passed..]
}

/// A script or a virtual environment may name the folder that it is in. Other data stays as it is.
fn moved(content: Vec<u8>, old: &Path, new: &Path) -> Vec<u8> {
    match str::from_utf8(&content) {
        Ok(text) if !text.contains('\0') => readdressed(text, old, new).into(),
        _ => content,
    }
}

/// Whether a text file holds the path. This spares reading large files into memory for nothing.
fn names(file: impl io::Read, path: &Path) -> io::Result<bool> {
    let matcher =
        RegexMatcherBuilder::new().fixed_strings(true).build(&path.to_string_lossy()).map_err(io::Error::other)?;
    let (mut searcher, mut is_named) =
        (SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build(), false);
    searcher.search_reader(matcher, file, sinks::Bytes(|_, _| Ok(!std::mem::replace(&mut is_named, true))))?;
    Ok(is_named)
}

fn at(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn open(root: &Path, hidden: &[PathBuf]) -> io::Result<(Dir, Listing)> {
    let (folder, mut listing) = (Dir::open_ambient_dir(root, ambient_authority())?, Listing::new());
    let mut unread = vec![PathBuf::new()];
    while let Some(parent) = unread.pop() {
        for entry in folder.read_dir(Path::new(".").join(&parent)).map_err(|error| at(&parent, &error))? {
            let path = parent.join(entry?.file_name());
            let found = match folder.symlink_metadata(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                found => found?,
            };
            if let Some(stamp) = stamp(&folder, &path, &found)?.filter(|_| !hidden.contains(&path)) {
                unread.extend(matches!(stamp, Stamp::Folder { .. }).then(|| path.clone()));
                listing.insert(path, stamp);
            }
        }
        if listing.len() > 2 * MAX_ENTRIES {
            return Err(io::Error::new(ErrorKind::FileTooLarge, "it has over 200,000 files"));
        }
    }
    Ok((folder, listing))
}

/// `None` for a pipe, a socket or a device.
fn stamp(folder: &Dir, path: &Path, found: &Metadata) -> io::Result<Option<Stamp>> {
    Ok(Some(match found.file_type() {
        kind if kind.is_dir() => Stamp::Folder { mode: found.mode() & 0o3777 },
        kind if kind.is_symlink() => Stamp::Link(folder.read_link_contents(path)?),
        kind if kind.is_file() => Stamp::File {
            bytes: found.len(),
            modified: found.modified()?.into_std(),
            mode: found.mode() & 0o777,
            inode: found.ino(),
            changed: (found.ctime(), found.ctime_nsec()),
        },
        _ => return Ok(None),
    }))
}

/// Its owner can always fill it.
fn set_folder_mode(root: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    root.set_permissions(path, Permissions::from_mode(mode | 0o700))
}

/// Each end is an open folder, its own path, and a path within it.
fn put(
    (from, old_root, source): (&Dir, &Path, &Path),
    stamp: &Stamp,
    (to, new_root, target): (&Dir, &Path, &Path),
    most_readdressed: u64,
) -> io::Result<()> {
    match stamp {
        Stamp::Folder { mode } => to.create_dir(target).and_then(|()| set_folder_mode(to, target, *mode)),
        Stamp::Link(text) => to.symlink_contents(
            text.strip_prefix(old_root).map_or_else(|_| text.clone(), |rest| new_root.join(rest)),
            target,
        ),
        Stamp::File { bytes, modified, mode, .. } => {
            let mut file = to.open_with(target, cap_std::fs::OpenOptions::new().write(true).create_new(true))?;
            file.set_permissions(Permissions::from_mode(*mode))?;
            if *bytes <= MAX_READDRESSED_BYTES || (*bytes <= most_readdressed && names(from.open(source)?, old_root)?) {
                file.write_all(&moved(from.read(source)?, old_root, new_root))?;
            } else {
                io::copy(&mut from.open(source)?, &mut file)?;
            }
            file.into_std().set_modified(*modified)
        }
    }
}
