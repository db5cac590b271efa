//! The keys in a workspace's own `.env` files, which are kept from the model like Rhea's.

use std::{collections::VecDeque, fs, path::Path};

use super::{ToolError, mistake};
use crate::{
    config::{self, Secret},
    message::Object,
    text::pattern,
    workspace::{Intent, Workspace},
};

/// The search goes level by level, so these are the names nearest the top.
const MAX_NAMES: usize = 20_000;
const MAX_FILE_BYTES: u64 = 256 << 10;
/// Every result is searched for each.
const MAX_KEYS: usize = 1000;
const PACKAGES: [&str; 4] = [".git", "node_modules", "site-packages", "__pycache__"];

/// Blocks.
pub fn find(workspace: &Workspace) -> Vec<Secret> {
    let (mut folders, mut keys, mut names_left) =
        (VecDeque::from([workspace.folders.root.clone()]), Vec::new(), MAX_NAMES);
    while let Some(folder) = folders.pop_front().filter(|_| names_left > 0 && keys.len() < MAX_KEYS) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(names_left) {
            names_left -= 1;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((!PACKAGES.contains(&&*name)).then(|| entry.path()));
            } else if holds_settings(&name) {
                keys.extend(text_of(workspace, &entry.path()).map_or_default(|text| config::keys_in_env_file(&text)));
            }
        }
    }
    keys.truncate(MAX_KEYS);
    // One key may be the start of another.
    keys.sort_by_key(|key| std::cmp::Reverse(key.expose().len()));
    keys
}

/// Refuses a command that may put the placeholder which the model saw in the place of a real key.
pub fn spare_from_commands(arguments: &Object) -> Result<(), ToolError> {
    let placeholder = Secret::PLACEHOLDER;
    if arguments.values().filter_map(|it| it.as_str()).any(|text| text.contains(placeholder) && text.contains(".env")) {
        return mistake(format!(
            "{placeholder} stands for a key. Change a .env file without quoting such lines, for example with `>>`."
        ));
    }
    Ok(())
}

/// A template holds stand-ins, which the model may need to copy.
fn holds_settings(name: &str) -> bool {
    (name.starts_with(".env") || name.ends_with(".env")) && !pattern!("example|sample|template").is_match(name)
}

/// As far as a file tool could read it.
fn text_of(workspace: &Workspace, path: &Path) -> Option<String> {
    let file = workspace.locate(path.to_str()?, Intent::Read).ok()?.open().ok()?;
    config::decode_text(std::io::Read::take(file, MAX_FILE_BYTES), 0, path).ok()
}
