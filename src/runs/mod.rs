//! A run's life: admission, its directory and records, the wrapper passes, and its end.

mod admission;
mod conversation;
mod dialogue;
mod directory;
pub mod equipment;
mod execute;
mod files;
mod here;
mod host;
mod index;
mod job;
mod live;
mod lookup;
mod metrics;
mod owner;
mod parcel;
mod prune;
mod records;
mod report;
mod start;
mod voting;
mod wrappers;

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

pub use conversation::UPLOADS_FOLDER;
pub use dialogue::{Brief, Dialogue, Stored};
pub use directory::RunId;
pub use equipment::{Equipment, SetupError, Surroundings};
pub use files::{Shelf, StoredFile};
pub use host::{Host, Load, Rows};
pub use index::{Claim, Index};
pub use job::{Asked, ClientTurn, Content, Goal, Input, Job, Keeping, MAX_IMAGE_BYTES, WorkspaceChoice};
pub use lookup::{Earlier, Record, State};
pub use owner::{Owner, digest};
pub use parcel::Parcel;
use parking_lot::Mutex;
pub use prune::{Retention, expired, remove};
pub use records::{Note, StoredTrace, replay};
pub use report::{Report, StoredReport};
pub use start::{StartError, Ticket};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use voting::Voting;

use self::{admission::Admission, metrics::Metrics};

const REMOTE_PATIENCE: Duration = Duration::from_secs(10);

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

impl Options {
    pub fn without_wrappers(&self) -> Self {
        Self {
            directory: self.directory.clone(),
            shares: self.shares.clone(),
            input_wrapper: false,
            output_wrapper: false,
            ..*self
        }
    }
}

pub struct Runs {
    pub options: Options,
    pub equipment: Equipment,
    pub metrics: Metrics,
    admission: Admission,
    host: Arc<dyn Host>,
    /// Requests with the same idempotency key take the same one.
    claiming: [Mutex<()>; 32],
    live: live::Registry,
    tasks: TaskTracker,
    cancel_all: CancellationToken,
}

impl Runs {
    /// Without a `host`, runs work in this process. Blocks.
    pub fn new(options: Options, equipment: Equipment, host: Option<Arc<dyn Host>>) -> std::io::Result<Self> {
        let admission = Admission::new(options.max_concurrent, options.max_queued, &options.shares);
        let (index, (metrics, claiming, live, tasks, cancel_all)) = (Index::at(&options.directory), Default::default());
        if host.is_none() {
            let note_of =
                |id: &RunId| records::read_summary(&directory::RunDirectory::new(&options.directory, id).trace);
            index
                .build_if_missing(|id| note_of(id).filter(|(note, _)| !note.is_unlisted).map(|(note, _)| note.owner))?;
        }
        let host = host.unwrap_or_else(|| Arc::new(here::Here(index)));
        Ok(Self { options, equipment, metrics, admission, host, claiming, live, tasks, cancel_all })
    }

    pub fn is_remote(&self) -> bool {
        self.host.is_remote()
    }

    /// Blocks.
    pub fn load(&self) -> std::io::Result<Load> {
        self.host.load(self)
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
        // A remote run cannot be cancelled while the queue is out of reach.
        let _ =
            tokio::time::timeout(if self.is_remote() { REMOTE_PATIENCE } else { Duration::MAX }, self.drain()).await;
    }
}
