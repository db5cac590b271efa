//! Finding and reading the files of a workspace that may hold keys.

use std::{collections::VecDeque, fs, io::Read, path::PathBuf};

use super::{Mask, Masks, Search, env_file, login_file, private_keys, script};
use crate::{
    generated::holds_packages,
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

const TOO_MANY_NAMES: &str = "only 100,000 names in the workspace were searched for keys to hide from the model";
const TOO_MUCH_CODE: &str = "only 64 MiB of the workspace's code was searched for keys to hide from the model";
const TOO_LONG: &str =
    "only the start of a very long file in the workspace was searched for keys to hide from the model";
const TOO_MANY_KEYS: &str = "the workspace has over 1,000 keys, and not all were hidden from the model";

struct Script {
    path: PathBuf,
    bytes: usize,
    search: Search,
}

impl Masks {
    /// With a warning for each limit that the search met. Blocks.
    pub fn find(workspace: &Workspace) -> (Self, Vec<&'static str>) {
        let root = &workspace.folders.root;
        let (mut folders, mut names_seen) = (VecDeque::from([entries_of(root.clone())]), 0);
        let (mut masks, mut scripts, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(mut folder) = folders.pop_front().filter(|_| names_seen <= MAX_NAMES) {
            let turn_ends = names_seen + NAMES_PER_TURN;
            for entry in folder.by_ref().take(NAMES_PER_TURN) {
                names_seen += 1;
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
                let is_a_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                folders.extend(
                    (is_a_folder && name != ".git" && !holds_packages(&path)).then(|| entries_of(path.clone())),
                );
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
                    // Keynote's files end in `.key` too.
                    warnings.extend((text.len() >= MAX_SETTINGS_BYTES && !text.contains('\0')).then_some(TOO_LONG));
                }
            }
            folders.extend((names_seen == turn_ends).then_some(folder));
        }
        warnings.extend(search_scripts(workspace, scripts, &mut masks));
        warnings.extend((names_seen > MAX_NAMES).then_some(TOO_MANY_NAMES));
        warnings.extend((masks.len() > MAX_MASKS).then_some(TOO_MANY_KEYS));
        masks.truncate(MAX_MASKS);
        (Self::of(masks), warnings)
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

/// Returns a warning if a part was left out.
fn search_scripts(workspace: &Workspace, mut scripts: Vec<Script>, masks: &mut Vec<Mask>) -> Option<&'static str> {
    let root = scripts.first().and_then(|_| workspace.locate("", Intent::Read).ok())?;
    // What is left out is then a dump or a bundle, rather than what people write.
    scripts.sort_by_key(|script| script.bytes);
    let (mut bytes_read, mut warning) = (0, None);
    for Script { path, bytes, search } in scripts {
        bytes_read += bytes.min(MAX_SCRIPT_BYTES);
        if bytes_read > MAX_CODE_BYTES {
            return Some(TOO_MUCH_CODE);
        }
        warning = (bytes > MAX_SCRIPT_BYTES).then_some(TOO_LONG);
        let text = root.listed(path).filter(|_| masks.len() <= MAX_MASKS).and_then(|it| text_of(&it, MAX_SCRIPT_BYTES));
        masks.extend(text.map_or_default(|text| search(&text)));
    }
    warning
}

fn text_of(place: &Place, max_bytes: usize) -> Option<String> {
    let mut bytes = Vec::with_capacity(MAX_SETTINGS_BYTES);
    place.open().ok()?.take(max_bytes as u64).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
