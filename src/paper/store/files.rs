//! A folder for each project, with `config.json`, `memory.json` and a file of lines for each conversation.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CONVERSATIONS_LISTED, Kind, Listed, MESSAGES_READ, Store, StoreError, Stored, Thread, VERSION, last_words,
};
use crate::{disk, json, json::to_json, pool, runs::digest};

pub struct Files(PathBuf);

#[derive(Deserialize, Serialize)]
struct Line {
    version: u64,
    conversation_id: String,
    at: String,
    message: Value,
}

fn blocking<'a, T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Stored<'a, T> {
    pool::run(work).map(|done| done.flatten().map_err(|why| StoreError(why.to_string()))).boxed()
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

/// A line that a crash cut short is passed over.
fn lines(path: &Path) -> io::Result<Vec<Line>> {
    let bytes = unless_missing(fs::read(path))?.unwrap_or_default();
    let lines = bytes.split(|byte| *byte == b'\n').map(|line| json::versioned(line, VERSION));
    lines.filter(|line| line.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Unsupported)).collect()
}

impl Files {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let made = disk::create_private(folder).and_then(|()| folder.canonicalize());
        made.map(Self).map_err(|why| StoreError(format!("{}: {why}", folder.display())))
    }

    /// An id is a client's, so it never becomes a name.
    fn folder(&self, project: &str) -> PathBuf {
        self.0.join(digest(&[project.as_bytes()]))
    }

    fn document(&self, kind: Kind, project: &str) -> PathBuf {
        self.folder(project).join(if matches!(kind, Kind::Config) { "config.json" } else { "memory.json" })
    }

    fn thread(&self, thread: &Thread) -> PathBuf {
        self.folder(&thread.project).join(digest(&[thread.conversation.as_bytes()]) + ".jsonl")
    }
}

impl Store for Files {
    fn load<'a>(&'a self, kind: Kind, project: &'a str) -> Stored<'a, Option<Value>> {
        let path = self.document(kind, project);
        blocking(move || unless_missing(fs::read(path))?.map(|bytes| json::versioned(&bytes, VERSION)).transpose())
    }

    fn save<'a>(&'a self, kind: Kind, project: &'a str, mut document: Value) -> Stored<'a, ()> {
        let path = self.document(kind, project);
        (document["project_id"], document["version"]) = (project.into(), VERSION.into());
        blocking(move || disk::replace(&path, |file| Ok(serde_json::to_writer(file, &document)?)))
    }

    fn messages<'a>(&'a self, thread: &'a Thread) -> Stored<'a, Vec<Value>> {
        let path = self.thread(thread);
        blocking(move || {
            let mut lines = lines(&path)?;
            Ok(lines.drain(lines.len().saturating_sub(MESSAGES_READ)..).map(|line| line.message).collect())
        })
    }

    fn append<'a>(&'a self, thread: &'a Thread, message: Value) -> Stored<'a, ()> {
        let (folder, path) = (self.folder(&thread.project), self.thread(thread));
        let at = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        let line = Line { version: VERSION, conversation_id: thread.conversation.clone(), at, message };
        blocking(move || {
            fs::create_dir_all(folder)?;
            let (mut file, mut last) = (File::options().read(true).append(true).create(true).open(path)?, *b"\n");
            file.lock()?;
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            file.write_all(format!("{}{}\n", if last == *b"\n" { "" } else { "\n" }, to_json(&line)).as_bytes())
        })
    }

    fn clear<'a>(&'a self, thread: &'a Thread) -> Stored<'a, ()> {
        let path = self.thread(thread);
        blocking(move || unless_missing(fs::remove_file(path)).map(drop))
    }

    fn list<'a>(&'a self, project: &'a str) -> Stored<'a, Vec<Listed>> {
        let folder = self.folder(project);
        blocking(move || {
            let paths = unless_missing(folder.read_dir())?.into_iter().flatten().flatten().map(|entry| entry.path());
            let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect();
            paths.sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().and_then(|it| it.modified()).ok()));
            let mut listed = Vec::new();
            for path in paths.iter().take(CONVERSATIONS_LISTED) {
                let lines = lines(path)?;
                listed.extend(lines.last().map(|last| Listed {
                    conversation: last.conversation_id.clone(),
                    updated_at: Some(last.at.clone()),
                    count: lines.len() as u64,
                    last_words: last_words(lines.iter().map(|line| &line.message["content"])),
                }));
            }
            // A file's time is coarser than its lines'.
            listed.sort_by(|a, b| b.updated_at.cmp(&a.updated_at));
            Ok(listed)
        })
    }
}
