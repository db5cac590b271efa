//! Getting the next turn from the model, and changing the prompt when the backend will not take it.

use std::sync::Arc;

use super::{Agent, Ask, Failure, Purpose, Stop, Trigger, prompt};
use crate::{
    message::{Entry, Message, Part},
    model::Finish,
    tools::{BASH, READ_IMAGE},
};

impl Agent<'_> {
    pub(super) async fn ask(&mut self, purpose: Purpose) -> Result<(Arc<Entry>, Finish), Stop> {
        self.make_room(Trigger::Threshold).await?;
        let mut max_tokens = None;
        loop {
            let tools = self.toolbox.json.as_ref();
            let prefers_shell = self.profile.fenced_commands && self.toolbox.lists_only(BASH);
            let expects_json = self.contract.format.is_some() && !self.contract.must_call;
            let ask = Ask { tools, prefers_shell, expects_json, max_tokens, ..Ask::new(purpose, &self.prompt) };
            let asked = self.session.ask(ask).await;
            let can_try_again = match &asked {
                // A refusal has shrunk the window.
                Err(Stop::Failed(Failure::TooLong(_))) if max_tokens.is_none() => {
                    let has_trimmed = self.make_room(Trigger::Overflow).await?;
                    let (window, tools) = (&self.session.window, self.toolbox.json.as_deref());
                    max_tokens = window.last_resort_cap(window.size_of(&self.prompt, tools)).filter(|_| !has_trimmed);
                    has_trimmed || max_tokens.is_some()
                }
                Err(Stop::Failed(Failure::Blind(_))) => self.take_out_pictures(),
                Err(Stop::Failed(Failure::StaleReasoning(_))) => self.unseal(),
                _ => false,
            };
            if !can_try_again {
                return asked.inspect(|(reply, _)| self.prompt.push(reply.clone()));
            }
        }
    }

    /// The client's own pictures stay, so that the run fails and no answer is given blind.
    fn take_out_pictures(&mut self) -> bool {
        let has_pictures = |message: &Message| message.images().next().is_some();
        if self.prompt[..self.given].iter().any(|entry| has_pictures(&entry.message)) {
            return false;
        }
        self.toolbox = self.toolbox.without(READ_IMAGE);
        self.session.warn("the model takes no pictures, so it did not see those that it asked for".to_owned());
        self.rewrite(Trigger::PicturesRefused, |message| {
            has_pictures(message).then(|| Message::User(vec![Part::Text(prompt::CANNOT_SEE.to_owned())]))
        })
    }

    /// Some backends bind sealed reasoning to all that came before it, which a trim changes. Others demand it
    /// whatever came before, so it is sent until it is refused.
    fn unseal(&mut self) -> bool {
        self.rewrite(Trigger::ReasoningRefused, |message| match message {
            Message::Assistant(turn) if turn.is_sealed() => Some(Message::Assistant(turn.unsealed())),
            _ => None,
        })
    }
}
