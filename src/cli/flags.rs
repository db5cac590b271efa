//! The flags of `rhea serve`.

use clap::{Args, ValueEnum};

use crate::{
    config::{AgentFlags, SETTINGS, ServiceFlags, Setting, Table, choices},
    model::ApiProtocol,
};

#[derive(Args)]
#[command(args_override_self = true, after_long_help = settings_help("Settings, from the environment or else from ./.env", SETTINGS))]
pub struct ServeFlags {
    /// Address to listen on; any but loopback needs SERVER_API_KEYS or --no-auth
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// Port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8686)]
    pub port: u16,
    #[command(flatten)]
    pub service: ServiceFlags,
    #[command(flatten)]
    pub agent: AgentFlags,
    /// After SIGTERM, how long runs at work may go on before they are cancelled
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub drain_seconds: u32,
    /// Write the log as text or as one JSON object a line
    #[arg(long, value_name = "text|json", default_value = "text", hide_possible_values = true)]
    pub log_format: LogFormat,
    /// Check the flags and settings, and exit: 0 if they are good, 3 if no backend is set, else 2
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
#[command(mut_arg("port", |port| port.default_value("8765")), mut_arg("api_runs_dir", |folder| folder.alias("trace-dir")))]
pub struct UiFlags {
    #[command(flatten)]
    pub serve: ServeFlags,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
    /// For a person who is watching.
    #[value(skip)]
    Plain,
}

pub fn settings_help(heading: &str, table: &[Setting]) -> String {
    let rows = table.iter().map(|setting| {
        let default =
            if setting.default.is_empty() { String::new() } else { format!(" [default: {}]", setting.default) };
        format!("\n  {}\n          {}{default}", setting.names.join(", "), setting.meaning)
    });
    // The table lies below the layer that knows the protocols.
    format!("{heading}:{}", rows.collect::<String>()).replace("{protocols}", &choices::<ApiProtocol>())
}

pub fn own_settings_help<T: Table>() -> String {
    settings_help("Settings, beyond those of `rhea serve --help`", T::ROWS)
}
