//! A sub-task: the same loop with a fresh prompt, on the same session, so under one budget and in one trace.

use futures_util::{FutureExt, future::BoxFuture};

use super::{Agent, Contract, Conversation, Failure, Outcome, Stop};
use crate::{
    message::Message,
    tools::{Called, DELEGATE, ToolError},
};

impl Agent<'_> {
    /// Boxed, since the loop calls itself here.
    pub(super) fn delegate<'a>(
        &'a mut self,
        task: String,
        specialist: Option<&'a str>,
        stop: &'a mut Option<Stop>,
    ) -> BoxFuture<'a, Called> {
        async move {
            let named = self.profile.specialists.iter().find(|profile| Some(&*profile.name) == specialist);
            let profile = named.or(self.profile.delegate.as_deref()).unwrap_or(self.profile);
            let parent = self.session.descend(profile);
            let contract = Contract::default();
            let mut helper = Agent::new(self.session, profile, &contract, self.tools);
            helper.toolbox = helper.toolbox.without(DELEGATE);
            let outcome = helper.run(&[], Conversation { messages: vec![Message::user(task)], task: 0 }).await;
            self.session.ascend(parent);
            match outcome {
                Outcome::Answered(text) | Outcome::Waiting { text, .. } => Ok(text.into()),
                Outcome::CutShort { text, limit } => {
                    Ok(format!("{text}\n[The helper reached {}.]", limit.describe()).into())
                }
                Outcome::Failed(Failure::Internal(why)) => Err(ToolError::Broken(why)),
                Outcome::Failed(failure) => Err(ToolError::Mistake(format!("The helper failed: {failure}."))),
                Outcome::Cancelled => {
                    *stop = Some(Stop::Cancelled);
                    Err(ToolError::Mistake("Interrupted: the run was stopped during this call.".to_owned()))
                }
            }
        }
        .boxed()
    }
}
