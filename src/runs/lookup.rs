//! Finding, listing and deleting runs, wherever they are kept.
//!
//! Everything here blocks, but for `rows` and `cancel`.

use std::{io, path::PathBuf, sync::Arc};

use super::{
    Owner, Report, Rows, RunId, Runs, Shelf,
    directory::RunDirectory,
    records::{self, Note, Recalled},
};
use crate::{
    agent::Conversation,
    message::{Message, ToolCall},
};

pub struct Record {
    pub id: RunId,
    pub note: Arc<Note>,
    /// Known once the run has begun.
    pub workspace: Option<PathBuf>,
    pub state: State,
}

pub enum State {
    Queued,
    Running,
    /// Its server went away before it ended.
    Interrupted,
    Ended(Box<Report>),
}

/// A run that has ended, as the start of another.
pub struct Earlier {
    pub id: RunId,
    pub(super) conversation: Conversation,
    pub(super) task: String,
    pub(super) outputs: PathBuf,
    pub(super) bytes: usize,
    /// The calls that wait for the client's results.
    pub open_calls: Vec<ToolCall>,
}

impl Record {
    pub fn report(&self) -> Option<&Report> {
        if let State::Ended(report) = &self.state { Some(report) } else { None }
    }
}

impl Runs {
    pub fn directory(&self, id: &RunId) -> RunDirectory {
        RunDirectory::new(&self.options.directory, id)
    }

    /// Another owner's run is not found.
    pub fn find(&self, id: &RunId, owner: &Owner) -> io::Result<Option<Record>> {
        Ok(self.find_unlisted_too(id, owner)?.filter(|record| !record.note.is_unlisted || record.report().is_none()))
    }

    pub fn find_unlisted_too(&self, id: &RunId, owner: &Owner) -> io::Result<Option<Record>> {
        self.host.find(self, id, owner)
    }

    /// Newest first. `None` if `after` is none of the owner's runs.
    pub fn list(
        &self,
        owner: &Owner,
        after: Option<&RunId>,
    ) -> io::Result<Option<impl Iterator<Item = io::Result<Record>>>> {
        let is_listed = |record: &Record| !record.note.is_unlisted;
        Ok(self.host.ids(owner, after)?.map(|ids| {
            ids.filter_map(move |id| self.find(&id, owner).map(|found| found.filter(is_listed)).transpose())
        }))
    }

    /// From the first. With `waits`, until the run has ended.
    pub fn rows(&self, id: &RunId, waits: bool) -> Rows {
        self.host.rows(self, id, waits)
    }

    /// Returns once the run has ended. One that has ended already is left as it is.
    pub async fn cancel(&self, id: &RunId, owner: &Owner) -> io::Result<()> {
        self.host.cancel(self, id, owner).await
    }

    /// Before anything in the run's directory is read.
    pub fn fetch(&self, id: &RunId) -> io::Result<()> {
        self.host.fetch(self, id)
    }

    pub fn trace_path(&self, id: &RunId) -> PathBuf {
        records::trace_path(&self.directory(id).trace, id)
    }

    /// The request, if its API had it kept.
    pub fn kept_request(&self, record: &Record) -> io::Result<Option<Vec<u8>>> {
        self.host.kept_request(self, record)
    }

    pub fn files_of(&self, owner: &Owner) -> Box<dyn Shelf> {
        self.host.shelf(self, owner)
    }

    pub fn resume(&self, record: &Record, model: &str) -> io::Result<Earlier> {
        self.fetch(&record.id)?;
        let directory = self.directory(&record.id);
        let Recalled { conversation, task, bytes, .. } =
            records::recall(&records::state_path(&directory.trace, &record.id), model)?;
        let outputs = record.note.outputs.clone().filter(|folder| folder.parent().is_some_and(|run| run.exists()));
        let open_calls = record.report().map_or(&[][..], |report| report.outcome.calls()).to_vec();
        Ok(Earlier {
            id: record.id.clone(),
            conversation,
            task,
            outputs: outputs.unwrap_or(directory.outputs),
            bytes,
            open_calls,
        })
    }

    /// The runs that go on from this one, newest first.
    pub fn continuations(&self, of: &Record) -> io::Result<Vec<Record>> {
        let borrowers = self.host.borrowers(self, &of.id)?.into_iter().rev();
        let mut found: Vec<Record> = borrowers
            .filter_map(|id| self.find_unlisted_too(&id, &of.note.owner).transpose())
            .collect::<io::Result<_>>()?;
        found.retain(|record| record.note.previous.as_deref() == Some(of.id.as_str()));
        Ok(found)
    }

    pub fn delete(&self, record: &Record) -> io::Result<()> {
        self.host.delete(self, record)
    }
}

impl Earlier {
    /// Earlier tasks may have been summed up, but the latest one is kept whole.
    pub fn has_heard(&self, task: &str) -> bool {
        self.conversation.messages.iter().any(|it| matches!(it, Message::User(_)) && it.text().contains(task))
    }

    /// Whether the client's messages are still those that this conversation began with and went through.
    pub fn agrees_with<'a>(&self, said: impl IntoIterator<Item = &'a str>) -> bool {
        let users = self.conversation.messages.iter().filter(|message| matches!(message, Message::User(_)));
        let (mut kept, mut said) = (users.map(Message::text).peekable(), said.into_iter().peekable());
        let begins_alike = kept.peek().zip(said.peek()).is_none_or(|(kept, said)| kept.contains(said));
        begins_alike && said.all(|text| kept.any(|kept| kept.contains(text)))
    }
}
