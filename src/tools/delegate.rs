use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, Handover, Output, Tool, ToolContext, mistake};

pub struct Delegate;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// All that the helper needs to know, and what to report
    task: String,
}

impl Tool for Delegate {
    const NAME: &str = "Delegate";
    const DESCRIPTION: &str = "Hand a sub-task to a helper, which shares your files but not this conversation.";
    const EFFECT: Effect = Effect::Writes;
    type Arguments = Arguments;

    async fn call(&self, Arguments { task }: Arguments, _: &Arc<ToolContext>) -> Called {
        if task.trim().is_empty() {
            return mistake("`task` is empty. Say what the helper is to do.");
        }
        Ok(Output { handover: Some(Handover::Helper { task, specialist: None }), ..String::new().into() })
    }
}
