//! What `rhea eval` costs a rollout, at two sizes.

use std::{
    fs,
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{backend::Backend, server, workloads::workload};

pub async fn run() -> Result<()> {
    println!("\n| Rollouts | Seconds | Peak MiB |\n|---|---|---|");
    for count in [10_000, 100_000] {
        let (backend, home) = (Backend::start(Arc::new(workload("eval", (0, 0), 1)), 0.0).await?, TempDir::new()?);
        let rows = (0..count)
            .map(|_| backend.new_tag())
            .map(|tag| format!("{}\n", json!({"question": format!("Repeat {tag}."), "answer": tag})));
        fs::write(home.path().join("tags.jsonl"), rows.collect::<String>())?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_rhea"));
        command
            .args(["eval", "tags.jsonl", "--json"])
            .current_dir(&home)
            .env_clear()
            .envs(server::environment(&backend));
        let (began, mut peak) = (Instant::now(), 0.0_f64);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        while child.try_wait()?.is_none() {
            peak = peak.max(server::memory_mib_of(child.id().unwrap_or_default(), "VmHWM:"));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let (seconds, figures) = (began.elapsed().as_secs_f64(), child.wait_with_output().await?.stdout);
        ensure!(
            serde_json::from_slice::<Value>(&figures)?["classes"]["correct"] == count,
            "not every rollout was right"
        );
        println!("| {count} | {seconds:.1} | {peak:.0} |");
    }
    Ok(())
}
