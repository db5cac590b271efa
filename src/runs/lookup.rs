//! Finding, listing and deleting runs. A live run is known from memory, and any other from its directory.
//!
//! Everything here blocks.

use std::{fs, io, path::PathBuf, sync::Arc};

use super::{
    Job, Owner, Report, RunId, Runs, WorkspaceChoice,
    directory::RunDirectory,
    live::Phase,
    records::{self, Glance, Note, ReadError, Recalled, StoredTrace},
};
use crate::{
    agent::Conversation,
    message::{Message, ToolCall},
    sandbox,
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
    pub(super) fn directory(&self, id: &RunId) -> RunDirectory {
        RunDirectory::new(&self.options.directory, id)
    }

    /// Another owner's run is not found.
    pub fn find(&self, id: &RunId, owner: &Owner) -> Option<Record> {
        self.find_unlisted_too(id, owner).filter(|record| !record.note.is_unlisted || record.report().is_none())
    }

    pub fn find_unlisted_too(&self, id: &RunId, owner: &Owner) -> Option<Record> {
        let (note, workspace, state) = match self.live.get(id) {
            Some(live) => (
                live.note.clone(),
                live.workspace.get().cloned(),
                if live.phase() == Phase::Queued { State::Queued } else { State::Running },
            ),
            None => {
                let directory = self.directory(id);
                let (mut note, report) = records::read_summary(&directory.trace)?;
                let is_live_elsewhere = || Glance::at(&directory.root).is_some_and(|glance| glance.is_being_written);
                let unended = || if is_live_elsewhere() { State::Running } else { State::Interrupted };
                let workspace = note.workspace.take();
                (Arc::new(note), workspace, report.map_or_else(unended, |report| State::Ended(Box::new(report))))
            }
        };
        (note.owner == *owner).then(|| Record { id: id.clone(), note, workspace, state })
    }

    /// Newest first. `None` if `after` is none of the owner's runs.
    pub fn list(&self, owner: &Owner, after: Option<&RunId>) -> io::Result<Option<impl Iterator<Item = Record>>> {
        Ok(self.index.ids(owner, after)?.map(|ids| ids.filter_map(|id| self.find(&id, owner))))
    }

    pub fn trace_path(&self, id: &RunId) -> PathBuf {
        records::trace_path(&self.directory(id).trace, id)
    }

    pub fn trace_of(&self, id: &RunId) -> Result<StoredTrace, ReadError> {
        StoredTrace::open(&self.directory(id).trace)
    }

    /// The request, if its API had it kept.
    pub fn kept_request(&self, id: &RunId) -> Option<Vec<u8>> {
        let in_memory = self.live.get(id).and_then(|live| live.request.as_ref().map(|bytes| bytes.to_vec()));
        in_memory.or_else(|| fs::read(self.directory(id).request()).ok())
    }

    pub fn resume(&self, record: &Record, model: &str) -> io::Result<Earlier> {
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

    /// Notes a job in the directories of the run that it continues, and of those whose files it uses.
    pub(super) fn note_borrowing(&self, id: &RunId, job: &Job) -> io::Result<()> {
        let workspace = if let WorkspaceChoice::Given { path, .. } = &job.workspace { Some(path) } else { None };
        let folders = workspace.into_iter().chain(job.earlier.iter().map(|earlier| &earlier.outputs));
        let holders = folders.filter_map(|folder| RunId::holding(folder, &self.options.directory));
        let mut lenders: Vec<RunId> = holders.chain(job.earlier.iter().map(|earlier| earlier.id.clone())).collect();
        lenders.dedup_by(|a, b| a.as_str() == b.as_str());
        lenders.iter().try_for_each(|lender| self.directory(lender).add_borrower(id))
    }

    /// The runs that go on from this one, newest first.
    pub fn continuations(&self, of: &Record) -> impl Iterator<Item = Record> {
        let borrowers = self.directory(&of.id).borrowers().into_iter().rev();
        let found = borrowers.filter_map(|id| self.find_unlisted_too(&id, &of.note.owner));
        found.filter(|record| record.note.previous.as_deref() == Some(of.id.as_str()))
    }

    /// A run's files stay for as long as another run uses them.
    pub fn delete(&self, record: &Record) -> io::Result<()> {
        sandbox::remove_tree(&self.directory(&record.id).trace)?;
        let folders = record.workspace.iter().chain(&record.note.outputs);
        let holders = folders.filter_map(|folder| RunId::holding(folder, &self.options.directory));
        let previous = record.note.previous.as_deref().and_then(RunId::parse);
        let is_there = |id: &RunId| self.live.get(id).is_some() || self.directory(id).trace.exists();
        for id in holders.chain(previous).chain([record.id.clone()]) {
            let directory = self.directory(&id);
            if directory.root.exists() && !is_there(&id) && !directory.borrowers().iter().any(is_there) {
                sandbox::remove_tree(&directory.root)?;
            }
        }
        Ok(())
    }
}

impl Earlier {
    /// Whether the client's messages are still those that this conversation began with and went through.
    pub fn agrees_with<'a>(&self, said: impl IntoIterator<Item = &'a str>) -> bool {
        let users = self.conversation.messages.iter().filter(|message| matches!(message, Message::User(_)));
        let (mut kept, mut said) = (users.map(Message::text).peekable(), said.into_iter().peekable());
        let begins_alike = kept.peek().zip(said.peek()).is_none_or(|(kept, said)| kept.contains(said));
        begins_alike && said.all(|text| kept.any(|kept| kept.contains(text)))
    }
}
