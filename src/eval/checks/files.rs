//! Checks on the workspace as the agent left it. No link is followed out of it.

use std::{
    io::{self, Cursor, Read},
    path::Path,
};

use cap_std::fs::{Dir, MetadataExt};

use super::{Check, mention::mention_fault};
use crate::json::values_in;

const MAX_BYTES: u64 = 64 << 20;
/// Parsed JSON can take forty times the room of its text, so a file with far more values than are wanted is not parsed.
const MAX_SPARE_VALUES: usize = 100_000;

pub fn read(workspace: &Dir, path: &Path) -> io::Result<Vec<u8>> {
    match workspace.metadata(path)? {
        found if found.is_file() && found.len() <= MAX_BYTES => workspace.read(path),
        _ => Err(io::Error::other("it is not a file of at most 64 MiB")),
    }
}

/// What the dataset gave may be of any size.
pub fn is_intact(workspace: &Dir, path: &Path, given: &[u8]) -> bool {
    workspace.metadata(path).is_ok_and(|found| found.is_file() && found.len() == given.len() as u64)
        && workspace.read(path).is_ok_and(|found| found == given)
}

pub fn fault(check: &Check, path: &Path, workspace: &Dir) -> io::Result<Option<String>> {
    let unless = |holds: bool, fault: &str| Ok((!holds).then(|| fault.to_owned()));
    let text = || String::from_utf8(read(workspace, path)?).map_err(io::Error::other);
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    match check {
        Check::Absent { .. } => unless(workspace.symlink_metadata(path).is_err(), "is still there"),
        Check::Folder { .. } => unless(workspace.is_dir(path), "is not a folder"),
        Check::Executable { .. } => {
            unless(workspace.is_file(path) && workspace.metadata(path)?.mode() & 0o100 != 0, "is not executable")
        }
        Check::Archives { names, .. } => {
            unless(sorted(members(path, read(workspace, path)?)?) == sorted(names.clone()), "holds other files")
        }
        Check::Contains { values, decoys, .. } => Ok(mention_fault(&text()?, values, decoys, "")),
        Check::JsonEquals { value, .. } => unless(has_json(&text()?, value)?, "has other values"),
        Check::Equals { text: wanted, .. } => unless(lines(&text()?).eq(lines(wanted)), "has other text"),
        Check::Resembles { text: wanted, .. } => unless(loosely(&text()?).eq(loosely(wanted)), "has other text"),
        Check::HasLines { text: wanted, .. } => {
            let wanted = sorted(loosely(wanted).collect());
            unless(sorted(loosely(&text()?).take(wanted.len() + 1).collect()) == wanted, "has other text")
        }
        _ => Ok(None),
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

/// Indentation stays, since it has meaning in YAML and Python.
fn loosely(text: &str) -> impl Iterator<Item = String> {
    let squeeze = |line: &str| {
        let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
        indent.to_owned() + &rest.replace(|c: char| c.is_whitespace() || "\"'".contains(c), "")
    };
    lines(text).map(squeeze)
}

fn has_json(text: &str, wanted: &serde_json::Value) -> io::Result<bool> {
    let is_small = values_in(text) <= values_in(&wanted.to_string()) + MAX_SPARE_VALUES;
    Ok(is_small && is_same(&serde_json::from_str(text)?, wanted))
}

/// `1` is `1.0`.
fn is_same(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value::*;
    match (a, b) {
        (Number(a), Number(b)) => a == b || ((a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()),
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Object(a), Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

/// The names of the files in a ZIP or a gzipped tar, without their folders.
fn members(path: &Path, bytes: Vec<u8>) -> io::Result<Vec<String>> {
    let base = |name: &str| name.rsplit('/').next().unwrap_or_default().to_owned();
    if path.extension().is_some_and(|extension| extension == "zip") {
        let archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        let names = archive.file_names().collect::<Result<Vec<_>, _>>()?;
        return Ok(names.iter().filter(|name| !name.ends_with('/')).map(|name| base(name)).collect());
    }
    let (mut archive, mut names) =
        (tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..]).take(4 * MAX_BYTES)), Vec::new());
    for entry in archive.entries()? {
        let entry = entry?;
        names
            .extend(entry.header().entry_type().is_file().then(|| base(&String::from_utf8_lossy(&entry.path_bytes()))));
    }
    Ok(names)
}
