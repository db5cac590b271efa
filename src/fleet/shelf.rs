//! One owner's uploads: a message describes each, and an object holds it.

use std::{fs, io, path::PathBuf};

use super::{Broker, front::wait};
use crate::{
    message::to_json,
    runs::{Owner, Shelf, StoredFile},
};

pub struct Uploads {
    pub broker: Broker,
    pub owner: Owner,
    /// For copies.
    pub folder: PathBuf,
}

impl Uploads {
    fn topic(&self, id: &str) -> String {
        format!("file.{}.{id}", self.owner.as_str())
    }
}

impl Shelf for Uploads {
    fn put(&self, file: &StoredFile, content: &[u8]) -> io::Result<()> {
        wait(self.broker.put(&file.id, || async { Ok(content) }))?;
        wait(self.broker.append(&self.topic(&file.id), 0, "file", to_json(file).into())).map(drop)
    }

    fn describe(&self, id: &str) -> io::Result<Option<StoredFile>> {
        Ok(wait(self.broker.last(&self.topic(id)))?.map(|entry| serde_json::from_slice(&entry.payload)).transpose()?)
    }

    fn ids(&self) -> io::Result<Vec<String>> {
        wait(self.broker.names_under(&format!("file.{}", self.owner.as_str())))
    }

    fn delete(&self, file: &StoredFile) -> io::Result<()> {
        wait(self.broker.delete(&self.topic(&file.id)))?;
        wait(self.broker.remove(&file.id))
    }

    fn content_of(&self, file: &StoredFile) -> io::Result<PathBuf> {
        let (mut content, (mut copy, path)) =
            (wait(self.broker.download(&file.id))?, tempfile::NamedTempFile::new_in(&self.folder)?.keep()?);
        io::copy(&mut content, &mut copy).inspect_err(|_| drop(fs::remove_file(&path))).map(|_| path)
    }
}
