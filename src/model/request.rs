//! A request to the model, before any protocol has spelt it out.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{ApiProtocol, Dialect, Fault, ModelError, Prompt};
use crate::message::{Entry, Object};

/// Fields that the loop depends on, and that a caller's extra fields may therefore not set.
pub const RESERVED_FIELDS: [&str; 10] =
    ["model", "messages", "system", "input", "instructions", "tools", "tool_choice", "stream", "stream_options", "n"];

#[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
pub struct Parameters {
    /// As Chat Completions names them. Dropped if the backend refuses them.
    pub sampling: Object,
    /// Sent as given, in place of any field of the same name.
    pub extra: Object,
    /// Sampling fields that no default may bring back.
    pub omitted: Vec<String>,
}

impl Parameters {
    /// Temperature 0, and nothing else.
    pub fn greedy() -> Self {
        Self { sampling: Object::from_iter([("temperature".to_owned(), 0.into())]), ..Self::default() }
    }

    /// For calls that restate text, where variety only does harm.
    pub fn steady(&self) -> Self {
        let kept = self.sampling.iter().filter_map(|(name, value)| match name.as_str() {
            "temperature" => Some((name.clone(), 0.into())),
            "seed" => Some((name.clone(), value.clone())),
            _ => None,
        });
        Self { sampling: kept.collect(), ..self.clone() }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// `None` leaves it to the address and the backend's refusals.
    pub protocol: Option<ApiProtocol>,
    pub model: &'a str,
    pub messages: &'a [Arc<Entry>],
    pub tools: Option<&'a RawValue>,
    pub may_call: bool,
    /// The one tool is a shell, and the model does better with fenced commands than with calls.
    pub prefers_shell: bool,
    /// The answer is to be JSON, which may look like a call.
    pub expects_json: bool,
    pub parameters: &'a Parameters,
    pub max_tokens: u64,
    pub leash: &'a Leash,
}

/// What can end a run's waiting early.
pub struct Leash {
    pub deadline: Instant,
    pub cancel: CancellationToken,
}

impl<'a> Request<'a> {
    pub(super) fn prompt(&self, dialect: Dialect) -> Prompt<'a> {
        let tools = self.tools.filter(|_| self.may_call || !dialect.protocol.withholds_tools);
        Prompt { dialect, messages: self.messages, tools, expects_json: self.expects_json }
    }
}

impl Leash {
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, ModelError> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(ModelError::new(Fault::Cancelled, "the run was cancelled")),
            () = sleep_until(self.deadline) => Err(ModelError::new(Fault::OutOfTime, "the run's time ran out")),
            done = work => Ok(done),
        }
    }
}
