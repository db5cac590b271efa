//! `rhea serve`: from flags and settings to a listening server.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{Signal, SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::{Level as LogLevel, subscriber::set_global_default};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

use super::{
    assemble::{self, Host, existing},
    flags::{LogFormat, ServeFlags},
};
use crate::{
    api::{self, Access, Connection, Server},
    config::Settings,
    model::Backend,
    runs::{Equipment, Owner, Runs},
    sandbox::Level,
    web::Web,
};

const NO_BACKEND: u8 = 3;
const LISTEN_BACKLOG: u32 = 4096;
/// How long the replies to cancelled runs get to reach their clients.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub fn run(flags: ServeFlags) -> Result<ExitCode> {
    let settings = assemble::settings()?;
    let address = address(&flags, &settings)?;
    if settings.api_base.is_none() && settings.model_name.is_none() {
        eprintln!("rhea: no model backend is set.\n{}", assemble::HOW_TO_SET_A_BACKEND);
        return Ok(ExitCode::from(NO_BACKEND));
    }
    let (backend, default_model) = assemble::backend(&settings)?;
    start_logging(&settings, flags.log_format)?;
    // Each run holds a few descriptors, and the usual soft limit is 1,024.
    let descriptors = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });

    tokio::runtime::Runtime::new()?.block_on(async {
        // A check must not clash with a server that is running.
        let address = if flags.check { SocketAddr::new(address.ip(), 0) } else { address };
        let listener =
            listen(address).with_context(|| format!("cannot listen on {address}; choose another --port or --host"))?;
        let server = Server {
            access: access(&flags, &settings, address)?,
            runs: Arc::new(runs(&flags, &settings, backend, listener.local_addr()?.port()).await?),
            default_model,
            runs_directory: flags.api_runs_dir,
            extra_tools: flags.extra_tool,
            fetches_urls: flags.allow_remote_images,
            started: chrono::Utc::now().timestamp(),
            resends: Arc::default(),
        };
        if !flags.check {
            let signals = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let url = format!("http://{}/v1", listener.local_addr()?);
            match flags.log_format {
                LogFormat::Text => eprintln!("rhea: listening on {url}"),
                LogFormat::Json => tracing::info!(url, "listening"),
            }
            serve(listener, server, signals, Duration::from_secs(flags.drain_seconds.into())).await;
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn start_logging(settings: &Settings, format: LogFormat) -> Result<()> {
    let level = if settings.debug_agent { LogLevel::DEBUG } else { LogLevel::INFO };
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
    let own_events = Targets::new().with_target("rhea", level);
    let log = log.log_internal_errors(false);
    Ok(match format {
        LogFormat::Text => set_global_default(log.finish().with(own_events)),
        LogFormat::Json => set_global_default(log.json().flatten_event(true).finish().with(own_events)),
    }?)
}

async fn runs(flags: &ServeFlags, settings: &Arc<Settings>, backend: Backend, port: u16) -> Result<Runs> {
    let Host { options, reach, sandboxes } = assemble::host(flags, settings, vec![port])?;
    let gaps = sandboxes.abilities.gaps.join("; ");
    match sandboxes.abilities.level {
        Level::Full => {}
        Level::Partial => tracing::warn!("on this host, a run's commands can still {gaps}"),
        Level::Off => tracing::warn!("the sandbox is off: a run's commands can do all that this user can"),
        Level::Unavailable => {
            tracing::warn!("the shell tools are withheld: {gaps}. --sandbox off offers them unconfined")
        }
    }
    let web = Arc::new(Web::new(settings, flags.allow_private_fetch));
    let profiles =
        assemble::profiles(flags, settings, &sandboxes, &web, assemble::remote_tools(&flags.mcp_config).await?)?;
    Runs::new(
        options,
        Equipment { settings: settings.clone(), backend: Arc::new(backend), profiles, sandboxes, reach, web },
    )
    .context("cannot index the runs directory")
}

fn address(flags: &ServeFlags, settings: &Settings) -> Result<SocketAddr> {
    let host = flags.host.trim_matches(['[', ']']);
    let found = (host, flags.port).to_socket_addrs().with_context(|| format!("--host {host}"))?;
    // Clients are told 127.0.0.1 more often than ::1.
    let address = found.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("--host {host} has no address"))?;
    ensure!(
        address.ip().is_loopback() || flags.no_auth || !settings.server_api_keys.is_empty(),
        "--host {host} lets other machines run commands here; set SERVER_API_KEYS, or give --no-auth if you mean that"
    );
    Ok(address)
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

fn access(flags: &ServeFlags, settings: &Settings, address: SocketAddr) -> Result<Access> {
    let roots = existing("--allow-workspace-root", &flags.allow_workspace_root)?;
    // Keys on loopback mean a proxy in front, or clients that must not see each other's files.
    let any_folder = address.ip().is_loopback() && settings.server_api_keys.is_empty() && roots.is_empty();
    let host_of = |name: &String| name.parse::<axum::http::Uri>().ok().and_then(|uri| uri.host().map(str::to_owned));
    let hosts = flags
        .allowed_host
        .iter()
        .map(|name| host_of(name).with_context(|| format!("--allowed-host {name} is not a host name")));
    Ok(Access {
        keys: settings.server_api_keys.iter().map(|key| (key.clone(), Owner::of(key))).collect(),
        allowed_hosts: hosts.collect::<Result<_>>()?,
        workspace_roots: (!any_folder).then_some(roots),
    })
}

async fn serve(
    listener: TcpListener,
    server: Server,
    (mut interrupt, mut terminate): (Signal, Signal),
    drain_time: Duration,
) {
    let (runs, resends, closing) = (server.runs.clone(), server.resends.clone(), CancellationToken::new());
    let app = api::router(Arc::new(server)).into_make_service_with_connect_info::<Connection>();
    let http = tokio::spawn(
        axum::serve(listener, app).with_graceful_shutdown(closing.clone().cancelled_owned()).into_future(),
    );
    let mut next_signal = async || {
        tokio::select! {
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
        }
    };
    let drains = next_signal().await == SignalKind::terminate();
    // The listener stays open meanwhile, for the SDKs' resends.
    if drains {
        tracing::info!("stopping: runs at work have {} s to end, or until the next signal", drain_time.as_secs());
        tokio::select! {
            _ = tokio::time::timeout(drain_time, async { (runs.drain().await, resends.settled().await) }) => {}
            _ = next_signal() => {}
        }
    }
    closing.cancel();
    runs.cancel_all().await;
    let _ = tokio::time::timeout(LAST_WORDS, http).await;
}
