//! What a run tells the world. The loop never prints or writes; its consumers do.

use std::{io, sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::value::RawValue;

use super::Outcome;
use crate::{
    message::{Entry, Usage},
    model::{Attempt, Finish},
};

pub enum Event<'a> {
    Message {
        entry: &'a Entry,
        purpose: Purpose,
        /// How the model ended it, if the model wrote it.
        finish: Option<Finish>,
        /// How long the tool ran, if it is a result.
        took: Option<Duration>,
    },
    /// One request to the backend. If it succeeded, the next event is its reply.
    ModelCall(ModelCall<'a>),
    /// The prompt has been trimmed, and is now `prompt`.
    Compacted {
        prompt: &'a [Arc<Entry>],
        compaction: &'a Compaction<'a>,
        /// It was a helper's prompt.
        is_delegated: bool,
    },
    Finished {
        outcome: &'a Outcome,
        usage: Usage,
        cost: Option<f64>,
        warnings: &'a [String],
    },
}

pub struct ModelCall<'a> {
    pub purpose: Purpose,
    pub messages: &'a [Arc<Entry>],
    pub tools: Option<&'a Arc<RawValue>>,
    pub attempt: Attempt<'a>,
}

#[derive(Default, Serialize)]
pub struct Compaction<'a> {
    pub trigger_reason: Trigger,
    pub status: &'static str,
    pub prior_token_estimate: u64,
    pub new_token_estimate: u64,
    pub prior_message_count: usize,
    pub new_message_count: usize,
    pub shortened_message_count: usize,
    pub compacted_group_count: usize,
    pub kept_group_count: usize,
    /// Empty if pointers were enough.
    pub summary_text: &'a str,
    /// Each summary request's two messages, then its reply.
    #[serde(skip)]
    pub summary_exchanges: &'a [[Arc<Entry>; 3]],
}

impl std::fmt::Display for Compaction<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "prompt trimmed from about {} to {} tokens: {} message(s) shortened, {} turn(s) summarised",
            self.prior_token_estimate,
            self.new_token_estimate,
            self.shortened_message_count,
            self.compacted_group_count
        )
    }
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    #[default]
    Threshold,
    /// The backend refused or truncated the prompt.
    Overflow,
    PicturesRefused,
    /// The backend no longer accepted the sealed reasoning of earlier turns.
    ReasoningRefused,
}

/// Why a model call is made, or a message written.
#[derive(Clone, Copy, Debug, serde::Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Turn,
    LastTurn,
    /// One of the profile's worked examples.
    Example,
    /// A turn of the helper that `Delegate` started.
    Delegate,
    Compaction,
    /// A reply whose prompt may have been truncated, and the call that finds out.
    Check,
    InputWrapper,
    OutputWrapper,
    /// The choice among several rollouts.
    Verifier,
}

impl Purpose {
    /// Whether it belongs to the agent's own conversation.
    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Turn | Self::LastTurn)
    }
}

pub trait Sink: Send + Sync {
    /// Events are numbered from 1 without gaps. `round` counts the agent's turns.
    fn record(&mut self, number: u64, round: u64, event: &Event);

    /// A piece of the model's reasoning as it arrives. The whole comes again with its message.
    fn thinking(&mut self, _text: &str) {}

    /// A piece of the agent's own reply as it arrives. It may hold markup, or belong to an attempt that then fails.
    fn writing(&mut self, _text: &str) {}

    /// Called before the run waits for anything, so that a crash loses nothing that has happened.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
