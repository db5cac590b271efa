//! `str_replace_editor`, for models that were trained on it.

use std::{collections::VecDeque, path::PathBuf, sync::Arc};

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::{
    Called, Effect, Tool, ToolContext, ToolError, mistake,
    read::{Window, read},
    text_file,
};
use crate::workspace::{Intent, PathError, Place};

const MAX_UNDO_BYTES: usize = 32 << 20;
const MAX_LISTED: usize = 200;

pub struct Editor;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    command: Command,
    pub path: String,
    /// For create
    file_text: Option<String>,
    /// For str_replace; must occur exactly once
    old_str: Option<String>,
    /// For str_replace and insert
    new_str: Option<String>,
    /// Insert after this line; 0 is the top
    insert_line: Option<usize>,
    /// First and last line to view; -1 is the end
    view_range: Option<Vec<i64>>,
    #[serde(skip)]
    pub max_chars: Option<usize>,
}

impl Arguments {
    pub fn only_views(&self) -> bool {
        self.command == Command::View
    }
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
    UndoEdit,
}

/// Oldest first.
#[derive(Default)]
pub struct UndoLog(VecDeque<Change>);

struct Change {
    path: PathBuf,
    /// `None` if the change created the file.
    before: Option<Vec<u8>>,
    after: Option<Fingerprint>,
}

type Fingerprint = [u8; 32];

fn fingerprint(place: &Place) -> Option<Fingerprint> {
    text_file::load(place).ok().map(|content| Sha256::digest(content).into())
}

impl Tool for Editor {
    const NAME: &str = "str_replace_editor";
    const DESCRIPTION: &str = "View, create or edit a text file.";
    const EFFECT: Effect = Effect::Writes;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        context.blocking(move |context, abandoned| run(arguments, context, abandoned)).await
    }
}

fn run(arguments: Arguments, context: &ToolContext, abandoned: &CancellationToken) -> Called {
    let intent = if arguments.command == Command::View { Intent::Read } else { Intent::Write };
    let place = context.workspace.locate(&arguments.path, intent)?;
    let mut undo = context.undo.lock();
    let before = match arguments.command {
        Command::View => {
            return view(&place, &arguments.view_range.unwrap_or_default(), arguments.max_chars, abandoned);
        }
        Command::UndoEdit => return undo.revert(&place),
        Command::Create => match place.create(needed(arguments.file_text, "file_text")?.as_bytes()) {
            Err(exists @ PathError::Exists(_)) => {
                return mistake(format!("{exists} Change it with str_replace or insert."));
            }
            created => created.map(|()| None)?,
        },
        Command::StrReplace => {
            let old = needed(arguments.old_str.filter(|old| !old.is_empty()), "old_str")?;
            // With neither, the text is to be deleted.
            let new = needed(arguments.new_str.or(arguments.file_text.is_none().then(String::new)), "new_str")?;
            Some(text_file::rewrite(&place, &new, |text| replace(text, &old, &new))?)
        }
        Command::Insert => {
            let (after, new) = (needed(arguments.insert_line, "insert_line")?, needed(arguments.new_str, "new_str")?);
            Some(text_file::rewrite(&place, &new, |text| insert(text, after, &new))?)
        }
    };
    let verb = if before.is_some() { "Edited" } else { "Created" };
    undo.push(&place, before);
    Ok(format!("{verb} {}.", place.shown()).into())
}

fn needed<T>(argument: Option<T>, name: &str) -> Result<T, ToolError> {
    argument.map_or_else(|| mistake(format!("This command needs `{name}`.")), Ok)
}

fn view(place: &Place, range: &[i64], max_chars: Option<usize>, abandoned: &CancellationToken) -> Called {
    if place.is_folder()? {
        let present = place.walk(2).filter(|found| found.place.is_present()).take(MAX_LISTED + 1);
        let mut rows: Vec<String> =
            present.map(|found| found.place.shown() + if found.is_folder { "/" } else { "" }).collect();
        if let Some(extra) = rows.get_mut(MAX_LISTED) {
            *extra = "[There is more. View a subfolder.]".to_owned();
        }
        return Ok(if rows.is_empty() { place.describe_folder("") } else { rows.join("\n") }.into());
    }
    let mut window = Window::new(range.first().copied(), range.get(1).copied(), max_chars)?;
    window.numbered = true;
    read(place, &window, abandoned)
}

/// The model sees every line end as `\n`, whatever the file has.
fn with_endings_of(file: &[u8], text: &str) -> String {
    let uses_crlf = memchr::memchr(b'\n', file).is_some_and(|end| file[..end].ends_with(b"\r"));
    if uses_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
}

fn replace(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let spellings = [old.replace("\r\n", "\n").replace('\n', "\r\n"), old.to_owned()];
    let found = spellings.iter().find_map(|old| Some((memmem::find(file, old.as_bytes())?, old.as_bytes())));
    let (at, old) = found.ok_or("`old_str` is not in the file. View the file and copy the text exactly.")?;
    if memmem::find(&file[at + 1..], old).is_some() {
        return Err("`old_str` occurs more than once. Include more of the text around it.".to_owned());
    }
    let nearby = if file[at..].contains(&b'\n') { &file[at..] } else { file };
    Ok([&file[..at], with_endings_of(nearby, new).as_bytes(), &file[at + old.len()..]].concat())
}

fn insert(file: &[u8], after: usize, new: &str) -> Result<Vec<u8>, String> {
    let lines = || file.split_inclusive(|byte| *byte == b'\n');
    if after > lines().count() {
        return Err(format!("`insert_line` must be from 0 to {}.", lines().count()));
    }
    let (above, below) = file.split_at(lines().take(after).map(<[u8]>::len).sum());
    let new = new.strip_suffix('\n').unwrap_or(new);
    let new = if above.is_empty() || above.ends_with(b"\n") { format!("{new}\n") } else { format!("\n{new}") };
    Ok([above, with_endings_of(file, &new).as_bytes(), below].concat())
}

impl UndoLog {
    fn push(&mut self, place: &Place, before: Option<Vec<u8>>) {
        self.0.push_back(Change { path: place.real_path().to_owned(), before, after: fingerprint(place) });
        while self.0.iter().flat_map(|change| &change.before).map(Vec::len).sum::<usize>() > MAX_UNDO_BYTES {
            self.0.pop_front();
        }
    }

    fn revert(&mut self, place: &Place) -> Called {
        let Some(latest) = self.0.iter().rposition(|change| change.path == place.real_path()) else {
            return mistake(format!("This tool has no change to `{}` left to undo.", place.shown()));
        };
        if self.0[latest].after != fingerprint(place) {
            return mistake(format!("`{}` has changed since that edit, and an undo would lose that.", place.shown()));
        }
        match &self.0[latest].before {
            Some(content) => place.replace(content)?,
            None => place.remove()?,
        }
        self.0.remove(latest);
        Ok(format!("Undid the last change to {}.", place.shown()).into())
    }
}
