//! The choices that are made by flag. The library's builder fills in the same structures.

use std::{net::IpAddr, path::PathBuf};

use clap::{Args, Command, ValueEnum, builder::RangedU64ValueParser};
use ipnet::IpNet;

pub const DEFAULT_RUNS_DIRECTORY: &str = "./api_runs";

// What an agent is told, and what it may do. A doc comment would replace the help of the commands that have these.
#[derive(Args, Clone)]
pub struct AgentFlags {
    /// Use this built-in profile or TOML file; a file with `models` is used only for those (repeatable)
    #[arg(long, value_name = "NAME|PATH")]
    pub profile: Vec<String>,
    /// Add this file's text to the system prompt (repeatable)
    #[arg(long, value_name = "PATH")]
    pub role_prompt_file: Vec<PathBuf>,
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
    /// Confine commands; off lets them do all that this user can
    #[arg(long, value_name = "on|off", default_value = "on", hide_possible_values = true)]
    pub sandbox: Switch,
    /// Who has the network: commands and the web tools, only those tools, or neither [default: on; web-tools for a public question set]
    #[arg(long, value_name = "on|web-tools|off", hide_possible_values = true)]
    pub sandbox_network: Option<Network>,
    /// Keep commands from connecting to this address or range (repeatable)
    #[arg(long, value_name = "ADDRESS[/BITS]", value_parser = address_range)]
    pub block_address: Vec<IpNet>,
    /// Let commands reach the cloud's metadata service, and so this machine's credentials
    #[arg(long)]
    pub allow_cloud_metadata: bool,
    /// Memory for each process of a command; 0 is no limit [default: 3/4 of the machine's]
    #[arg(long, value_name = "MIB")]
    pub command_memory: Option<u64>,
    /// Processes and threads for a run's commands; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 4096)]
    pub command_processes: u64,
    /// Let every run read this path (repeatable)
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<PathBuf>,

    #[arg(skip)]
    pub allow_listing: Vec<PathBuf>,
    /// Let every run read and write this path (repeatable)
    #[arg(long, value_name = "PATH")]
    pub allow_write: Vec<PathBuf>,
    /// Hand this environment variable to commands (repeatable)
    #[arg(long, value_name = "NAME")]
    pub pass_env: Vec<String>,
}

// How requests become runs.
#[derive(Args, Clone)]
pub struct ServiceFlags {
    /// Folder that gets one directory for each run
    #[arg(long, value_name = "PATH", default_value = DEFAULT_RUNS_DIRECTORY)]
    pub api_runs_dir: PathBuf,
    /// Let a request choose this profile by name (repeatable)
    #[arg(long, value_name = "NAME|PATH")]
    pub offer_profile: Vec<String>,
    /// Runs at work at once; the others wait in order
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = RangedU64ValueParser::<usize>::new().range(1..=1_000_000))]
    pub max_concurrent_runs: usize,
    /// Runs that may wait; more get 429
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_queued_runs: u32,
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
    /// Offer /search and /browse to LiteResearcher's runner
    #[arg(long)]
    pub tool_routes: bool,
    /// Fetch the image and file URLs in requests, under WebFetch's address rules
    #[arg(long)]
    pub allow_remote_images: bool,
    /// Take a request's workspace-root only from under this folder (repeatable)
    #[arg(long, value_name = "PATH")]
    pub allow_workspace_root: Vec<PathBuf>,
    /// The same with NATS_URL, for a folder that every worker sees at this path (repeatable)
    #[arg(long, value_name = "PATH")]
    pub shared_workspace_root: Vec<PathBuf>,
    /// Accept this name in Host and Origin when there are no keys (repeatable)
    #[arg(long, value_name = "NAME")]
    pub allowed_host: Vec<String>,
    /// Listen beyond loopback without keys, so that anyone who can connect can run commands
    #[arg(long)]
    pub no_auth: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Switch {
    On,
    Off,
}

/// From least to most.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, ValueEnum)]
pub enum Network {
    Off,
    WebTools,
    On,
}

impl AgentFlags {
    pub fn network(&self) -> Network {
        self.sandbox_network.unwrap_or(Network::On)
    }
}

pub fn address_range(text: &str) -> Result<IpNet, &'static str> {
    match text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
        Ok(IpNet::V6(range)) if range.addr().to_ipv4_mapped().is_some() => Err("write an IPv4 address as such"),
        range => range.map_err(|_| "expected an IP address, or a range such as 10.0.0.0/8"),
    }
}

/// As if none were given.
pub fn default_flags<T: Args>() -> T {
    let none_given = T::augment_args(Command::new("rhea")).get_matches_from(["rhea"]);
    T::from_arg_matches(&none_given).expect("none of these flags is required")
}
