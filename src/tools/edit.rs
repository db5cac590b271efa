use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, Tool, ToolContext, ToolError, patch::Patch, text_file};
use crate::workspace::Intent;

pub struct Edit;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// Unified diff hunks, such as `@@ -4,2 +4,2 @@\n kept\n-old\n+new`
    patch: String,
}

impl Tool for Edit {
    const NAME: &str = "Edit";
    const DESCRIPTION: &str = "Change part of a text file.";
    const EFFECT: Effect = Effect::Writes;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        context
            .blocking(move |context, _| {
                let patch = Patch::parse(&arguments.patch).map_err(ToolError::Mistake)?;
                let place = context.workspace.locate(&arguments.path, Intent::Write)?;
                let added: Vec<&str> = patch.added().collect();
                text_file::rewrite(&place, &added.concat(), |text| patch.apply(text))?;
                Ok(format!("Edited {}: {} line(s) removed, {} added.", place.shown(), patch.removed(), added.len())
                    .into())
            })
            .await
    }
}
