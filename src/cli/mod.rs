//! Arguments, terminal output and exit codes.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod doctor;
mod eval;
mod flags;
mod fleet;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod host;
mod keyboard;
mod listening;
mod log;
mod paper;
mod profile;
mod progress;
mod run;
mod serve;
mod show;
mod signals;
mod text;
mod trace;
mod tune;
mod worker;

use std::{io::Write, process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::config::{ENV_FILE, EvalSettings, Settings, Table, literesearcher::LiteResearcherSettings};

/// Also what clap uses for bad arguments.
const USAGE_ERROR: u8 = 2;
const FAILURE: u8 = 1;
const INTERRUPTED: u8 = 130;
const DESCRIPTORS_AT_START: i32 = 4096;

/// A tool-using research agent behind an OpenAI-compatible endpoint
#[derive(Parser)]
#[command(name = "rhea", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the agent over the Chat Completions and Responses APIs
    Serve(Box<flags::ServeFlags>),
    /// Take runs from the queue at NATS_URL, given the flags of `serve`
    #[command(mut_args(|flag| if ["host", "port", "no_auth", "allowed_host"].contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }))]
    Worker(Box<flags::ServeFlags>),
    /// Do a task in the terminal, and chat on
    Run(Box<run::RunFlags>),
    /// Serve, and open the app in a browser
    Ui(Box<flags::UiFlags>),
    /// Score an agent on a dataset
    #[command(after_long_help = flags::own_settings_help::<EvalSettings>() + &flags::settings_help("\n\nLiteResearcher's names", LiteResearcherSettings::ROWS))]
    Eval(Box<eval::EvalFlags>),
    /// Fit a profile or another harness to a model, and prove the gain
    #[command(subcommand)]
    Tune(tune::Command),
    /// Check and write LaTeX papers, here or in Overleaf
    #[command(subcommand)]
    Paper(paper::Command),
    /// Try the backend, the sandbox and each service, given the flags of `serve`
    Doctor(Box<flags::ServeFlags>),
    /// List, show and check profiles
    #[command(subcommand)]
    Profile(profile::Command),
    /// Read the records of runs
    #[command(subcommand)]
    Trace(trace::Command),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// The whole `rhea` program. Call it before starting any thread.
pub fn main() -> ExitCode {
    crate::init();
    let ended = match std::env::args_os().nth(1).unwrap_or_default().to_str() {
        Some(host::ARGUMENT) => host::run(),
        Some("run") => Cli::parse_from(std::env::args_os().map(run::shield_prompt)).command.run(),
        _ => Cli::parse().command.run(),
    };
    ended.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        complain(&error);
        ExitCode::from(USAGE_ERROR)
    })
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::Serve(flags) => return serve::run(*flags, serve::Browser::Leave),
            Self::Ui(flags) => {
                return serve::run(
                    flags.serve,
                    if flags.no_browser { serve::Browser::Name } else { serve::Browser::Open },
                );
            }
            Self::Worker(flags) => return worker::run(*flags),
            Self::Run(flags) => return run::run(*flags),
            Self::Eval(flags) => return eval::run(*flags),
            Self::Tune(command) => return tune::run(command),
            Self::Paper(command) => return command.run(),
            Self::Doctor(flags) => return doctor::run(&flags),
            Self::Profile(command) => command.run()?,
            Self::Trace(command) => command.run()?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "rhea", &mut script);
                std::io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn complain(error: &anyhow::Error) {
    let _ = writeln!(std::io::stderr(), "rhea: {}", text::harmless(&format!("{error:#}")));
}

/// Each run holds a few, and the usual soft limit is 1,024.
fn allow_many_descriptors() {
    let descriptors = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });
    // Once there are threads, each doubling of the kernel's table stops them all for milliseconds.
    let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), DESCRIPTORS_AT_START - 1);
}

fn settings() -> Result<Arc<Settings>> {
    Ok(Arc::new(Settings::load(ENV_FILE.as_ref())?))
}

/// For one run at a time. It does not wait at the end for a thread that is still reading its input.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(work);
    runtime.shutdown_background();
    ended
}
