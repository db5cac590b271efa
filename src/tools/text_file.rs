//! Changing a text file while keeping its encoding and every byte that the change does not touch.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Read},
    sync::Arc,
};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{ToolContext, ToolError, mistake};
use crate::{
    config::Secret,
    message::Object,
    workspace::{Intent, Place},
};

const MAX_EDITED_BYTES: u64 = 16 << 20;
const MAX_EDITED_LINES: usize = 1_000_000;

/// A reader that fails once nobody waits for it, so that a huge file does not outlast its run.
pub struct Abortable<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for Abortable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("abandoned")) } else { self.0.read(buffer) }
    }
}

/// Runs that share a workspace would otherwise lose each other's edits.
fn take_turn(place: &Place) -> MutexGuard<'static, ()> {
    static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(place.real_path());
    LOCKS[hash as usize % LOCKS.len()].lock()
}

pub fn load(place: &Place) -> Result<Vec<u8>, ToolError> {
    let mut bytes = Vec::new();
    place.open()?.take(MAX_EDITED_BYTES + 1).read_to_end(&mut bytes).map_err(|error| place.explain(error))?;
    if bytes.len() as u64 > MAX_EDITED_BYTES || memchr::memchr_iter(b'\n', &bytes).count() > MAX_EDITED_LINES {
        let limits = "over 16 MiB or a million lines";
        return mistake(format!(
            "`{}` is too large to edit here: {limits}. Use a command such as `sed -i`.",
            place.shown()
        ));
    }
    Ok(bytes)
}

/// Returns the file's former bytes. `change` sees no byte-order mark, and sees UTF-16 as UTF-8.
/// `added` is all the text that it may put in.
pub fn rewrite(
    place: &Place,
    added: &str,
    change: impl FnOnce(&[u8]) -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, ToolError> {
    let _turn = take_turn(place);
    let before = load(place)?;
    let (encoding, mark_length) = Encoding::for_bom(&before).unwrap_or((UTF_8, 0));
    let (mark, body) = before.split_at(mark_length);
    let unchanged = |why: String| ToolError::Mistake(format!("{why} `{}` is unchanged.", place.shown()));
    let text = encoding.decode_without_bom_handling_and_without_replacement(body);
    if text.is_none() && (encoding != UTF_8 || !added.is_ascii()) {
        let why =
            "The file is not valid UTF-8, so this edit would corrupt it. Convert it first, for example with iconv.";
        return Err(unchanged(why.to_owned()));
    }
    let mut after = change(text.as_ref().map_or(body, |text| text.as_bytes())).map_err(unchanged)?;
    if encoding != UTF_8 {
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        after = String::from_utf8_lossy(&after).encode_utf16().flat_map(to_bytes).collect();
    }
    place.replace(&[mark, &after].concat())?;
    Ok(before)
}

/// Refuses to replace a whole file that has keys, which the model has not seen and so would drop.
pub async fn spare_unseen(arguments: &Object, context: &Arc<ToolContext>) -> Result<(), ToolError> {
    let masks = context.masks().await?;
    let is_whole = !masks.is_empty() && ["content", "file_text"].iter().any(|name| arguments.contains_key(*name));
    let Some(path) = arguments.get("path").and_then(Value::as_str).filter(|_| is_whole) else { return Ok(()) };
    let path = path.to_owned();
    let check = move |context: &ToolContext, _: &CancellationToken| {
        let content = load(&context.workspace.locate(&path, Intent::Write)?).unwrap_or_default();
        match masks.hides_part_of(&UTF_8.decode(&content).0) {
            true => mistake(format!(
                "`{path}` has keys that you cannot see. Change single lines, and do not replace or delete it."
            )),
            false => Ok(()),
        }
    };
    context.blocking(check).await
}

/// Refuses a change that would put the placeholder which the model saw in the place of a real key.
pub async fn spare_keys(arguments: &Object, context: &Arc<ToolContext>) -> Result<(), ToolError> {
    let has_a_placeholder = arguments.values().filter_map(Value::as_str).any(|it| it.contains(Secret::PLACEHOLDER));
    let Some(path) = arguments.get("path").and_then(Value::as_str).filter(|_| has_a_placeholder) else { return Ok(()) };
    let path = path.to_owned();
    let check = move |context: &ToolContext, _: &CancellationToken| {
        let content = load(&context.workspace.locate(&path, Intent::Write)?).unwrap_or_default();
        let content = UTF_8.decode(&content).0;
        if context.settings.secrets.iter().any(|secret| content.contains(secret.expose())) {
            let placeholder = Secret::PLACEHOLDER;
            return mistake(format!(
                "In `{path}`, {placeholder} stands for a key. Edit the file without quoting its line."
            ));
        }
        Ok(())
    };
    context.blocking(check).await
}
