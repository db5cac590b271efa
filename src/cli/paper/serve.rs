//! `rhea paper serve` and `rhea paper runner`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use axum::Router;
use clap::Args;

use super::{Confinement, StudioFlags};
use crate::{
    api::{Access, Connection},
    cli::{listening, log, signals::unless_interrupted},
    config::Secret,
    paper::{
        Environment, Store,
        server::{Runner, Service, runner_router},
    },
    runs::{Owner, equipment},
};

#[derive(Args)]
pub struct ServeFlags {
    /// Address to listen on; any but loopback needs --no-auth
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 3020)]
    port: u16,
    /// Listen beyond loopback. Overleaf sends no credential, so only it may be able to connect
    #[arg(long)]
    no_auth: bool,
    /// Accept this name in Host (repeatable)
    #[arg(long, value_name = "NAME", default_value = "researchkit")]
    allowed_host: Vec<String>,
    /// Where settings and conversations are kept, unless MONGODB_URL is set
    #[arg(long, value_name = "PATH", default_value = "./paper_data")]
    data_dir: PathBuf,
    #[command(flatten)]
    studio: StudioFlags,
}

#[derive(Args)]
pub struct RunnerFlags {
    /// Address to listen on; any but loopback needs RESEARCHKIT_RUNNER_TOKEN
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 3030)]
    port: u16,
    #[command(flatten)]
    confinement: Confinement,
}

impl ServeFlags {
    pub async fn run(self, environment: Environment) -> Result<ExitCode> {
        let address = listening::address(&self.host, self.port)?;
        ensure!(
            address.ip().is_loopback() || self.no_auth,
            "--host {} lets whoever can connect read every project and use its keys; on a network that only Overleaf \
             shares, give --no-auth",
            self.host
        );
        let store = <dyn Store>::open(environment.own.mongodb_url.as_ref().map(Secret::expose), &self.data_dir).await?;
        let service =
            Service::new(self.studio.studio(environment, self.data_dir.canonicalize().into_iter().collect())?, store);
        let access = Access {
            keys: Vec::new(),
            admits_strangers: self.no_auth,
            allowed_hosts: Access::hosts(&self.allowed_host)?,
            workspace_roots: None,
        };
        serve(address, service.router(access)).await?;
        service.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}

impl RunnerFlags {
    pub async fn run(self, environment: Environment) -> Result<ExitCode> {
        let (address, token) = (listening::address(&self.host, self.port)?, environment.own.runner_token.clone());
        ensure!(
            address.ip().is_loopback() || token.is_some(),
            "--host {} lets other machines run commands here; set RESEARCHKIT_RUNNER_TOKEN",
            self.host
        );
        let (_, sandboxes) = equipment::confinement(&self.confinement.flags(), Vec::new(), Vec::new())?;
        ensure!(
            sandboxes.can_run_commands(),
            "commands cannot be confined here: {}",
            sandboxes.abilities.gaps.join("; ")
        );
        let keys = token.into_iter().map(|token| (token, Owner::default())).collect();
        let access = Access { keys, admits_strangers: false, allowed_hosts: Vec::new(), workspace_roots: None };
        serve(address, runner_router(Runner { environment, sandboxes }, access)).await.map(|()| ExitCode::SUCCESS)
    }
}

/// Until Ctrl-C or SIGTERM.
async fn serve(address: SocketAddr, router: Router) -> Result<()> {
    crate::cli::allow_many_descriptors();
    let listener = listening::listen(address)?;
    let served = unless_interrupted(async {
        eprintln!("rhea: listening on http://{}/", listener.local_addr()?);
        let _log = log::write_behind();
        axum::serve(listener, router.into_make_service_with_connect_info::<Connection>()).await
    });
    Ok(served.await?.transpose().map(drop)?)
}
