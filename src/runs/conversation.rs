//! The conversation that a run starts from, with every upload saved in the workspace and named in the text.

use std::{io::Read, path::Path};

use super::{ClientTurn, Content, Input, digest};
use crate::{
    agent::Conversation,
    message::{Image, Message, Part, ToolResult},
    text::head,
    workspace::{Intent, PathError, Workspace},
};

const FILES_FOLDER: &str = "inputs";
pub const UPLOADS_FOLDER: &str = "inputs/images";
/// Four bytes each, with a mark, still fit a file system's 255.
const NAME_CHARS: usize = 50;

struct Uploads<'a> {
    workspace: &'a Workspace,
    next_picture: Option<u64>,
}

/// Blocks.
pub fn assemble(
    earlier: Conversation,
    turns: Vec<ClientTurn>,
    workspace: &Workspace,
) -> Result<Conversation, PathError> {
    let Conversation { mut messages, mut task } = earlier;
    let mut uploads = Uploads { workspace, next_picture: None };
    for turn in turns {
        match turn {
            ClientTurn::Assistant(turn) => messages.push(Message::Assistant(turn)),
            ClientTurn::User(inputs) => {
                task = messages.len();
                messages.push(Message::User(uploads.parts(inputs)?));
            }
            ClientTurn::Result(call, inputs) => {
                let whole = Message::User(uploads.parts(inputs)?);
                let text = Some(whole.text().into_owned()).filter(|text| !text.is_empty());
                let result =
                    ToolResult { call, text: text.unwrap_or_else(|| "[No content.]".to_owned()), failed: false };
                // Backends take pictures only from the user, and only after all of a turn's results.
                let at =
                    messages.iter().rposition(|message| !matches!(message, Message::User(_))).map_or(0, |at| at + 1);
                messages.insert(at, Message::Tool(result));
                let pictures: Vec<Part> = whole.images().cloned().map(Part::Image).collect();
                messages.extend((!pictures.is_empty()).then_some(Message::User(pictures)));
            }
        }
    }
    Ok(Conversation { messages, task })
}

impl Uploads<'_> {
    fn parts(&mut self, inputs: Vec<Input>) -> Result<Vec<Part>, PathError> {
        let mut parts = Vec::new();
        for input in inputs {
            let (text, image) = match input {
                Input::Text(text) => (text, None),
                Input::File { name, content } => {
                    (format!("[Attached file, saved as {}]", self.save_file(&name, content)?), None)
                }
                Input::Picture { bytes, picture } => {
                    let path = self.save_picture(&bytes, picture.extension)?;
                    let rest = if picture.has_more_frames { "; only its first frame or page is shown" } else { "" };
                    parts.push(Part::Text(format!("[Attached image, saved as {path}{rest}]")));
                    (String::new(), Some(Image { path, data_url: picture.data_url }))
                }
            };
            match (image, parts.last_mut()) {
                (Some(image), _) => parts.push(Part::Image(image)),
                // Text-only backends take nothing but a plain string.
                (None, Some(Part::Text(earlier))) => earlier.extend(["\n", &text]),
                (None, _) => parts.push(Part::Text(text)),
            }
        }
        Ok(parts)
    }

    fn save_picture(&mut self, bytes: &[u8], extension: &str) -> Result<String, PathError> {
        let workspace = self.workspace;
        let number = self.next_picture.get_or_insert_with(|| {
            let Ok(folder) = workspace.locate(UPLOADS_FOLDER, Intent::Read) else { return 0 };
            let number_of = |path: &Path| path.file_stem()?.to_str()?.strip_prefix("image_")?.parse::<u32>().ok();
            folder
                .walk(1)
                .filter_map(|found| number_of(found.subpath()))
                .max()
                .map_or(0, |highest| u64::from(highest) + 1)
        });
        loop {
            let path = format!("{UPLOADS_FOLDER}/image_{number:03}.{extension}");
            *number += 1;
            if save_if_free(workspace, &path, bytes)? {
                return Ok(path);
            }
        }
    }

    /// A client sends its history again with each turn, so a file that is already there is not saved twice.
    fn save_file(&self, name: &str, content: Content) -> Result<String, PathError> {
        let bytes = match content {
            Content::Given(bytes) => bytes,
            Content::Stored(path) => {
                std::fs::read(path).map_err(|source| PathError::Io { path: name.to_owned(), source })?
            }
        };
        let name = name.rsplit(['/', '\\']).next().unwrap_or_default().replace(char::is_control, "_");
        let name = Some(name.trim_start_matches(['.', '-', ' '])).filter(|name| !name.is_empty()).unwrap_or("file");
        let (stem, extension) =
            name.split_at(name.rfind('.').filter(|dot| name.len() - dot <= 10).unwrap_or(name.len()));
        let mut mark = String::new();
        loop {
            let path = format!("{FILES_FOLDER}/{}{mark}{extension}", head(stem, NAME_CHARS));
            if save_if_free(self.workspace, &path, &bytes)? || self.holds(&path, &bytes) {
                return Ok(path);
            }
            mark = format!("-{}", &digest(&[mark.as_bytes(), &bytes])[..6]);
        }
    }

    fn holds(&self, path: &str, bytes: &[u8]) -> bool {
        let file = self.workspace.locate(path, Intent::Read).and_then(|place| place.open()).ok();
        let mut held = Vec::new();
        let same_size = file.filter(|file| file.metadata().is_ok_and(|it| it.len() == bytes.len() as u64));
        same_size.is_some_and(|file| file.take(bytes.len() as u64).read_to_end(&mut held).is_ok()) && held == bytes
    }
}

/// Another run may be saving into the same workspace.
fn save_if_free(workspace: &Workspace, path: &str, bytes: &[u8]) -> Result<bool, PathError> {
    let place = workspace.locate(path, Intent::Write)?;
    match place.create(bytes) {
        Err(PathError::Exists(_)) if place.is_present() => Ok(false),
        saved => saved.map(|()| true),
    }
}
