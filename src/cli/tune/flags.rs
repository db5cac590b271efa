//! The flags of `rhea tune`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Subcommand, value_parser};

use crate::{
    cli::{eval::flags::Trial, flags::own_settings_help},
    config::TuneSettings,
    tune::{Budget, DEFAULT_REPEATS},
};

#[derive(Subcommand)]
pub enum Command {
    /// Try known changes to a Rhea profile, with no proposer
    Sweep(Box<TuneFlags>),
    /// Have a model read the failures and rewrite the configuration
    #[command(after_long_help = own_settings_help::<TuneSettings>())]
    Ralph(Box<RalphFlags>),
    /// As in hep: `rhea tune langchain ralph`
    #[command(subcommand, hide = true)]
    Langchain(Hep),
}

#[derive(Subcommand)]
pub enum Hep {
    Ralph(Box<RalphFlags>),
}

#[derive(Args)]
#[command(mut_arg("profile", |file| file.required(true).value_name("FILE").help("The configuration to tune")))]
pub struct TuneFlags {
    /// The tasks for a Rhea profile, as `rhea eval` reads them
    pub dataset: Option<PathBuf>,
    /// A dataset for the sealed test, in place of a third of the tasks
    #[arg(long, value_name = "DATASET", requires = "dataset")]
    pub test: Option<PathBuf>,
    /// The job's folder [default: tune_results/FILE]
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// Only the tasks of this category (repeatable)
    #[arg(long, value_name = "NAME")]
    pub category: Vec<String>,
    /// How often each task is run in a comparison
    #[arg(long, value_name = "N", default_value_t = DEFAULT_REPEATS, value_parser = value_parser!(u32).range(1..=100))]
    pub repeats: u32,
    /// Runs of one task, the test's included
    #[arg(long, value_name = "N", default_value_t = Budget::default().evaluations)]
    pub max_evaluations: u64,
    /// Tokens of the model, the judge and the proposer
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// Such as 45m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub max_time: Option<Duration>,
    #[command(flatten)]
    pub trial: Trial,
}

#[derive(Args)]
pub struct RalphFlags {
    #[command(flatten)]
    pub tune: TuneFlags,
    /// The proposer: anthropic:NAME, openai:NAME, or a model of API_BASE [default: RALPH_MODEL]
    #[arg(long, value_name = "NAME", help_heading = "The proposer")]
    pub ralph_model: Option<String>,
    /// Its base URL [default: RALPH_BASE_URL]
    #[arg(long, value_name = "URL", help_heading = "The proposer")]
    pub ralph_base_url: Option<String>,
    /// Its turns in one attempt [default: RALPH_MAX_TURNS]
    #[arg(long, value_name = "N", help_heading = "The proposer")]
    pub ralph_max_turns: Option<String>,
    /// Attempts in all
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "The proposer")]
    pub max_iters: u32,
    /// Attempts at one cause of failure
    #[arg(long, value_name = "N", default_value_t = 3, help_heading = "The proposer")]
    pub max_iters_per_failure: u32,
    /// How often a failure must come again, and a proposal is screened
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=100), help_heading = "The proposer")]
    pub verify_runs: u32,
    #[command(flatten, next_help_heading = "Another harness")]
    pub suite: SuiteFlags,
}

#[derive(Args)]
pub struct SuiteFlags {
    /// A pytest suite for deepagents, or where --command starts [default: HEP_EVALS_DIR]
    #[arg(long, value_name = "PATH", conflicts_with = "dataset")]
    pub evals_dir: Option<PathBuf>,
    /// Runs the suite in the sandbox, and prints its report
    #[arg(long, value_name = "COMMAND", conflicts_with = "dataset")]
    pub command: Option<String>,
    /// Exits 0 if a configuration is valid
    #[arg(long, value_name = "COMMAND", requires = "command")]
    pub validate_command: Option<String>,
    /// A file that tells the proposer what the configuration can do
    #[arg(long, value_name = "PATH", requires = "command")]
    pub levers: Option<PathBuf>,
    /// Let the proposer read this source (repeatable)
    #[arg(long, value_name = "PATH", conflicts_with = "dataset")]
    pub source: Vec<PathBuf>,
    /// For one run of the suite
    #[arg(long, value_name = "TIME", default_value = "2h", value_parser = humantime::parse_duration)]
    pub suite_timeout: Duration,
}
