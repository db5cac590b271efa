use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, Tool, ToolContext, mistake};
use crate::workspace::{Intent, PathError};

pub struct Write;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    content: String,
    #[serde(default)]
    overwrite: bool,
}

impl Tool for Write {
    const NAME: &str = "Write";
    const DESCRIPTION: &str = "Create a text file.";
    const EFFECT: Effect = Effect::Writes;
    type Arguments = Arguments;

    async fn call(&self, Arguments { path, content, overwrite }: Arguments, context: &Arc<ToolContext>) -> Called {
        if path.ends_with('/') {
            return mistake("`path` must name a file. The folders above it are made as needed.");
        }
        context
            .blocking(move |context, _| {
                let place = context.workspace.locate(&path, Intent::Write)?;
                match place.create(content.as_bytes()) {
                    Err(PathError::Exists(_)) if overwrite || place.is_folder()? => {
                        place.replace(content.as_bytes())?
                    }
                    Err(exists @ PathError::Exists(_)) => {
                        return mistake(format!("{exists} Set overwrite to true to replace it."));
                    }
                    created => created?,
                }
                Ok(format!("Wrote {} bytes to {}.", content.len(), place.shown()).into())
            })
            .await
    }
}
