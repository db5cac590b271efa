use std::path::{Path, PathBuf};

/// What the operator lets every run reach beyond its workspace. All paths are canonical.
#[derive(Debug, Default)]
pub struct Reach {
    pub readable: Vec<PathBuf>,
    /// Those of `readable` in which even the names of what is protected may be seen.
    pub listable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Hidden even below a readable path: the runs directory, the `.env`, other runs' temporary files.
    pub protected: Vec<PathBuf>,
}

impl Reach {
    /// A protected path that making `folder` writable would expose.
    pub fn protected_within(&self, folder: &Path) -> Option<&Path> {
        self.protected.iter().map(PathBuf::as_path).find(|path| path.starts_with(folder))
    }
}

/// The folders that belong to one run. All are canonical; only `root` need exist yet.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Folders {
    /// The workspace.
    pub root: PathBuf,
    /// Keeps output that was too long to show. The run can only read it.
    pub outputs: PathBuf,
    /// Holds `home` and `temp`, and goes when the run ends.
    pub scratch: PathBuf,
    pub home: PathBuf,
    pub temp: PathBuf,
}

impl Folders {
    pub fn new(root: PathBuf, outputs: PathBuf, scratch: PathBuf) -> Self {
        Self { root, outputs, home: scratch.join("home"), temp: scratch.join("tmp"), scratch }
    }
}
