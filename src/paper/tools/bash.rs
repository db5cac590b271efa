use std::sync::Arc;

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Kit, put, within_the_project};
use crate::{
    paper::runner::{Executed, Order, RunError},
    tools::{Called, Capture, Effect, Output, Tool, ToolContext, ToolError},
};

const KEPT_BYTES: u64 = 1 << 20;

pub struct Bash(pub Arc<Kit>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    command: String,
    timeout_seconds: Option<u64>,
    working_subdir: Option<String>,
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const DESCRIPTION: &str = "Run a command in the project. Text files that it changes are offered to the author.";
    // A runner needs no sandbox here.
    const EFFECT: Effect = Effect::Writes;
    type Arguments = Arguments;

    async fn call(
        &self,
        Arguments { command, timeout_seconds, working_subdir }: Arguments,
        context: &Arc<ToolContext>,
    ) -> Called {
        let Kit { desk, config, project_id, .. } = &*self.0;
        let order = Order {
            project_id: project_id.clone(),
            workspace_path: Some(config.workspace.as_ref().map(|path| path.display().to_string()).unwrap_or_default()),
            command,
            timeout_seconds: timeout_seconds.or(Some(config.bash_seconds)),
            working_subdir: working_subdir.as_deref().map(within_the_project).transpose()?,
            files: None,
        };
        let Executed { exit_code, stdout, stderr, .. } = match &config.runner {
            Some(runner) => self.at(runner, order, context).await?,
            None => order.run_in(&context.sandbox, &desk.copy.0, KEPT_BYTES).await.map_err(|error| match error {
                RunError::Refused(why) => ToolError::Mistake(why),
                RunError::Broken(why) => ToolError::Broken(why.to_string()),
            })?,
        };
        let streams = [("stdout", stdout), ("stderr", stderr)].into_iter().filter(|(_, text)| !text.is_empty());
        let text: String = streams.map(|(name, text)| format!("\n{name}:\n{}", text.trim_end())).collect();
        let text =
            format!("exit_code: {exit_code}{}", Capture::whole("bash", &text, config.output_chars, &context.outputs));
        match desk.settle(context).await {
            Ok(remark) => Ok(Output { command_failed: exit_code != 0, ..(text + &remark).into() }),
            Err(ToolError::Mistake(why)) => Err(ToolError::Mistake(format!("{text}\n{why}"))),
            Err(broken) => Err(broken),
        }
    }
}

impl Bash {
    /// Makes the runner's changes in our copy too.
    async fn at(&self, runner: &Url, order: Order, context: &Arc<ToolContext>) -> Result<Executed, ToolError> {
        let mut project = self.0.desk.project(context).await?;
        project.texts.retain(|path, _| !project.foreign.contains(path));
        let sent =
            Order { files: Some(project.texts), ..order }.send(runner, self.0.config.runner_token.as_ref()).await;
        let mut executed = sent.map_err(|why| ToolError::Mistake(format!("The runner failed: {why}.")))?;
        for file in executed.changed_files.drain(..) {
            let Ok(path) = within_the_project(&file.path) else { continue };
            if file.after_exists || self.0.desk.copy.0.join(&path).exists() {
                put(context, format!("./{path}"), file.after_exists.then(|| file.after.unwrap_or_default())).await?;
            }
        }
        Ok(executed)
    }
}
