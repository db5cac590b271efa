//! A run's life: admission, its directory and records, the wrapper passes, and its end.

mod admission;
mod directory;
mod execute;
mod job;
mod prune;
mod records;
mod wrappers;

use std::{panic::AssertUnwindSafe, path::PathBuf, sync::Arc};

pub use admission::QueueFull;
pub use directory::RunId;
pub use execute::UPLOADS_FOLDER;
use futures_util::FutureExt;
pub use job::{ClientTurn, Input, Job, Report, WorkspaceChoice};
pub use prune::{Retention, expired};
pub use records::StoredTrace;
use tokio::task::JoinHandle;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use self::admission::Admission;
use crate::{
    agent::{Failure, Outcome, Sink, profile::Profiles},
    config::{Reach, Settings},
    model::Backend,
    sandbox::Sandboxes,
};

pub struct Options {
    /// Canonical.
    pub directory: PathBuf,
    /// Where runs get their `HOME` and `TMPDIR`.
    pub scratch: PathBuf,
    pub max_concurrent: usize,
    pub max_queued: usize,
    pub role_prompts: Vec<String>,
    pub input_wrapper: bool,
    pub output_wrapper: bool,
}

/// What every run uses.
pub struct Equipment {
    pub settings: Arc<Settings>,
    pub backend: Arc<Backend>,
    pub profiles: Profiles,
    pub sandboxes: Arc<Sandboxes>,
    pub reach: Arc<Reach>,
}

pub struct Runs {
    pub options: Options,
    pub equipment: Equipment,
    admission: Admission,
    tasks: TaskTracker,
    cancel_all: CancellationToken,
}

/// A claim on a run's report. Dropping it cancels the run.
pub struct Ticket {
    pub id: RunId,
    task: JoinHandle<Report>,
    _cancel: DropGuard,
}

impl Runs {
    pub fn new(options: Options, equipment: Equipment) -> Self {
        let admission = Admission::new(options.max_concurrent, options.max_queued);
        Self { options, equipment, admission, tasks: TaskTracker::new(), cancel_all: CancellationToken::new() }
    }

    /// Queues a run. `watcher` gets its events beside the trace.
    pub fn start(self: &Arc<Self>, job: Job, watcher: Option<Box<dyn Sink>>) -> Result<Ticket, QueueFull> {
        let turn = self.admission.admit(job.bytes())?;
        let (runs, id, cancel) = (self.clone(), RunId::new(), self.cancel_all.child_token());
        let (run_id, on_drop) = (id.clone(), cancel.clone().drop_guard());
        let task = self.tasks.spawn(async move {
            let Some(Some(_slot)) = cancel.run_until_cancelled(turn).await else {
                return Report::unstarted(Outcome::Cancelled);
            };
            // Boxed, so that a run that is still waiting takes little memory.
            let ran = AssertUnwindSafe(Box::pin(runs.execute(&run_id, job, watcher, cancel))).catch_unwind().await;
            let report = ran.unwrap_or_else(|_| Report::panicked());
            log(&run_id, &report);
            report
        });
        Ok(Ticket { id, task, _cancel: on_drop })
    }

    pub fn is_draining(&self) -> bool {
        self.admission.is_closed()
    }

    /// Turns away the waiting runs, and returns when the others have ended.
    pub async fn drain(&self) {
        self.admission.close();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Cancels every run, and returns when all have recorded that.
    pub async fn cancel_all(&self) {
        self.cancel_all.cancel();
        self.drain().await;
    }
}

impl Ticket {
    /// Cancel-safe, and to be awaited to its end only once.
    pub async fn report(&mut self) -> Report {
        (&mut self.task).await.unwrap_or_else(|_| Report::panicked())
    }
}

impl Report {
    fn panicked() -> Self {
        Self::unstarted(Outcome::Failed(Failure::Internal(
            "the run panicked; the server's log has the place".to_owned(),
        )))
    }
}

fn log(id: &RunId, report: &Report) {
    let tokens = report.usage.prompt_tokens + report.usage.completion_tokens;
    match &report.outcome {
        Outcome::Failed(failure) => tracing::warn!("{id} {}: {failure}", report.outcome.termination()),
        outcome => tracing::info!("{id} {}, {tokens} tokens", outcome.termination()),
    }
}
