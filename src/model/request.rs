//! A Chat Completions request, put together from parts that are already serialised.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Fault, ModelError};
use crate::message::{Entry, Object, to_json};

/// Fields that the loop depends on, and that a caller's extra fields may therefore not set.
pub const RESERVED_FIELDS: [&str; 7] = ["model", "messages", "tools", "tool_choice", "stream", "stream_options", "n"];

#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// Dropped if the backend refuses them.
    pub sampling: Object,
    /// Sent as given, in place of any field of the same name.
    pub extra: Object,
}

impl Parameters {
    /// For calls that restate text, where variety only does harm.
    pub fn steady(&self) -> Self {
        let kept = self.sampling.iter().filter_map(|(name, value)| match name.as_str() {
            "temperature" => Some((name.clone(), 0.into())),
            "seed" => Some((name.clone(), value.clone())),
            _ => None,
        });
        Self { sampling: kept.collect(), extra: self.extra.clone() }
    }
}

pub struct Request<'a> {
    pub model: &'a str,
    pub messages: &'a [Arc<Entry>],
    pub tools: Option<&'a RawValue>,
    pub parameters: &'a Parameters,
    pub max_tokens: u64,
    pub leash: &'a Leash,
}

/// What can end a run's waiting early.
pub struct Leash {
    pub deadline: Instant,
    pub cancel: CancellationToken,
}

impl Request<'_> {
    pub(super) fn body(&self, fields: &Object) -> String {
        let (fields, tools) = (to_json(fields), self.tools.map_or("", RawValue::get));
        let messages = self.messages.iter().map(|entry| entry.json.len() + 1).sum::<usize>();
        let mut body = String::with_capacity(fields.len() + tools.len() + messages + 32);
        body.extend([fields.strip_suffix('}').unwrap_or_default(), ",\"messages\":["]);
        for (index, entry) in self.messages.iter().enumerate() {
            body.extend([if index > 0 { "," } else { "" }, &entry.json]);
        }
        body.extend(["]", if tools.is_empty() { "" } else { ",\"tools\":" }, tools, "}"]);
        body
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
