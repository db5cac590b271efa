//! What a run is asked to do, and what comes of it.

use std::{path::PathBuf, sync::Arc};

use serde_json::Value;

use crate::{
    agent::{Outcome, profile::Profile},
    documents::picture::Picture,
    message::Usage,
    model::Parameters,
    tools::Citation,
};

pub struct Job {
    /// The model as the client named it.
    pub label: String,
    pub model: String,
    pub profile: Arc<Profile>,
    /// The client's system and developer messages.
    pub instructions: Vec<String>,
    pub turns: Vec<ClientTurn>,
    pub workspace: WorkspaceChoice,
    /// Only what the request gave; the profile has the defaults.
    pub parameters: Parameters,
    /// A hint about the answer's form.
    pub response_format: Option<Value>,
    /// Bounds the output wrapper only.
    pub max_answer_tokens: Option<u64>,
    /// The answer ends before the first of these.
    pub stop: Vec<String>,
}

impl Job {
    /// About how much memory it holds.
    pub(super) fn bytes(&self) -> usize {
        let input = |input: &Input| match input {
            Input::Text(text) => text.len(),
            Input::Upload { bytes, picture } => bytes.len() + picture.data_url.len(),
        };
        let turns = self.turns.iter().map(|turn| match turn {
            ClientTurn::User(inputs) => inputs.iter().map(input).sum(),
            ClientTurn::Assistant(text) => text.len(),
        });
        turns.chain(self.instructions.iter().chain(&self.stop).map(String::len)).sum()
    }
}

pub enum ClientTurn {
    User(Vec<Input>),
    Assistant(String),
}

pub enum Input {
    Text(String),
    Upload { bytes: Vec<u8>, picture: Picture },
}

pub enum WorkspaceChoice {
    Fresh,
    /// `path` is canonical, and has been found safe.
    Given {
        requested: String,
        path: PathBuf,
    },
    /// The run gets a fresh workspace, and the client a warning.
    Unusable {
        requested: String,
        reason: &'static str,
    },
}

pub struct Report {
    pub outcome: Outcome,
    pub usage: Usage,
    /// At the profile's prices, if it has any.
    pub cost: Option<f64>,
    /// `None` if the run never began.
    pub workspace: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// The links in the answer that the run saw.
    pub citations: Vec<Citation>,
}

impl Report {
    pub(super) fn unstarted(outcome: Outcome) -> Self {
        Self {
            outcome,
            usage: Usage::default(),
            cost: None,
            workspace: None,
            warnings: Vec::new(),
            citations: Vec::new(),
        }
    }
}
