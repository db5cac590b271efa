//! `rhea trace`.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args, Subcommand, ValueEnum};

use super::{show, text::harmless_json};
use crate::{
    config::DEFAULT_RUNS_DIRECTORY,
    runs::{self, Index, Retention, StoredTrace},
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a run for a person
    Show {
        /// A run id, `last`, a run directory or a trace file
        run: PathBuf,
        /// Show the system prompt, and cut nothing short
        #[arg(long)]
        full: bool,
        #[command(flatten)]
        store: Store,
    },
    /// Print every model request of some runs, exactly as sent, as JSON lines
    Export {
        /// Run ids, `last`, run directories or trace files
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<PathBuf>,
        /// What a line holds
        #[arg(long, default_value = "llm-call")]
        format: Format,
        #[command(flatten)]
        store: Store,
    },
    /// Delete old runs, with their default workspaces
    #[command(group = ArgGroup::new("which").required(true).multiple(true))]
    Prune {
        /// Only runs that ended this long ago, such as 30d or 12h
        #[arg(long, value_name = "AGE", group = "which", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Keep this many of the newest
        #[arg(long, value_name = "N", group = "which")]
        keep: Option<usize>,
        /// List the runs, and delete nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        store: Store,
    },
}

#[derive(Args)]
pub struct Store {
    /// Where run ids are looked up
    #[arg(long, value_name = "PATH", default_value = DEFAULT_RUNS_DIRECTORY)]
    api_runs_dir: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// Trace rows whose payloads hold the whole request and the response
    #[value(alias = "llm_call")]
    LlmCall,
    /// {"messages", "tools"} for training; the last message is the reply
    Chat,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        match self {
            Self::Show { run, full, store } => show::print(&store.open(&run)?, full, &mut out)?,
            Self::Prune { older_than, keep, dry_run, store } => {
                let retention = Retention { age: older_than.unwrap_or_default(), newest: keep.unwrap_or_default() };
                let expired = runs::expired(&store.api_runs_dir, &retention)
                    .with_context(|| store.api_runs_dir.display().to_string())?;
                for run in &expired {
                    if !dry_run {
                        runs::remove(run).with_context(|| format!("cannot delete {}", run.display()))?;
                    }
                    writeln!(out, "{}", run.display())?;
                }
                if !dry_run {
                    let gone: HashSet<_> = expired.iter().filter_map(|run| run.file_name()?.to_str()).collect();
                    Index::at(&store.api_runs_dir).forget(|id| gone.contains(id)).context("cannot update the index")?;
                }
                out.flush()?;
                eprintln!("{} {} run(s)", if dry_run { "would delete" } else { "deleted" }, expired.len());
            }
            Self::Export { runs, format, store } => {
                let has_no_trace = |run: &PathBuf| run.is_dir() && !StoredTrace::is_in(run);
                let has_any = !runs.iter().all(has_no_trace);
                for run in &runs {
                    // A shell's `run_*` also gives the files that a deleted run has left to its continuation.
                    if has_any && has_no_trace(run) {
                        eprintln!("rhea: {} has no trace, and is left out", run.display());
                        continue;
                    }
                    store.open(run)?.for_each_call(|call| -> Result<()> {
                        let line = match format {
                            Format::LlmCall => Some(call.as_llm_call()),
                            Format::Chat => call.as_chat(),
                        };
                        Ok(line.map_or(Ok(()), |line| writeln!(out, "{}", harmless_json(&line)))?)
                    })?;
                }
            }
        }
        Ok(out.flush()?)
    }
}

impl Store {
    fn open(&self, run: &Path) -> Result<StoredTrace> {
        let id = run.to_string_lossy().replacen("chatcmpl_", "run_", 1).replacen("resp_", "run_", 1);
        let path = match self.api_runs_dir.join(&id) {
            _ if run.exists() => Some(run.to_owned()),
            _ if id == "last" => self.newest().or(Some(self.api_runs_dir.clone()).filter(|it| StoredTrace::is_in(it))),
            stored => Some(stored).filter(|path| path.exists()),
        };
        let Some(path) = path else {
            bail!(
                "there is no run {} here or in {}; give its path, or --api-runs-dir. `rhea run` keeps a trace only with \
                 --trace-dir",
                run.display(),
                self.api_runs_dir.display()
            );
        };
        Ok(StoredTrace::open(&path)?)
    }

    fn newest(&self) -> Option<PathBuf> {
        let runs = self
            .api_runs_dir
            .read_dir()
            .ok()?
            .flatten()
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"run_"));
        runs.max_by_key(|entry| entry.metadata().and_then(|it| it.created().or(it.modified())).ok())
            .map(|entry| entry.path())
    }
}
