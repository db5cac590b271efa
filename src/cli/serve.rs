//! `rhea serve`: from flags and settings to a listening server.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::Level as LogLevel;

use super::flags::{ServeFlags, Switch};
use crate::{
    api::{self, Access, Connection, Server},
    config::{self, Reach, Settings},
    model::Backend,
    runs::{self, Equipment, Runs},
    sandbox::{self, Level, Sandboxes},
    tools::{Selection, Toolbox},
};

const ENV_FILE: &str = ".env";
const NO_BACKEND: u8 = 3;
const LISTEN_BACKLOG: u32 = 4096;
/// How long the replies to cancelled runs get to reach their clients.
const LAST_WORDS: Duration = Duration::from_secs(2);

const HOW_TO_SET_A_BACKEND: &str = "\
Put API_BASE and MODEL_NAME, and API_KEY if the backend needs one, in the environment or in ./.env.
For example: API_BASE=http://127.0.0.1:11434/v1 MODEL_NAME=qwen3 rhea serve (or let scripts/start set up a local model).";

pub fn run(flags: ServeFlags) -> Result<ExitCode> {
    let settings = Arc::new(Settings::load(Path::new(ENV_FILE))?);
    let address = address(&flags, &settings)?;
    let (base, model) = match (&settings.api_base, &settings.model_name) {
        (Some(base), Some(model)) => (base, model.clone()),
        (None, None) => {
            eprintln!("rhea: no model backend is set.\n{HOW_TO_SET_A_BACKEND}");
            return Ok(ExitCode::from(NO_BACKEND));
        }
        (None, _) => bail!("API_BASE is not set.\n{HOW_TO_SET_A_BACKEND}"),
        (_, None) => bail!("MODEL_NAME is not set.\n{HOW_TO_SET_A_BACKEND}"),
    };
    let log_level = if settings.debug_agent { LogLevel::DEBUG } else { LogLevel::INFO };
    let own_events = tracing_subscriber::filter::Targets::new().with_target("rhea", log_level);
    let log = tracing_subscriber::fmt()
        .with_max_level(log_level)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    tracing::subscriber::set_global_default(tracing_subscriber::layer::SubscriberExt::with(log.finish(), own_events))?;
    // Each run holds a few descriptors, and the usual soft limit is 1,024.
    let descriptors = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });

    tokio::runtime::Runtime::new()?.block_on(async {
        // A check must not clash with a server that is running.
        let address = if flags.check { SocketAddr::new(address.ip(), 0) } else { address };
        let listener =
            listen(address).with_context(|| format!("cannot listen on {address}; choose another --port or --host"))?;
        let backend = Backend::new(base, &settings).context("cannot set up the backend's HTTP client")?;
        let server = Server {
            runs: Arc::new(runs(&flags, &settings, backend, listener.local_addr()?.port())?),
            access: access(&flags, &settings, address)?,
            default_model: model,
            runs_directory: flags.api_runs_dir,
            extra_tools: flags.extra_tool,
            started: chrono::Utc::now().timestamp(),
            resends: Arc::default(),
        };
        if !flags.check {
            serve(listener, server, Duration::from_secs(flags.drain_seconds.into())).await?;
        }
        Ok(ExitCode::SUCCESS)
    })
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
        keys: settings.server_api_keys.clone(),
        allowed_hosts: hosts.collect::<Result<_>>()?,
        workspace_roots: (!any_folder).then_some(roots),
    })
}

fn runs(flags: &ServeFlags, settings: &Arc<Settings>, backend: Backend, port: u16) -> Result<Runs> {
    let directory = &flags.api_runs_dir;
    let writable = |()| Ok(rustix::fs::access(directory, rustix::fs::Access::WRITE_OK)?);
    let directory = std::fs::create_dir_all(directory).and_then(writable).and_then(|()| directory.canonicalize());
    let options = runs::Options {
        directory: directory.with_context(|| format!("--api-runs-dir {}", flags.api_runs_dir.display()))?,
        scratch: sandbox::scratch_base(),
        max_concurrent: flags.max_concurrent_runs,
        max_queued: flags.max_queued_runs as usize,
        role_prompts: flags.role_prompt_file.iter().map(|path| config::read_text(path)).collect::<Result<_, _>>()?,
        input_wrapper: flags.input_wrapper,
        output_wrapper: flags.output_wrapper,
    };
    let reach = Arc::new(reach(flags, &options)?);
    let sandboxes = Arc::new(sandboxes(flags, &reach, port)?);
    let selection = if flags.tool.is_empty() {
        Selection::DefaultsAnd(flags.extra_tool.clone())
    } else {
        Selection::Only(flags.tool.clone())
    };
    let toolbox = Toolbox::new(&selection, &sandboxes)?;
    Ok(Runs::new(
        options,
        Equipment { settings: settings.clone(), backend: Arc::new(backend), toolbox, sandboxes, reach },
    ))
}

fn reach(flags: &ServeFlags, options: &runs::Options) -> Result<Reach> {
    // The .env is protected even if absent: a run that made one would choose the next server's backend.
    let env_file = std::env::current_dir()?.join(ENV_FILE);
    let env_files = [env_file.canonicalize().ok(), Some(env_file)].into_iter().flatten().filter(|path| !path.is_dir());
    let reach = Reach {
        readable: existing("--allow-read", &flags.allow_read)?,
        writable: existing("--allow-write", &flags.allow_write)?,
        protected: [options.directory.clone(), options.scratch.clone()].into_iter().chain(env_files).collect(),
    };
    for path in &reach.writable {
        if let Some(held) = reach.protected_within(path) {
            bail!("--allow-write {} holds {}, which runs must not reach", path.display(), held.display());
        }
    }
    Ok(reach)
}

fn sandboxes(flags: &ServeFlags, reach: &Arc<Reach>, port: u16) -> Result<Sandboxes> {
    let (confine, network) = (flags.sandbox == Switch::On, flags.sandbox_network == Switch::On);
    ensure!(confine || network, "--sandbox-network off needs the sandbox");
    let options = sandbox::Options {
        confine,
        network,
        passed_variables: flags.pass_env.clone(),
        own_ports: vec![port],
        limits: sandbox::Limits { memory_mib: flags.command_memory, tasks: flags.command_processes },
    };
    let sandboxes = Sandboxes::new(options, reach.clone());
    let gaps = sandboxes.abilities.gaps.join("; ");
    match sandboxes.abilities.level {
        Level::Full => {}
        Level::Partial => tracing::warn!("on this host, a run's commands can still {gaps}"),
        Level::Off => tracing::warn!("the sandbox is off: a run's commands can do all that this user can"),
        Level::Unavailable => {
            tracing::warn!("the shell tools are withheld: {gaps}. --sandbox off offers them unconfined")
        }
    }
    Ok(sandboxes)
}

fn existing(flag: &str, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    paths.iter().map(|path| path.canonicalize().with_context(|| format!("{flag} {}", path.display()))).collect()
}

async fn serve(listener: TcpListener, server: Server, drain_time: Duration) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (runs, closing) = (server.runs.clone(), CancellationToken::new());
    eprintln!("rhea: listening on http://{}/v1", listener.local_addr()?);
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
    closing.cancel();
    if drains {
        tracing::info!("stopping: runs at work have {} s to end, or until the next signal", drain_time.as_secs());
        tokio::select! {
            _ = tokio::time::timeout(drain_time, runs.drain()) => {}
            _ = next_signal() => {}
        }
    }
    runs.cancel_all().await;
    let _ = tokio::time::timeout(LAST_WORDS, http).await;
    Ok(())
}
