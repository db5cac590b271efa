//! Files that keep what was too long to show.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::workspace::OUTPUTS;

const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_RUN_BYTES: u64 = 256 << 20;

pub struct Outputs {
    folder: PathBuf,
    files: AtomicU64,
    bytes: AtomicU64,
}

pub struct OutputFile {
    /// The path by which tools and commands find it.
    pub shown: String,
    /// Something could not be kept, and nothing after it was.
    pub is_cut: bool,
    file: File,
    bytes: u64,
}

impl Outputs {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, files: AtomicU64::new(0), bytes: AtomicU64::new(0) }
    }

    /// `None` if the run has used up its room, or the disk has none.
    pub fn create(&self, kind: &str) -> Option<OutputFile> {
        self.create_as(kind, "txt")
    }

    /// Keeps a whole file, and returns its path.
    pub fn save(&self, kind: &str, extension: &str, bytes: &[u8]) -> Option<String> {
        if self.bytes.load(Relaxed) + bytes.len() as u64 > MAX_RUN_BYTES {
            return None;
        }
        let mut saved = self.create_as(kind, extension)?;
        self.bytes.fetch_add(bytes.len() as u64, Relaxed);
        saved.file.write_all(bytes).ok().map(|()| saved.shown)
    }

    fn create_as(&self, kind: &str, extension: &str) -> Option<OutputFile> {
        if self.bytes.load(Relaxed) >= MAX_RUN_BYTES {
            return None;
        }
        fs::create_dir_all(&self.folder).ok()?;
        loop {
            let name = format!("{kind}_{}.{extension}", self.files.fetch_add(1, Relaxed) + 1);
            match File::create_new(self.folder.join(&name)) {
                // A run that continues another shares its folder.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => {
                    return Some(OutputFile {
                        shown: format!("{OUTPUTS}/{name}"),
                        is_cut: false,
                        file: file.ok()?,
                        bytes: 0,
                    });
                }
            }
        }
    }

    pub fn append(&self, to: &mut OutputFile, bytes: &[u8]) {
        let size = bytes.len() as u64;
        to.bytes += size;
        to.is_cut = to.is_cut
            || to.bytes > MAX_FILE_BYTES
            || self.bytes.fetch_add(size, Relaxed) + size > MAX_RUN_BYTES
            || to.file.write_all(bytes).is_err();
    }
}
