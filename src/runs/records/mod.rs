//! The three files in `agent_trace/`. `docs/records.md` describes their formats.
//!
//! They are created on the blocking pool but appended to from the run's own task: an append goes to the
//! page cache, and costs less than handing it to another thread would.

mod api_trace;
mod recall;
mod replay;
mod state;
mod stored;
mod summary;
mod trace;

use std::path::{Path, PathBuf};

pub use api_trace::ApiTrace;
pub use recall::{Recalled, find_state, latest_calls, recall};
pub use replay::replay;
use serde::Serialize;
pub use state::StateFile;
pub use stored::{Glance, StoredTrace};
pub use summary::{Note, read_summary};
pub use trace::TraceFile;

use super::RunId;

/// The version of all three formats.
const VERSION: u64 = 1;
const API_TRACE: &str = "api_trace.jsonl";

/// What every record says about its run.
pub struct Heading {
    id: RunId,
    model_name: String,
    pub workspace_root: String,
    folder: PathBuf,
}

impl Heading {
    pub fn new(id: &RunId, model: &str, workspace: &Path, folder: &Path) -> Self {
        Self {
            id: id.clone(),
            model_name: model.to_owned(),
            workspace_root: workspace.display().to_string(),
            folder: folder.to_owned(),
        }
    }

    fn trace_path(&self) -> PathBuf {
        trace_path(&self.folder, &self.id)
    }
}

pub fn trace_path(folder: &Path, id: &RunId) -> PathBuf {
    folder.join(format!("trace_{}.jsonl", id.suffix()))
}

pub fn state_path(folder: &Path, id: &RunId) -> PathBuf {
    folder.join(format!("session_state_{}.json", id.suffix()))
}

fn append_json(buffer: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(buffer, value).expect("our types have string keys and infallible serialisers");
}
