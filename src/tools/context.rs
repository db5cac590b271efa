//! What the tools of one run share.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    ToolError, editor::UndoLog, outputs::Outputs, sources::Sources, terminal::Terminals, workspace_keys::Masks,
};
use crate::{
    config::Settings,
    documents::Worker,
    message::Usage,
    pool,
    sandbox::{Sandbox, Sandboxes},
    workspace::{Intent, Workspace},
};

/// What the tools have to add to a run's report.
#[derive(Default)]
pub struct Aside {
    pub usage: Usage,
    pub warnings: BTreeSet<&'static str>,
}

pub struct ToolContext {
    aside: Mutex<Aside>,
    pub workspace: Workspace,
    pub sandbox: Sandbox,
    pub settings: Arc<Settings>,
    /// When the run's time is up.
    deadline: Mutex<Instant>,
    pub outputs: Arc<Outputs>,
    pub sources: Sources,
    pub(super) terminals: tokio::sync::Mutex<Terminals>,
    pub(super) undo: Mutex<UndoLog>,
    /// The model has been told what `~` is.
    pub(super) knows_its_home: AtomicBool,
    /// For the workspace's keys as they were before the run's first call.
    masks: Mutex<Arc<tokio::sync::OnceCell<Arc<Masks>>>>,
}

impl ToolContext {
    pub fn new(workspace: Workspace, sandboxes: Arc<Sandboxes>, settings: Arc<Settings>) -> Self {
        let sandbox = Sandbox::new(sandboxes, workspace.folders.clone());
        sandbox.set_needs_listing(true);
        Self {
            sandbox,
            knows_its_home: AtomicBool::new(false),
            outputs: Arc::new(Outputs::new(workspace.folders.outputs.clone())),
            terminals: Default::default(),
            aside: Mutex::default(),
            sources: Sources::default(),
            workspace,
            deadline: Mutex::new(Instant::now() + settings.max_runtime),
            settings,
            undo: Mutex::default(),
            masks: Default::default(),
        }
    }

    pub fn aside(&self) -> MutexGuard<'_, Aside> {
        self.aside.lock()
    }

    pub fn deadline(&self) -> Instant {
        *self.deadline.lock()
    }

    /// For the next run of one conversation, which keeps its terminals and jobs.
    pub fn begin_again(&self) {
        *self.masks.lock() = Arc::default();
        self.sandbox.set_needs_listing(true);
        *self.deadline.lock() = Instant::now() + self.settings.max_runtime;
    }

    /// A new workspace holds only what the client has sent for the model to read, and still has.
    pub fn take_the_workspace_as_new(&self) {
        self.sandbox.set_needs_listing(false);
        let _ = self.masks.lock().set(Arc::default());
    }

    pub(super) async fn masks(self: &Arc<Self>) -> Result<Arc<Masks>, ToolError> {
        let find = || {
            self.blocking(|context, _| {
                let (masks, warnings) = Masks::find(&context.workspace);
                context.aside().warnings.extend(warnings);
                Ok(Arc::new(masks))
            })
        };
        let masks = self.masks.lock().clone();
        masks.get_or_try_init(find).await.cloned()
    }

    pub(super) fn worker(&self) -> Worker {
        Worker { time_limit: self.at_most(self.settings.document_timeout) }
    }

    /// A file to read, and how to show its path.
    pub(super) async fn open(self: &Arc<Self>, path: &str) -> Result<(String, std::fs::File), ToolError> {
        let path = path.to_owned();
        self.blocking(move |context, _| {
            let place = context.workspace.locate(&path, Intent::Read)?;
            Ok((place.shown(), place.open()?))
        })
        .await
    }

    /// `wanted`, or the time that the run has left.
    pub(super) fn at_most(&self, wanted: std::time::Duration) -> std::time::Duration {
        wanted.min(self.deadline().saturating_duration_since(Instant::now()))
    }

    /// Runs file work off the runtime. Long work should watch the token, which fires when nobody waits any more.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &CancellationToken) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let (context, abandoned) = (self.clone(), CancellationToken::new());
        let _on_drop = abandoned.clone().drop_guard();
        let done = pool::run(move || work(&context, &abandoned)).await;
        done.map_err(|error| ToolError::Broken(error.to_string()))?
    }
}
