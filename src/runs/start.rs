//! Taking a job on, and seeing it to its end.

use std::{
    io,
    panic::AssertUnwindSafe,
    sync::{Arc, PoisonError},
    time::Instant,
};

use futures_util::FutureExt;
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::sync::DropGuard;

use super::{
    Claim, Job, Owner, Report, RunId, Runs, State,
    live::{Live, Phase},
    records::{ApiTrace, Note},
};
use crate::agent::{Outcome, Sink};

const PANICKED: &str = "the run panicked; the server's log has the place";

/// A claim on a run's report. Dropping it cancels the run, unless that is detached.
pub struct Ticket {
    pub id: RunId,
    task: JoinHandle<Report>,
    _cancel: Option<DropGuard>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("too many runs are waiting; try again later")]
    QueueFull,
    #[error("this Idempotency-Key has been used for another request")]
    KeyInUse,
    #[error("the run's directory could not be written: {0}")]
    Unrecorded(#[from] io::Error),
}

impl Ticket {
    /// Cancel-safe, and to be awaited to its end only once.
    pub async fn report(&mut self) -> Report {
        (&mut self.task).await.unwrap_or_else(|_| Report::broken(PANICKED))
    }
}

impl Runs {
    /// Queues a run. `watcher` gets its events beside the trace. Blocks if the job is detached, or uses
    /// another run's files.
    pub fn start(self: &Arc<Self>, job: Job, watcher: Option<Box<dyn Sink>>) -> Result<Ticket, StartError> {
        let turn = self.admission.admit(&job.owner, job.bytes()).ok_or(StartError::QueueFull)?;
        let (id, arrived) = (RunId::new(), Instant::now());
        let note = Arc::new(Note::of(&job));
        // A client that has been told of a run must still find it after a restart.
        if job.keeping.is_detached {
            ApiTrace::announce(&self.directory(&id), &note, job.keeping.request.as_deref())?;
        }
        let (request, cancel) = (job.keeping.request.clone(), self.cancel_all.child_token());
        let on_drop = (!job.keeping.is_detached).then(|| cancel.clone().drop_guard());
        let live = Arc::new(Live {
            note,
            request,
            cancel,
            workspace: Default::default(),
            phase: watch::Sender::new(Phase::Queued),
        });
        if !job.keeping.is_unlisted {
            self.index.add(&job.owner, &id)?;
        }
        self.note_borrowing(&id, &job)?;
        self.live.add(&id, live.clone());

        let (runs, run_id) = (self.clone(), id.clone());
        let task = self.tasks.spawn(async move {
            let mut report = match live.cancel.run_until_cancelled(turn).await.flatten() {
                Some(_slot) => {
                    live.phase.send_replace(Phase::Running);
                    // Boxed, so that a run that is still waiting takes little memory.
                    let ran =
                        AssertUnwindSafe(Box::pin(runs.execute(&run_id, job, watcher, &live))).catch_unwind().await;
                    ran.unwrap_or_else(|_| Report::broken(PANICKED))
                }
                None => Report::unstarted(Outcome::Cancelled),
            };
            report.during_shutdown = runs.is_draining();
            runs.end(&run_id, &report, arrived);
            report
        });
        Ok(Ticket { id, task, _cancel: on_drop })
    }

    fn end(&self, id: &RunId, report: &Report, arrived: Instant) {
        // A run that never had a directory leaves nothing.
        if let Err(error) = ApiTrace::conclude(&self.directory(id), report)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("{id}: its report could not be written: {error}");
        }
        self.metrics.count_run(report, arrived.elapsed());
        self.live.end(id);
        let (termination, tokens) =
            (report.outcome.termination(), report.usage.prompt_tokens + report.usage.completion_tokens);
        match &report.outcome {
            Outcome::Failed(failure) => tracing::warn!(run = %id, termination, "{failure}"),
            _ => tracing::info!(run = %id, termination, tokens, "ended"),
        }
    }

    /// Starts the job, unless the key already stands for a run. Blocks.
    pub fn start_once(
        self: &Arc<Self>,
        claim: &Claim,
        job: Job,
        watcher: Option<Box<dyn Sink>>,
    ) -> Result<Ticket, StartError> {
        let _one_at_a_time = self.claiming.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ticket) = self.rejoin(claim, &job.owner)? {
            return Ok(ticket);
        }
        let ticket = self.start(job, watcher)?;
        self.index
            .claim(claim, &ticket.id)
            .inspect_err(|_| self.live.get(&ticket.id).iter().for_each(|it| it.cancel.cancel()))?;
        Ok(ticket)
    }

    /// A key whose run was turned away by a shutdown is free again, since nothing was done. Blocks.
    pub fn rejoin(self: &Arc<Self>, claim: &Claim, owner: &Owner) -> Result<Option<Ticket>, StartError> {
        let claimed =
            self.index.claimed(claim).and_then(|(id, is_same)| Some((self.find_unlisted_too(&id, owner)?, is_same)));
        let Some((record, is_same)) = claimed else { return Ok(None) };
        if record.report().is_some_and(|report| report.during_shutdown && report.workspace.is_none()) {
            return Ok(None);
        }
        if !is_same {
            return Err(StartError::KeyInUse);
        }
        let (runs, id, owner) = (self.clone(), record.id.clone(), owner.clone());
        let task = tokio::spawn(async move {
            if let Some(live) = runs.live.get(&id) {
                live.ended().await;
            }
            let found = tokio::task::spawn_blocking(move || runs.find_unlisted_too(&id, &owner)).await.ok().flatten();
            match found.map(|record| record.state) {
                Some(State::Ended(report)) => *report,
                _ => Report::interrupted(),
            }
        });
        Ok(Some(Ticket { id: record.id, task, _cancel: None }))
    }
}

impl Report {
    pub fn interrupted() -> Self {
        Self::broken("the server stopped before the run ended")
    }
}
