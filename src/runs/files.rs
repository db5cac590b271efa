//! `.files/`: what clients have uploaded for later runs. Each file has its description beside it.
//!
//! Everything here blocks.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{Owner, RunId, Runs};
use crate::message::to_json;

const VERSION: u64 = 1;
const PREFIX: &str = "file-";

pub struct Files {
    folder: PathBuf,
}

#[derive(Deserialize, Serialize)]
pub struct StoredFile {
    version: u64,
    pub id: String,
    pub filename: String,
    pub purpose: String,
    pub bytes: u64,
    pub created_at: i64,
}

impl Runs {
    pub fn files_of(&self, owner: &Owner) -> Files {
        Files { folder: self.options.directory.join(".files").join(owner.as_str()) }
    }
}

impl Files {
    pub fn add(&self, filename: String, purpose: String, content: &[u8]) -> io::Result<StoredFile> {
        let stamp = RunId::new();
        let (time, micros) = (stamp.created.format("%Y%m%d_%H%M%S"), stamp.created.timestamp_subsec_micros());
        let (id, created_at) =
            (format!("{PREFIX}{time}_{micros:05x}{}", &stamp.random_part()[5..]), stamp.created.timestamp());
        let file = StoredFile { version: VERSION, id, filename, purpose, bytes: content.len() as u64, created_at };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // The description comes last, so that no file is found before it is whole.
        let written = fs::write(self.content_of(&file), content)
            .and_then(|()| fs::write(self.description_of(&file.id), to_json(&file)));
        written.inspect_err(|_| drop(self.delete(&file)))?;
        Ok(file)
    }

    pub fn find(&self, id: &str) -> Option<StoredFile> {
        RunId::from_suffix(id.strip_prefix(PREFIX)?)?;
        serde_json::from_slice(&fs::read(self.description_of(id)).ok()?).ok()
    }

    /// Oldest first, which is also their order as text.
    pub fn ids(&self) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.flatten(),
        };
        let mut ids: Vec<_> =
            entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned())).collect();
        ids.sort();
        Ok(ids)
    }

    pub fn delete(&self, file: &StoredFile) -> io::Result<()> {
        let described = fs::remove_file(self.description_of(&file.id));
        fs::remove_file(self.content_of(file)).and(described)
    }

    pub fn content_of(&self, file: &StoredFile) -> PathBuf {
        self.folder.join(&file.id)
    }

    fn description_of(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }
}
