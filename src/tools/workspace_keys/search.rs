//! Finding and reading the files of a workspace that may hold keys.

use std::{collections::VecDeque, fs, io::Read, path::PathBuf};

use super::{Mask, Masks, Search, env_file, login_file, private_keys, script};
use crate::{
    text::pattern,
    workspace::{Intent, Place, Workspace},
};

const MAX_NAMES: usize = 100_000;
/// Folders take turns, so that one full of data does not keep the search from the others.
const NAMES_PER_TURN: usize = 1000;
const MAX_SETTINGS_BYTES: usize = 256 << 10;
/// A notebook's plots come between its cells.
const MAX_SCRIPT_BYTES: usize = 16 << 20;
const MAX_CODE_BYTES: usize = 64 << 20;
/// Every result is searched for each. A key takes up to three.
const MAX_MASKS: usize = 3000;
const PACKAGES: [&str; 4] = [".git", "node_modules", "site-packages", "__pycache__"];

struct Script {
    path: PathBuf,
    bytes: usize,
    search: Search,
}

impl Masks {
    /// Also whether a limit ended the search. Blocks.
    pub fn find(workspace: &Workspace) -> (Self, bool) {
        let root = &workspace.folders.root;
        let (mut folders, mut names_seen) = (VecDeque::from([entries_of(root.clone())]), 0);
        let (mut masks, mut scripts) = (Vec::new(), Vec::new());
        while let Some(mut folder) = folders.pop_front().filter(|_| names_seen <= MAX_NAMES) {
            let turn_ends = names_seen + NAMES_PER_TURN;
            for entry in folder.by_ref().take(NAMES_PER_TURN) {
                names_seen += 1;
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                let is_a_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                folders.extend((is_a_folder && !PACKAGES.contains(&&*name)).then(|| entries_of(path.clone())));
                let (path, search): (_, Search) = match is_a_folder {
                    true if name == ".git" => (path.join("config"), login_file::masks),
                    false if holds_settings(&name) => (path, env_file::masks),
                    false if let Some(search) = login_file::search_for(&name) => (path, search),
                    false if let Some(search) = path.strip_prefix(root).ok().and_then(script::search_for) => {
                        scripts.push(Script {
                            bytes: entry.metadata().map_or(0, |it| it.len() as usize),
                            path,
                            search,
                        });
                        continue;
                    }
                    _ => continue,
                };
                let read = || text_of(&workspace.locate(path.to_str()?, Intent::Read).ok()?, MAX_SETTINGS_BYTES);
                if let Some(text) = (masks.len() <= MAX_MASKS).then(read).flatten() {
                    masks.extend(private_keys(&text).chain(search(&text)));
                }
            }
            folders.extend((names_seen == turn_ends).then_some(folder));
        }
        let is_code_left = search_scripts(workspace, scripts, &mut masks);
        let is_cut = names_seen > MAX_NAMES || is_code_left || masks.len() > MAX_MASKS;
        masks.truncate(MAX_MASKS);
        (Self::of(masks), is_cut)
    }
}

/// The folder is opened only when its turn comes.
fn entries_of(folder: PathBuf) -> impl Iterator<Item = fs::DirEntry> {
    std::iter::once(folder).flat_map(fs::read_dir).flatten().flatten()
}

/// A template holds stand-ins, which the model may need to copy.
fn holds_settings(name: &str) -> bool {
    (name.starts_with(".env") || name.ends_with(".env")) && !pattern!("example|sample|template").is_match(name)
}

/// Returns whether any part was left out.
fn search_scripts(workspace: &Workspace, mut scripts: Vec<Script>, masks: &mut Vec<Mask>) -> bool {
    let Some(root) = scripts.first().and_then(|_| workspace.locate("", Intent::Read).ok()) else { return false };
    // What is left out is then a dump or a bundle, rather than what people write.
    scripts.sort_by_key(|script| script.bytes);
    let (mut bytes_read, mut is_any_cut) = (0, false);
    for Script { path, bytes, search } in scripts {
        bytes_read += bytes.min(MAX_SCRIPT_BYTES);
        if bytes_read > MAX_CODE_BYTES || masks.len() > MAX_MASKS {
            return true;
        }
        is_any_cut |= bytes > MAX_SCRIPT_BYTES;
        masks.extend(root.listed(path).and_then(|it| text_of(&it, MAX_SCRIPT_BYTES)).map_or_default(|it| search(&it)));
    }
    is_any_cut
}

fn text_of(place: &Place, max_bytes: usize) -> Option<String> {
    let mut bytes = Vec::with_capacity(MAX_SETTINGS_BYTES);
    place.open().ok()?.take(max_bytes as u64).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
