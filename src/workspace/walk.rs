//! Listing a tree in a fixed order.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::Place;

pub struct Found<'a> {
    pub place: Place<'a>,
    pub is_folder: bool,
    pub is_link: bool,
    pub is_file: bool,
    /// Why this folder could not be entered.
    pub fault: Option<io::Error>,
    start: &'a Path,
}

impl Found<'_> {
    /// The path below the folder that is being walked.
    pub fn subpath(&self) -> &Path {
        self.place.real.strip_prefix(self.start).unwrap_or(&self.place.real)
    }
}

impl Place<'_> {
    /// Everything below this folder, by name. Links are listed but not followed, and `.git` is not entered.
    /// Ignore files are not honoured: research data is often ignored, and missing it would be a wrong result.
    pub fn walk(&self, max_depth: usize) -> impl Iterator<Item = Found<'_>> {
        self.walk_from(Path::new(""), max_depth)
    }

    /// Passes over what comes before the subpath `first`, but for the folders that hold it.
    pub fn walk_from(&self, first: &Path, max_depth: usize) -> impl Iterator<Item = Found<'_>> + use<'_> {
        let first = (!first.as_os_str().is_empty()).then(|| self.real.join(first));
        let may_hide = self.workspace.reach.protected_within(&self.area.path).is_some();
        WalkDir::new(&self.real)
            .min_depth(1)
            .max_depth(max_depth)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(move |entry| {
                first.as_ref().is_none_or(|first| entry.path() >= first || first.starts_with(entry.path()))
                    && entry.file_name() != ".git"
                    && (!may_hide || self.workspace.admits(self.area, entry.path()))
            })
            .map(|entry| {
                let (kind, real, fault) = match entry {
                    Ok(entry) => (Some(entry.file_type()), entry.into_path(), None),
                    Err(error) => (None, error.path().unwrap_or(&self.real).to_owned(), error.into_io_error()),
                };
                let (is_folder, is_link) = kind.map_or((true, false), |kind| (kind.is_dir(), kind.is_symlink()));
                let is_file = kind.is_some_and(|kind| kind.is_file());
                Found { place: self.at(real), is_file, is_folder, is_link, fault, start: &self.real }
            })
    }

    /// An entry that a listing of this folder has given, which is quicker to open than one that is located anew.
    pub fn listed(&self, path: PathBuf) -> Option<Place<'_>> {
        self.workspace.admits(self.area, &path).then(|| self.at(path))
    }

    /// Whether the entry is really beneath its area. The walk goes by path, so a swapped link could mislead it.
    pub fn is_present(&self) -> bool {
        self.dir.symlink_metadata(self.relative()).is_ok()
    }
}
