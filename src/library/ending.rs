//! What comes of a run.

use serde::Serialize;

use crate::{
    agent::Outcome,
    message::Usage,
    runs::{Report, SetupError},
};

/// The agent's last reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// As the model wrote it.
    pub text: String,
    /// The limit that cut the work short, such as `round_limit`. The text is then the model's best answer so far.
    pub limit: Option<&'static str>,
    /// For the whole run.
    pub tokens: Tokens,
    /// At the profile's prices, if it has any.
    pub cost: Option<f64>,
    /// Such as a link in the answer that the run never saw.
    pub warnings: Vec<String>,
}

/// As the backend counted them.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Sent to the model.
    pub input: u64,
    /// The part of `input` that came from the backend's cache.
    pub cached: u64,
    /// Written by the model.
    pub output: u64,
}

/// Why there is no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A choice, a setting or the task is wrong, and the model was not asked.
    #[error("{0}")]
    Invalid(String),
    /// By [`Run::cancel`](crate::Run::cancel).
    #[error("the run was cancelled")]
    Cancelled,
    /// The backend failed, or Rhea's own machinery did.
    #[error("{reason}")]
    Failed {
        /// The ending's name in the trace, such as `backend_error`.
        termination: &'static str,
        /// For a person.
        reason: String,
    },
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self { input: usage.prompt_tokens, cached: usage.cached_tokens, output: usage.completion_tokens }
    }
}

pub(super) fn answer_of(Report { outcome, usage, cost, warnings, .. }: Report) -> Result<Answer, Error> {
    let termination = outcome.termination();
    let (text, limit) = match outcome {
        Outcome::Answered(text) | Outcome::Waiting { text, .. } => (text, None),
        Outcome::CutShort { text, .. } => (text, Some(termination)),
        Outcome::Cancelled => return Err(Error::Cancelled),
        Outcome::Failed(failure) => return Err(Error::Failed { termination, reason: failure.to_string() }),
    };
    Ok(Answer { text, limit, tokens: usage.into(), cost, warnings })
}
