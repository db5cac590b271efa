//! Arguments, terminal output and exit codes.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod assemble;
mod doctor;
mod flags;
mod profile;
mod serve;
mod show;
mod trace;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{documents, sandbox};

/// Also what clap uses for bad arguments.
const USAGE_ERROR: u8 = 2;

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
    /// Try the backend, the sandbox and each service, given the flags of `serve`
    Doctor(Box<flags::ServeFlags>),
    /// List, show and check profiles
    #[command(subcommand)]
    Profile(profile::Command),
    /// Read the records of runs
    #[command(subcommand)]
    Trace(trace::Command),
}

/// The whole `rhea` program. Call it before starting any thread.
pub fn main() -> ExitCode {
    let first_argument = std::env::args_os().nth(1).unwrap_or_default().into_string().unwrap_or_default();
    let ended = match first_argument.as_str() {
        sandbox::SUPERVISOR_ARGUMENT => sandbox::supervisor_main().map_err(Into::into),
        documents::WORKER_ARGUMENT => sandbox::confine_parser(documents::WORKER_MEMORY_BYTES)
            .and_then(|()| documents::worker_main())
            .map(|()| ExitCode::SUCCESS)
            .map_err(Into::into),
        _ => match Cli::parse().command {
            Command::Serve(flags) => serve::run(*flags),
            Command::Doctor(flags) => doctor::run(&flags),
            Command::Profile(command) => command.run().map(|()| ExitCode::SUCCESS),
            Command::Trace(command) => command.run().map(|()| ExitCode::SUCCESS),
        },
    };
    ended.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("rhea: {error:#}");
        ExitCode::from(USAGE_ERROR)
    })
}
