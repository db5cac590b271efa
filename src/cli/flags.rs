//! The flags of `rhea serve`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, builder::RangedU64ValueParser};

use crate::config::SETTINGS;

pub const DEFAULT_RUNS_DIRECTORY: &str = "./api_runs";

#[derive(Args)]
#[command(args_override_self = true, after_long_help = settings_help())]
pub struct ServeFlags {
    /// Folder that gets one directory for each run
    #[arg(long, value_name = "PATH", default_value = DEFAULT_RUNS_DIRECTORY)]
    pub api_runs_dir: PathBuf,
    /// Address to listen on; any but loopback needs SERVER_API_KEYS or --no-auth
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// Port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8686)]
    pub port: u16,
    /// Runs at work at once; the others wait in order
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = RangedU64ValueParser::<usize>::new().range(1..=1_000_000))]
    pub max_concurrent_runs: usize,
    /// Runs that may wait; more get 429
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_queued_runs: u32,
    /// After SIGTERM, how long runs at work may go on before they are cancelled
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub drain_seconds: u32,
    /// Use this built-in profile or TOML file; a file with `models` is used only for those (repeatable)
    #[arg(long, value_name = "NAME|PATH")]
    pub profile: Vec<String>,
    /// Add this file's text to the system prompt (repeatable)
    #[arg(long, value_name = "PATH")]
    pub role_prompt_file: Vec<PathBuf>,
    /// Have the model restate each request before the agent starts
    #[arg(long, overrides_with = "no_input_wrapper")]
    pub input_wrapper: bool,
    /// Turn --input-wrapper off, as it is by default
    #[arg(long)]
    no_input_wrapper: bool,
    /// Have the model put each answer in the form that was asked for
    #[arg(long, overrides_with = "no_output_wrapper")]
    pub output_wrapper: bool,
    /// Turn --output-wrapper off, as it is by default
    #[arg(long)]
    no_output_wrapper: bool,
    /// Offer this tool beside the profile's (repeatable)
    #[arg(long, value_name = "NAME")]
    pub extra_tool: Vec<String>,
    /// Offer only the tools so named (repeatable)
    #[arg(long, value_name = "NAME", conflicts_with = "extra_tool")]
    pub tool: Vec<String>,
    /// Offer the tools of the MCP servers in this JSON file (repeatable)
    #[arg(long, value_name = "PATH")]
    pub mcp_config: Vec<PathBuf>,
    /// Let WebFetch reach private, loopback and link-local addresses
    #[arg(long)]
    pub allow_private_fetch: bool,
    /// Fetch the image and file URLs in requests, under WebFetch's address rules
    #[arg(long)]
    pub allow_remote_images: bool,
    /// Confine commands; off lets them do all that this user can
    #[arg(long, value_name = "on|off", default_value = "on", hide_possible_values = true)]
    pub sandbox: Switch,
    /// Let commands use the network; off also withholds the web tools
    #[arg(long, value_name = "on|off", default_value = "on", hide_possible_values = true)]
    pub sandbox_network: Switch,
    /// Memory for each process of a command; 0 is no limit [default: 3/4 of the machine's]
    #[arg(long, value_name = "MIB")]
    pub command_memory: Option<u64>,
    /// Processes and threads for a run's commands; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 4096)]
    pub command_processes: u64,
    /// Let every run read this path (repeatable)
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<PathBuf>,
    /// Let every run read and write this path (repeatable)
    #[arg(long, value_name = "PATH")]
    pub allow_write: Vec<PathBuf>,
    /// Hand this environment variable to commands (repeatable)
    #[arg(long, value_name = "NAME")]
    pub pass_env: Vec<String>,
    /// Take a request's workspace-root only from under this folder (repeatable)
    #[arg(long, value_name = "PATH")]
    pub allow_workspace_root: Vec<PathBuf>,
    /// Accept this name in Host and Origin when there are no keys (repeatable)
    #[arg(long, value_name = "NAME")]
    pub allowed_host: Vec<String>,
    /// Listen beyond loopback without keys, so that anyone who can connect can run commands
    #[arg(long)]
    pub no_auth: bool,
    /// Write the log as text or as one JSON object a line
    #[arg(long, value_name = "text|json", default_value = "text", hide_possible_values = true)]
    pub log_format: LogFormat,
    /// Check the flags and settings, and exit: 0 if they are good, 3 if no backend is set, else 2
    #[arg(long)]
    pub check: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn settings_help() -> String {
    let rows = SETTINGS.iter().map(|setting| {
        let default =
            if setting.default.is_empty() { String::new() } else { format!(" [default: {}]", setting.default) };
        format!("\n  {}\n          {}{default}", setting.names.join(", "), setting.meaning)
    });
    format!("Settings, from the environment or else from ./.env:{}", rows.collect::<String>())
}
