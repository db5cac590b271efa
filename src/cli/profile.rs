//! `rhea profile`.

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::{
    agent::profile::{self, BUILT_IN, Profile, Profiles},
    config::Settings,
    runs::equipment,
    sandbox::Sandboxes,
    tools::{Additions, Catalogue, Selection},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the built-in profiles, and mark the one that MODEL_NAME gets
    List,
    /// Print a profile with all that it inherits, as TOML
    Show(Which),
    /// Check a profile: exit 0 if it is good, else 2
    Check(Which),
}

#[derive(Args)]
pub struct Which {
    /// A built-in profile's name, or a TOML file
    profile: String,
    /// Know the tools of the MCP servers in this JSON file (repeatable)
    #[arg(long, value_name = "PATH")]
    mcp_config: Vec<PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let (settings, mut out) = (super::settings()?, io::stdout().lock());
        let mcp_config = if let Self::Show(which) | Self::Check(which) = &self { &which.mcp_config[..] } else { &[] };
        let runtime = tokio::runtime::Runtime::new()?;
        let catalogue = runtime.block_on(catalogue(&settings, mcp_config))?;
        match self {
            Self::List => {
                let all: Result<Vec<_>, _> =
                    BUILT_IN.iter().map(|(name, _)| Profile::load(name, &settings, &catalogue)).collect();
                let used = Profiles::load(&[], &settings, catalogue)?
                    .for_model(settings.model_name.as_deref().unwrap_or_default())?;
                for Profile { name, description, .. } in all? {
                    let model = settings.model_name.as_ref().filter(|_| used.name == name);
                    let mark = model.map(|model| format!(" [used for {model}]")).unwrap_or_default();
                    writeln!(out, "{name:15} {description}{mark}")?;
                }
            }
            Self::Show(which) => write!(out, "{}", profile::flatten(&which.profile, &catalogue)?)?,
            Self::Check(which) => {
                let profile = Profile::load(&which.profile, &settings, &catalogue)?;
                profile.check_cost_cap("its models").map_err(anyhow::Error::msg)?;
                writeln!(out, "{} is good. Its tools here: {}", profile.name, profile.toolbox.names().join(", "))?;
                for name in &profile.lacking {
                    writeln!(out, "{name} cannot work here; `rhea doctor` says why.")?;
                }
                for name in &profile.overridden {
                    writeln!(out, "{name} is set in the environment or .env, which wins over the profile.")?;
                }
            }
        }
        Ok(())
    }
}

/// No command is run, so none needs confining.
pub(super) async fn catalogue(settings: &Arc<Settings>, mcp_config: &[PathBuf]) -> Result<Catalogue> {
    let (sandboxes, web) = (Sandboxes::unconfined(), Arc::new(crate::web::Web::new(settings, false)));
    let mut additions = Additions::default();
    equipment::add_remote_tools(mcp_config, &mut additions).await?;
    Ok(Catalogue::new(Selection::ProfilesAnd(Vec::new()), &sandboxes, &web, additions)?)
}
