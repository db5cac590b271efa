//! The program that is started as a sandbox's supervisor, and as the reader of documents.

use std::{io, path::PathBuf, sync::OnceLock};

/// It is never guessed: in a program that embeds Rhea, starting this binary again would run its `main`.
static HELPER: OnceLock<PathBuf> = OnceLock::new();

/// The first choice holds.
pub fn set_helper_program(path: PathBuf) {
    let _ = HELPER.set(path);
}

pub fn helper_program() -> io::Result<&'static PathBuf> {
    let why = "call `rhea::init()` first in `main`, or name the `rhea` binary with `rhea::use_helper`";
    HELPER.get().ok_or_else(|| io::Error::other(format!("Rhea has no helper program for its sandbox; {why}")))
}

/// On Linux this can be started even after it has been replaced on disk.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
