//! Finding out whether a backend silently reads only part of a prompt.

use super::{Ask, Session};
use crate::{
    agent::{Purpose, Stop},
    message::{Message, Part, Usage},
    model::{Fault, ModelError},
};

const PADDING_WORDS: usize = 100;
/// The least that every backend accepts.
const CHECK_OUTPUT_TOKENS: u64 = 16;

impl Session {
    /// A low count can also come from a cache or another tokenizer. So the prompt is sent again with its oldest
    /// turn padded: a backend that drops old turns, or stops at its window, does not count the padding.
    pub(super) async fn check_for_truncation(&mut self, ask: &Ask<'_>, doubted: Usage, size: u64) -> Result<(), Stop> {
        let mut messages = ask.messages.to_vec();
        let Some(oldest) = messages.iter_mut().find(|entry| matches!(entry.message, Message::User(_))) else {
            return Ok(());
        };
        let mut parts = oldest.message.parts().to_vec();
        let padding = format!("\n{}", "(padding) ".repeat(PADDING_WORDS));
        match parts.last_mut() {
            Some(Part::Text(text)) => *text += &padding,
            _ => parts.push(Part::Text(padding)),
        }
        *oldest = self.add(Message::User(parts), Purpose::Check);
        let counted = match self
            .send(&Ask { purpose: Purpose::Check, messages: &messages, ..*ask }, CHECK_OUTPUT_TOKENS)
            .await?
        {
            Ok(reply) => {
                self.record(Message::Assistant(reply.turn), Purpose::Check, Some(reply.finish), None);
                self.usage += reply.usage.unwrap_or_default();
                reply.usage
            }
            // A backend that refuses long or altered prompts does not truncate them.
            Err(error) if matches!(error.fault, Fault::Overflow { .. } | Fault::StaleReasoning) => None,
            Err(error) if error.fault == Fault::Cancelled => return Err(error.into()),
            Err(error) => {
                self.warn(format!("the backend may have read only part of the prompt, and a check failed: {error}"));
                return Ok(());
            }
        };
        let read = doubted.prompt_tokens;
        if counted.is_none_or(|usage| usage.prompt_tokens >= read + PADDING_WORDS as u64) {
            self.window.verified(size);
            return Ok(());
        }
        self.window.truncated(read, size);
        let why = format!(
            "the backend read only {read} tokens of the prompt; give it a larger window (for Ollama, \
             OLLAMA_CONTEXT_LENGTH)"
        );
        self.warn(why.clone());
        Err(ModelError::new(Fault::Overflow { window: None }, why).into())
    }
}
