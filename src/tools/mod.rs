//! What the model can do. A tool is one file that implements `Tool`, and one line in `Catalogue::built_in`.

mod ask_user;
mod bash;
mod capture;
mod catalogue;
mod client;
mod context;
mod deep_research;
mod delegate;
mod edit;
mod editor;
mod glob;
mod grep;
mod hosted;
pub mod mcp;
mod offered;
mod outputs;
mod page;
mod pages;
mod patch;
mod read;
mod read_image;
mod read_pdf;
pub mod schema;
mod sources;
mod terminal;
mod text_file;
mod toolbox;
mod web_fetch;
mod web_search;
mod workspace_keys;
mod write;

use std::sync::Arc;

pub use ask_user::{Asker, Question};
pub use capture::Capture;
pub use catalogue::{Additions, Catalogue, Preference, Selection, SelectionError};
pub use client::{ClientTool, Schema};
pub use context::ToolContext;
pub use deep_research::{DeepResearch, Findings, Queries, Summariser, Visits};
pub use editor::{Arguments as EditorArguments, Editor};
pub use hosted::is_a_tool_name;
pub use offered::{Offered, Style};
pub use outputs::{OutputFile, Outputs};
#[cfg(feature = "fuzz")]
pub use patch::Patch;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
pub use sources::Citation;
pub use toolbox::Toolbox;

use crate::{
    documents::DocumentError,
    message::{Image, ToolCall},
    workspace::PathError,
};

/// Characters in a result, unless the call asks for another number.
const DEFAULT_RESULT_CHARS: usize = 16_384;
pub const MAX_RESULT_CHARS: usize = 131_072;

pub const ASK_USER: &str = ask_user::AskUser::NAME;
pub const BASH: &str = bash::Bash::NAME;
pub const READ: &str = read::Read::NAME;
pub const DELEGATE: &str = delegate::Delegate::NAME;
pub const READ_IMAGE: &str = read_image::ReadImage::NAME;

pub trait Tool: Send + Sync + 'static {
    const NAME: &str;
    /// Sent with every request, so every word is paid for many times.
    const DESCRIPTION: &str;
    const EFFECT: Effect;
    /// Its doc comments become the schema's descriptions.
    type Arguments: DeserializeOwned + JsonSchema + Send;

    /// One that cannot work on this host is not offered.
    fn can_work(&self) -> bool {
        true
    }

    fn call(&self, arguments: Self::Arguments, context: &Arc<ToolContext>) -> impl Future<Output = Called> + Send;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// Calls that only read may run together.
    Reads,
    ReadsTheWeb,
    Writes,
    /// Needs the sandbox.
    RunsCommands,
}

pub type Called = Result<Output, ToolError>;

pub struct Output {
    pub text: String,
    pub images: Vec<Image>,
    /// The call was polling or passing time, so repeating it is not going in circles.
    pub was_waiting: bool,
    pub command_failed: bool,
    pub handover: Option<Handover>,
}

/// A call that someone else has to carry out. Their answer is its result.
pub enum Handover {
    Helper { task: String, specialist: Option<&'static str> },
    Client(ToolCall),
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new(), was_waiting: false, command_failed: false, handover: None }
    }
}

#[derive(Debug)]
pub enum ToolError {
    /// Goes back to the model as the result, and names the next step.
    Mistake(String),
    /// A mistake that the toolbox may be able to repair.
    Astray(String, Astray),
    /// Our own machinery failed, which ends the run.
    Broken(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Astray {
    /// The call's `path` is missing or out of reach.
    Path,
    /// The file is of a kind that this tool reads.
    Reader(&'static str),
}

impl ToolError {
    pub fn into_text(self) -> String {
        let (Self::Mistake(text) | Self::Astray(text, _) | Self::Broken(text)) = self;
        text
    }

    fn unreadable(path: &str, error: &DocumentError, note: &str) -> Self {
        Self::Mistake(format!("`{path}` cannot be read: {error}.{note}"))
    }
}

impl From<PathError> for ToolError {
    fn from(error: PathError) -> Self {
        match error {
            PathError::Outside(_) | PathError::Missing { .. } => Self::Astray(error.to_string(), Astray::Path),
            _ => Self::Mistake(error.to_string()),
        }
    }
}

fn mistake<T>(message: impl Into<String>) -> Result<T, ToolError> {
    Err(ToolError::Mistake(message.into()))
}

fn result_chars(asked: Option<usize>) -> usize {
    asked.filter(|chars| *chars > 0).map_or(DEFAULT_RESULT_CHARS, |chars| chars.min(MAX_RESULT_CHARS))
}
