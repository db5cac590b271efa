//! One command on a copy of a project: `/execute`, from both ends.

use std::{io, path::Path, sync::Arc, time::Duration};

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::{
    Environment, Links, Project,
    config::number,
    desk::{Copy, changed},
    project::{MAX_TEXT_BYTES, Texts, checked_path},
};
use crate::{
    config::{Folders, Secret},
    http,
    message::excerpt,
    sandbox::{Command, Exit, Sandbox, Sandboxes},
};

const TIMED_OUT: i32 = 124;
const MAX_COMMAND_BYTES: usize = 130_000;
const MAX_REPLY_BYTES: usize = 256 << 20;
/// For copying, beside the command's own time.
const RUNNER_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Deserialize, Serialize)]
pub struct Order {
    #[serde(default)]
    pub project_id: String,
    pub workspace_path: Option<String>,
    pub command: String,
    pub timeout_seconds: Option<u64>,
    pub working_subdir: Option<String>,
    pub files: Option<Texts>,
}

#[derive(Deserialize, Serialize)]
pub struct Executed {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub changed_files: Vec<ChangedFile>,
}

#[derive(Deserialize, Serialize)]
pub struct ChangedFile {
    pub path: String,
    before: Option<String>,
    pub after: Option<String>,
    before_exists: bool,
    pub after_exists: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0}")]
    Refused(String),
    #[error("the command could not be run: {0}")]
    Broken(#[from] io::Error),
}

pub struct Runner {
    environment: Environment,
    pub sandboxes: Arc<Sandboxes>,
    max_seconds: u64,
    max_output: u64,
    max_file_bytes: u64,
    max_changed: u64,
}

impl Order {
    fn time_limit(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(60).clamp(1, 3600))
    }

    /// In a sandbox whose workspace is `root`. Of each stream, the last `kept_bytes` come back.
    pub async fn run_in(&self, sandbox: &Sandbox, root: &Path, kept_bytes: u64) -> Result<Executed, RunError> {
        if self.command.trim().is_empty() || self.command.len() > MAX_COMMAND_BYTES || self.command.contains('\0') {
            return Err(RunError::Refused("a command is text of 1 to 130,000 bytes".to_owned()));
        }
        let within = self.working_subdir.as_deref().map(str::trim).filter(|path| !["", ".", "./", "/"].contains(path));
        let folder = root.join(within.map(checked_path).transpose().map_err(RunError::Refused)?.unwrap_or_default());
        if !folder.canonicalize().is_ok_and(|real| real.is_dir() && real.starts_with(root)) {
            return Err(RunError::Refused("working_subdir is not a folder of the project".to_owned()));
        }
        let words = ["bash", "-c", &self.command].map(str::to_owned).into();
        let ran = sandbox.run(&Command { words, folder, terminal: false }, self.time_limit(), kept_bytes).await?;
        let exit_code = match ran.exit {
            None => TIMED_OUT,
            Some(Exit::Code(code)) => code,
            Some(Exit::Signal(signal)) => 128 + signal,
            Some(Exit::Lost) => 137,
            Some(Exit::NotStarted(why)) => return Err(io::Error::other(why).into()),
        };
        let [stdout, stderr] = [ran.stdout, ran.stderr].map(|text| {
            let cut = if text.len() as u64 >= kept_bytes { "[The start is left out.]\n" } else { "" };
            cut.to_owned() + &text.replace(&format!("{}/", root.display()), "").replace(&*root.to_string_lossy(), ".")
        });
        Ok(Executed { exit_code, stdout, stderr, changed_files: Vec::new() })
    }

    pub async fn send(&self, runner: &Url, token: Option<&Secret>) -> Result<Executed, String> {
        let client =
            http::client_for(runner).timeout(self.time_limit() + RUNNER_PATIENCE).build().map_err(http::root_cause)?;
        let request = client.post(format!("{}/execute", runner.as_str().trim_end_matches('/'))).json(self);
        let request = token.into_iter().fold(request, |request, token| request.bearer_auth(token.expose()));
        let mut response = request.send().await.map_err(http::root_cause)?;
        let body =
            http::read_body(&mut response, MAX_REPLY_BYTES).await.map_err(|_| "its reply was cut off, or too large")?;
        serde_json::from_slice(&body).map_err(|_| {
            let detail = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
            format!(
                "HTTP {} {}",
                response.status().as_u16(),
                excerpt(detail["detail"].as_str().unwrap_or_default(), 300)
            )
        })
    }
}

impl Runner {
    pub fn new(environment: Environment, sandboxes: Arc<Sandboxes>) -> Result<Self, String> {
        let limit = |name: &str, usual| {
            number(&environment.settings, &format!("RESEARCHKIT_RUNNER_{name}")).map(|it| it.unwrap_or(usual))
        };
        Ok(Self {
            max_seconds: limit("MAX_TIMEOUT_SECONDS", 300)?,
            max_output: limit("MAX_OUTPUT_CHARS", 20_000)?,
            max_file_bytes: limit("MAX_TEXT_FILE_BYTES", MAX_TEXT_BYTES)?,
            max_changed: limit("MAX_CHANGED_FILES", 200)?,
            environment,
            sandboxes,
        })
    }

    pub async fn execute(self: Arc<Self>, mut order: Order) -> Result<Executed, RunError> {
        order.timeout_seconds = Some(order.time_limit().as_secs().min(self.max_seconds));
        let (runner, workspace, files) = (self.clone(), order.workspace_path.take(), order.files.take());
        let (before, copy) = blocking(move || runner.lay_out(workspace, files.unwrap_or_default())).await?;
        let beside = |name: &str| copy.0.with_extension(name);
        let outputs = Copy(beside("outputs"));
        let sandbox =
            Sandbox::new(self.sandboxes.clone(), Folders::new(copy.0.clone(), outputs.0.clone(), beside("tmp")));
        let executed = order.run_in(&sandbox, &copy.0, self.max_output).await;
        sandbox.close().await;
        blocking(move || self.with_changes(executed?, &before, &Project::read(&copy.0, Links::Skip)?)).await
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
            let is_too_large = new.as_ref().is_some_and(|text| text.len() as u64 > self.max_file_bytes);
            if is_too_large || after.foreign.contains(path) || executed.changed_files.len() as u64 == self.max_changed {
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

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, RunError> + Send + 'static,
) -> Result<T, RunError> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
