//! A run's life: admission, its directory and records, the wrapper passes, and its end.

mod admission;
mod conversation;
mod dialogue;
mod directory;
pub mod equipment;
mod execute;
mod files;
mod index;
mod job;
mod live;
mod lookup;
mod metrics;
mod owner;
mod prune;
mod records;
mod report;
mod start;
mod voting;
mod wrappers;

use std::{collections::HashMap, path::PathBuf, sync::Mutex};

pub use conversation::UPLOADS_FOLDER;
pub use dialogue::{Brief, Dialogue, Stored};
pub use directory::RunId;
pub use equipment::{Equipment, SetupError, Surroundings};
pub use files::{Files, StoredFile};
pub use index::{Claim, Index};
pub use job::{ClientTurn, Content, Goal, Input, Job, Keeping, MAX_IMAGE_BYTES, WorkspaceChoice};
pub use live::Follower;
pub use lookup::{Earlier, Record, State};
pub use owner::{Owner, digest};
pub use prune::{Retention, expired};
pub use records::StoredTrace;
pub use report::Report;
pub use start::{StartError, Ticket};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use voting::Voting;

use self::{admission::Admission, metrics::Metrics};

pub struct Options {
    /// Canonical.
    pub directory: PathBuf,
    pub max_concurrent: usize,
    pub max_queued: usize,
    /// The most slots that each of these owners may hold.
    pub shares: HashMap<Owner, usize>,
    pub input_wrapper: bool,
    pub output_wrapper: bool,
}

pub struct Runs {
    pub options: Options,
    pub equipment: Equipment,
    pub metrics: Metrics,
    admission: Admission,
    index: Index,
    claiming: Mutex<()>,
    live: live::Registry,
    tasks: TaskTracker,
    cancel_all: CancellationToken,
}

impl Runs {
    /// Blocks.
    pub fn new(options: Options, equipment: Equipment) -> std::io::Result<Self> {
        let admission = Admission::new(options.max_concurrent, options.max_queued, &options.shares);
        let (index, (metrics, claiming, live, tasks, cancel_all)) = (Index::at(&options.directory), Default::default());
        let runs = Self { options, equipment, metrics, admission, index, claiming, live, tasks, cancel_all };
        let note_of = |id: &RunId| records::read_summary(&runs.directory(id).trace).map(|(note, _)| note);
        runs.index.build_if_missing(|id| note_of(id).filter(|note| !note.is_unlisted).map(|note| note.owner))?;
        Ok(runs)
    }

    pub fn has_room(&self) -> bool {
        self.admission.has_room()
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
