//! What a run is asked to do.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;

use super::{Earlier, Owner, Voting};
use crate::{
    agent::{Contract, profile::Profile},
    config::Settings,
    documents::picture::{self, Picture},
    json::{held_by_fields, held_bytes},
    message::{ToolCall, Turn},
    model::Parameters,
};

/// What even an empty one takes.
const BYTES_PER_TURN: usize = size_of::<ClientTurn>() + 64;

pub const MAX_IMAGE_BYTES: usize = 25 << 20;

pub struct Job {
    pub owner: Owner,
    /// The model as the client named it.
    pub label: String,
    pub model: String,
    pub profile: Arc<Profile>,
    /// The run whose conversation `turns` continue.
    pub earlier: Option<Earlier>,
    pub turns: Vec<ClientTurn>,
    pub asked: Asked,
    pub keeping: Keeping,
}

/// The part of a job that is plain data, and so travels to a worker as it is.
#[derive(serde::Deserialize, serde::Serialize)]
pub struct Asked {
    pub goal: Goal,
    pub voting: Voting,
    /// For this run alone.
    pub instructions: Option<String>,
    /// The client's system and developer messages.
    pub system_messages: Vec<String>,
    pub workspace: WorkspaceChoice,
    /// Only what the request gave; the profile has the defaults.
    pub parameters: Parameters,
    pub contract: Contract,
    /// Bounds the output wrapper only.
    pub max_answer_tokens: Option<u64>,
    /// The answer ends before the first of these.
    pub stop: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize, serde::Serialize)]
pub enum Goal {
    Answer,
    /// Notes that can stand in for the conversation.
    Summary,
}

/// How a run may be reached apart from the request that made it.
#[derive(Default)]
pub struct Keeping {
    /// It goes on without its client.
    pub is_detached: bool,
    /// Once it has ended, it can only be continued by the results of its calls.
    pub is_unlisted: bool,
    /// The request, for an API that has to give it back.
    pub request: Option<Bytes>,
    /// It may begin again if its worker is lost, though that repeats its commands.
    pub may_be_retried: bool,
}

impl Job {
    /// One question, with nothing asked beyond it.
    pub fn new(model: &str, profile: &Arc<Profile>, inputs: Vec<Input>) -> Self {
        Self {
            owner: Owner::default(),
            label: model.to_owned(),
            model: model.to_owned(),
            profile: profile.clone(),
            earlier: None,
            turns: vec![ClientTurn::User(inputs)],
            asked: Asked {
                goal: Goal::Answer,
                voting: Voting::of(&profile.settings),
                instructions: None,
                system_messages: Vec::new(),
                workspace: WorkspaceChoice::Fresh,
                parameters: Parameters::default(),
                contract: Contract::default(),
                max_answer_tokens: None,
                stop: Vec::new(),
                warnings: Vec::new(),
            },
            keeping: Keeping::default(),
        }
    }

    pub fn given_workspace(&self) -> Option<&PathBuf> {
        if let WorkspaceChoice::Given { path, .. } = &self.asked.workspace { Some(path) } else { None }
    }

    /// About how much memory it holds.
    pub(super) fn bytes(&self) -> usize {
        let turns = self.turns.iter().map(|turn| BYTES_PER_TURN + turn.bytes());
        let Asked { system_messages, instructions, stop, contract, parameters, .. } = &self.asked;
        let tools = contract.tools.iter().map(|tool| tool.description.len() + held_bytes(&tool.parameters));
        let free_json =
            contract.format.iter().map(|schema| held_bytes(&schema.json)).chain([held_by_fields(&parameters.extra)]);
        let texts = system_messages.iter().chain(instructions).chain(stop).map(|text| size_of::<String>() + text.len());
        let kept = self.keeping.request.iter().map(Bytes::len).chain(self.earlier.iter().map(|earlier| earlier.bytes));
        turns.chain(texts).chain(tools).chain(free_json).chain(kept).sum()
    }

    /// The client's latest words.
    pub(super) fn task(&self) -> &str {
        let words = self.turns.iter().rev().find_map(|turn| match turn {
            ClientTurn::User(inputs) => inputs.iter().find_map(Input::text),
            _ => None,
        });
        words.or(self.earlier.as_ref().map(|earlier| earlier.task.as_str())).unwrap_or_default()
    }
}

pub enum ClientTurn {
    User(Vec<Input>),
    Assistant(Turn),
    Result(ToolCall, Vec<Input>),
}

impl ClientTurn {
    fn bytes(&self) -> usize {
        let input = |input: &Input| match input {
            Input::Text(text) => text.len(),
            Input::Picture { bytes, picture } => bytes.len() + picture.data_url.len(),
            Input::File { content: Content::Given(bytes), .. } => bytes.len(),
            Input::File { content: Content::Stored(_), .. } => 0,
        };
        let call =
            |call: &ToolCall| call.id.len() + call.name.len() + call.arguments.as_ref().map_or(0, held_by_fields);
        match self {
            Self::User(inputs) => inputs.capacity() * size_of::<Input>() + inputs.iter().map(input).sum::<usize>(),
            Self::Result(its_call, inputs) => call(its_call) + inputs.iter().map(input).sum::<usize>(),
            Self::Assistant(turn) => turn.text.len() + turn.calls.iter().map(call).sum::<usize>(),
        }
    }
}

pub enum Input {
    Text(String),
    Picture { bytes: Vec<u8>, picture: Picture },
    File { name: String, content: Content },
}

pub enum Content {
    Given(Vec<u8>),
    Stored(PathBuf),
}

impl Input {
    /// Blocks.
    pub fn picture_at(path: &Path, settings: &Settings) -> Result<Self, String> {
        let file = path.metadata().map_err(|error| error.to_string())?;
        if !file.is_file() || file.len() > MAX_IMAGE_BYTES as u64 {
            return Err("an image is a file of at most 25 MiB".to_owned());
        }
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        let picture =
            picture::prepare(&mut std::io::Cursor::new(&bytes), settings).map_err(|error| error.to_string())?;
        Ok(Self::Picture { bytes, picture })
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

#[derive(serde::Deserialize, serde::Serialize)]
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
        reason: String,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_calls_count_towards_the_queue() {
        let arguments = serde_json::json!({"text": "x".repeat(100_000), "numbers": vec![0; 1000]});
        let call = ToolCall::new("c", "f".to_owned(), serde_json::from_value(arguments).unwrap());
        let asked = ClientTurn::Assistant(Turn { calls: vec![call.clone()], ..Turn::default() });
        for turn in [asked, ClientTurn::Result(call, Vec::new())] {
            assert!((130_000..200_000).contains(&turn.bytes()));
        }
    }
}
