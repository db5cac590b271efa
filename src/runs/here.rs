//! Runs in this process. A live one is known from memory, and any other from its directory.

use std::{fs, io, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};

use super::{
    Claim, Host, Index, Job, Load, Owner, Record, Rows, RunId, Runs, Shelf, StartError, State, Ticket,
    files::Folder,
    live::{self, Phase},
    records::{self, Glance},
};
use crate::{agent::Sink, disk};

pub struct Here(pub Index);

impl Host for Here {
    fn is_remote(&self) -> bool {
        false
    }

    fn start(
        &self,
        runs: &Arc<Runs>,
        id: RunId,
        job: Job,
        watcher: Option<Box<dyn Sink>>,
    ) -> Result<Ticket, StartError> {
        runs.work_on(id, job, watcher, |id, job| {
            if !job.keeping.is_unlisted {
                self.0.add(&job.owner, id)?;
            }
            note_borrowing(runs, id, job)
        })
    }

    fn find(&self, runs: &Runs, id: &RunId, owner: &Owner) -> io::Result<Option<Record>> {
        let (note, workspace, state) = match runs.live.get(id) {
            Some(live) => (
                live.note.clone(),
                live.workspace.get().cloned(),
                if live.phase() == Phase::Queued { State::Queued } else { State::Running },
            ),
            None => {
                let directory = runs.directory(id);
                let Some((mut note, report)) = records::read_summary(&directory.trace) else { return Ok(None) };
                let is_live_elsewhere = || Glance::at(&directory.root).is_some_and(|glance| glance.is_being_written);
                let unended = || if is_live_elsewhere() { State::Running } else { State::Interrupted };
                let workspace = note.workspace.take();
                (Arc::new(note), workspace, report.map_or_else(unended, |report| State::Ended(Box::new(report))))
            }
        };
        Ok((note.owner == *owner).then(|| Record { id: id.clone(), note, workspace, state }))
    }

    fn ids(&self, owner: &Owner, after: Option<&RunId>) -> io::Result<Option<Box<dyn Iterator<Item = RunId>>>> {
        Ok(self.0.ids(owner, after)?.map(|ids| Box::new(ids) as _))
    }

    fn kept_request(&self, runs: &Runs, Record { id, .. }: &Record) -> io::Result<Option<Vec<u8>>> {
        let in_memory = runs.live.get(id).and_then(|live| live.request.as_ref().map(|bytes| bytes.to_vec()));
        Ok(in_memory.or_else(|| fs::read(runs.directory(id).request()).ok()))
    }

    fn rows(&self, runs: &Runs, id: &RunId, waits: bool) -> Rows {
        live::follow(runs.trace_path(id), runs.live.get(id).filter(|_| waits).map(|live| live.phase.subscribe()))
    }

    fn cancel<'a>(&'a self, runs: &'a Runs, id: &'a RunId, _: &'a Owner) -> BoxFuture<'a, io::Result<()>> {
        async move {
            if let Some(live) = runs.live.get(id) {
                live.cancel.cancel();
                live.ended().await;
            }
            Ok(())
        }
        .boxed()
    }

    fn fetch(&self, _: &Runs, _: &RunId) -> io::Result<()> {
        Ok(())
    }

    fn borrowers(&self, runs: &Runs, id: &RunId) -> io::Result<Vec<RunId>> {
        Ok(runs.directory(id).borrowers())
    }

    /// A run's files stay for as long as another run uses them.
    fn delete(&self, runs: &Runs, record: &Record) -> io::Result<()> {
        disk::remove_tree(&runs.directory(&record.id).trace)?;
        let folders = record.workspace.iter().chain(&record.note.outputs);
        let holders = folders.filter_map(|folder| RunId::holding(folder, &runs.options.directory));
        let previous = record.note.previous.as_deref().and_then(RunId::parse);
        let is_there = |id: &RunId| runs.live.get(id).is_some() || runs.directory(id).trace.exists();
        for id in holders.chain(previous).chain([record.id.clone()]) {
            let directory = runs.directory(&id);
            if directory.root.exists() && !is_there(&id) && !directory.borrowers().iter().any(is_there) {
                super::remove(&directory.root)?;
            }
        }
        Ok(())
    }

    fn claimed(&self, claim: &Claim) -> io::Result<Option<(RunId, bool)>> {
        Ok(self.0.claimed(claim))
    }

    fn claim(&self, claim: &Claim, id: &RunId) -> io::Result<bool> {
        self.0.claim(claim, id).map(|()| true)
    }

    fn shelf(&self, runs: &Runs, owner: &Owner) -> Box<dyn Shelf> {
        Box::new(Folder(runs.options.directory.join(".files").join(owner.as_str())))
    }

    fn load(&self, runs: &Runs) -> io::Result<Load> {
        Ok(Load {
            queued: runs.live.count(Phase::Queued),
            working: runs.live.count(Phase::Running),
            has_room: runs.admission.has_room(),
        })
    }
}

/// Notes a job in the directories of the run that it continues, and of those whose files it uses.
fn note_borrowing(runs: &Runs, id: &RunId, job: &Job) -> io::Result<()> {
    let folders = job.given_workspace().into_iter().chain(job.earlier.iter().map(|earlier| &earlier.outputs));
    let holders = folders.filter_map(|folder| RunId::holding(folder, &runs.options.directory));
    let mut lenders: Vec<RunId> = holders.chain(job.earlier.iter().map(|earlier| earlier.id.clone())).collect();
    lenders.dedup_by(|a, b| a.as_str() == b.as_str());
    lenders.iter().try_for_each(|lender| runs.directory(lender).add_borrower(id))
}
