//! One command on a copy of a project, here or at a runner.

use std::{io, path::Path, time::Duration};

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::project::{Texts, checked_path};
use crate::{
    config::Secret,
    http,
    sandbox::{Command, Exit, Sandbox},
    text::excerpt,
};

const TIMED_OUT: i32 = 124;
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
    pub before: Option<String>,
    pub after: Option<String>,
    pub before_exists: bool,
    pub after_exists: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0}")]
    Refused(String),
    #[error("the command could not be run: {0}")]
    Broken(#[from] io::Error),
}

impl Order {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(60).clamp(1, 3600))
    }

    /// In a sandbox whose workspace is `root`. Of each stream, the last `kept_bytes` come back.
    pub async fn run_in(&self, sandbox: &Sandbox, root: &Path, kept_bytes: u64) -> Result<Executed, RunError> {
        if self.command.trim().is_empty() || self.command.len() > Command::MAX_BYTES || self.command.contains('\0') {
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
