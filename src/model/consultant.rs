//! A model that is asked single questions, outside any run's conversation.

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{ApiProtocol, Backend, Leash, ModelError, Parameters, Reply, Request};
use crate::{
    config::Settings,
    message::{Entry, Message},
};

pub struct Consultant {
    pub backend: Arc<Backend>,
    pub model: String,
    pub settings: Arc<Settings>,
}

impl Consultant {
    /// With the retries of any model call. Dropping the future cancels it.
    pub async fn ask(&self, messages: Vec<Message>, parameters: &Parameters) -> Result<Reply, ModelError> {
        let messages: Vec<_> =
            messages.into_iter().map(|it| Arc::new(Entry::new(0, it, self.settings.tokens_per_image))).collect();
        let request = Request {
            protocol: ApiProtocol::set_in(&self.settings)?,
            model: &self.model,
            messages: &messages,
            tools: None,
            may_call: false,
            prefers_shell: false,
            expects_json: false,
            parameters,
            max_tokens: self.settings.max_output_tokens,
            leash: &Leash { deadline: Instant::now() + self.settings.max_runtime, cancel: CancellationToken::new() },
        };
        self.backend.complete(&request, &mut |_| {}).await
    }
}
