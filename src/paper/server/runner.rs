//! `/execute`, as `rhea paper runner` serves it.

use std::{io, path::Path, sync::Arc};

use axum::{Router, routing::post};
use tokio::sync::Semaphore;

use super::{Body, Refusal, SLOTS, guarded, take_slot};
use crate::{
    api::{Access, json_response},
    config::Folders,
    paper::{
        Environment, Links, Project,
        desk::{Copy, changed},
        project::Texts,
        runner::{ChangedFile, Executed, Order, RunError},
    },
    pool,
    sandbox::{Sandbox, Sandboxes},
};

pub struct Runner {
    pub environment: Environment,
    pub sandboxes: Arc<Sandboxes>,
}

pub fn runner_router(runner: Runner, access: Access) -> Router {
    let (sandboxes, runner, slots) = (runner.sandboxes.clone(), Arc::new(runner), Arc::new(Semaphore::new(SLOTS)));
    let execute = async move |Body(order): Body<Order>| {
        let _slot = take_slot(&slots)?;
        runner.execute(order).await.map(|executed| json_response(&executed)).map_err(|error| match error {
            RunError::Refused(why) => Refusal::bad(why),
            RunError::Broken(_) => Refusal::broken(error),
        })
    };
    guarded(Router::new().route("/execute", post(execute)), access, &sandboxes, ("/health", "researchkit-runner"))
}

impl Runner {
    pub async fn execute(self: Arc<Self>, mut order: Order) -> Result<Executed, RunError> {
        order.timeout_seconds = Some(order.time_limit().as_secs().min(self.environment.own.runner_seconds));
        let (runner, workspace, files) = (self.clone(), order.workspace_path.take(), order.files.take());
        let (before, copy) = pool::run(move || runner.lay_out(workspace, files.unwrap_or_default())).await??;
        let beside = |name: &str| copy.0.with_extension(name);
        let outputs = Copy(beside("outputs"));
        let sandbox =
            Sandbox::new(self.sandboxes.clone(), Folders::new(copy.0.clone(), outputs.0.clone(), beside("tmp")));
        let executed = order.run_in(&sandbox, &copy.0, self.environment.own.runner_output).await;
        sandbox.close().await;
        pool::run(move || self.with_changes(executed?, &before, &Project::read(&copy.0, Links::Skip)?)).await?
    }

    fn lay_out(&self, workspace: Option<String>, files: Texts) -> Result<(Project, Copy), RunError> {
        let refuse = |why: io::Error| RunError::Refused(why.to_string());
        let mut project = match workspace
            .filter(|path| Path::new(path).exists())
            .map(|path| self.environment.allowed_workspace(&path))
        {
            Some(Some(root)) => Project::read(&root, Links::Skip).map_err(refuse)?,
            Some(None) => {
                return Err(RunError::Refused(
                    "workspace_path is not under RESEARCHKIT_ALLOWED_WORKSPACE_ROOTS".to_owned(),
                ));
            }
            None => Project::default(),
        };
        for (path, text) in Project::from_overleaf(files, None).map_err(RunError::Refused)?.0.texts {
            project.others.remove(&path);
            project.foreign.remove(&path);
            project.texts.insert(path, text);
        }
        Copy::new(&project, &self.sandboxes).map(|copy| (project, copy)).map_err(refuse)
    }

    fn with_changes(&self, mut executed: Executed, before: &Project, after: &Project) -> Result<Executed, RunError> {
        let mut left_out = 0;
        for path in changed(&before.texts, after) {
            let [old, new] = [before, after].map(|project| project.texts.get(path).cloned());
            let is_too_large =
                new.as_ref().is_some_and(|text| text.len() as u64 > self.environment.own.runner_file_bytes);
            if is_too_large
                || after.foreign.contains(path)
                || executed.changed_files.len() as u64 == self.environment.own.runner_files
            {
                left_out += 1;
                continue;
            }
            let (before_exists, after_exists) = (old.is_some(), new.is_some());
            let [before, after] = [old, new].map(|text| Some(text.unwrap_or_default()));
            executed.changed_files.push(ChangedFile { path: path.clone(), before, after, before_exists, after_exists });
        }
        if left_out > 0 {
            executed.stderr +=
                &format!("\n[{left_out} changed file(s) are left out: too many, too large or not UTF-8.]");
        }
        Ok(executed)
    }
}
