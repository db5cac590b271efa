//! `rhea paper`.

mod chat;
mod check;
mod serve;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Error, Result};
use clap::{Args, Subcommand};

use super::{
    flags::{LogFormat, own_settings_help},
    log,
};
use crate::{
    config::{AgentFlags, Network, PaperSettings, Switch, address_range, default_flags},
    paper::{Environment, Studio},
    runs::equipment,
};

#[derive(Subcommand)]
pub enum Command {
    /// Report a paper's broken references, missing files and doubtful citations
    Check(check::Flags),
    /// Work on a paper with the agent, and accept or refuse each change
    #[command(after_long_help = own_settings_help::<PaperSettings>())]
    Chat(chat::Flags),
    /// Serve the ResearchKit panel of Overleaf
    #[command(after_long_help = own_settings_help::<PaperSettings>())]
    Serve(serve::ServeFlags),
    /// Run that service's commands, on another machine
    #[command(after_long_help = own_settings_help::<PaperSettings>())]
    Runner(serve::RunnerFlags),
}

#[derive(Args)]
struct Confinement {
    /// Confine commands and TeX; off lets them do all that this user can
    #[arg(long, value_name = "on|off", default_value = "on", hide_possible_values = true)]
    sandbox: Switch,
    /// Let commands use the network, where Overleaf's database may be open to them
    #[arg(long, value_name = "on|off", default_value = "off", hide_possible_values = true)]
    sandbox_network: Switch,
    /// Keep commands from connecting to this address or range (repeatable)
    #[arg(long, value_name = "ADDRESS[/BITS]", value_parser = address_range)]
    block_address: Vec<ipnet::IpNet>,
    /// Let commands reach the cloud's metadata service, and so this machine's credentials
    #[arg(long)]
    allow_cloud_metadata: bool,
    /// Let commands and TeX read this path (repeatable)
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
}

#[derive(Args)]
struct StudioFlags {
    /// Keep a trace of each run, with the paper's text, in this folder
    #[arg(long, value_name = "PATH")]
    trace_dir: Option<PathBuf>,
    #[command(flatten)]
    confinement: Confinement,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let settings = super::settings()?;
        log::start(
            &settings,
            if matches!(self, Self::Check(_) | Self::Chat(_)) { LogFormat::Plain } else { LogFormat::Text },
        )?;
        let environment = || Environment::read(settings.clone()).map_err(Error::msg);
        match self {
            Self::Check(flags) => check::run(&flags, &settings),
            Self::Chat(flags) => super::block_on(chat::run(flags, environment()?)),
            Self::Serve(flags) => tokio::runtime::Runtime::new()?.block_on(flags.run(environment()?)),
            Self::Runner(flags) => tokio::runtime::Runtime::new()?.block_on(flags.run(environment()?)),
        }
    }
}

impl Confinement {
    fn flags(&self) -> AgentFlags {
        let sandbox_network =
            (self.sandbox == Switch::On && self.sandbox_network == Switch::Off).then_some(Network::Off);
        AgentFlags {
            sandbox: self.sandbox,
            sandbox_network,
            block_address: self.block_address.clone(),
            allow_cloud_metadata: self.allow_cloud_metadata,
            allow_read: self.allow_read.clone(),
            ..default_flags()
        }
    }
}

impl StudioFlags {
    fn studio(&self, environment: Environment, protected: Vec<PathBuf>) -> Result<Studio> {
        let traces = self.trace_dir.as_ref().map(|path| equipment::writable_folder("--trace-dir", path)).transpose()?;
        let studio = Studio::new(environment, &self.confinement.flags(), protected, traces).map_err(Error::msg)?;
        if !studio.sandboxes.can_run_commands() {
            tracing::warn!(
                "changes are not compiled, and commands need a runner: {}",
                studio.sandboxes.abilities.gaps.join("; ")
            );
        }
        Ok(studio)
    }
}
