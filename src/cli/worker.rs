//! `rhea worker`, and what makes `rhea serve` a front.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    flags::{LogFormat, ServeFlags},
    log,
};
use crate::{
    api::Server,
    config::{ServiceFlags, Settings, Switch},
    fleet::{Endpoint, Front, Purpose, Worker},
    runs::{Surroundings, equipment},
};

const PREFIX: &str = ".scratch-";
/// How long cancelled runs get to be recorded, if NATS is away.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Where a front keeps its copies and a worker its runs, apart from any that a server of its own has left.
pub struct Scratch {
    /// With a lock on it, which goes when the process does.
    pub folder: (TempDir, File),
    pub service: ServiceFlags,
    pub around: Surroundings,
    shared: Vec<PathBuf>,
}

impl Scratch {
    fn new(service: &ServiceFlags, endpoint: &Endpoint) -> Result<Self> {
        ensure!(
            service.allow_workspace_root.is_empty(),
            "with NATS_URL a workspace must be the same on every worker; if it is, give --shared-workspace-root for --allow-workspace-root"
        );
        let (whole, shared) = (
            equipment::writable_folder("--api-runs-dir", &service.api_runs_dir)?,
            equipment::existing("--shared-workspace-root", &service.shared_workspace_root)?,
        );
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(&whole)?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        remove_abandoned(&whole);
        let around =
            Surroundings { protected: [vec![whole], endpoint.secret_files()].concat(), ..Surroundings::default() };
        let mut service = service.clone();
        service.api_runs_dir = folder.path().to_owned();
        Ok(Self { service, folder: (folder, lock), around, shared })
    }

    pub async fn for_a_front(service: &ServiceFlags, settings: &Settings, endpoint: &Endpoint<'_>) -> Result<Self> {
        let mut scratch = Self::new(service, endpoint)?;
        let purpose = Purpose::Serving { shared: scratch.shared.clone(), shares: crate::api::shares(settings)? };
        scratch.around.host = Some(Arc::new(Front::new(endpoint.connect().await?, purpose).await?));
        tokio::spawn(Front::tidy(scratch.folder.0.path().to_owned()));
        Ok(scratch)
    }
}

/// A new one may not be locked yet.
fn remove_abandoned(runs_directory: &Path) {
    let is_abandoned = |folder: File| {
        folder
            .metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LAST_WORDS))
            && folder.try_lock().is_ok()
    };
    let scratches = runs_directory
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    scratches
        .filter(|it| File::open(it.path()).is_ok_and(is_abandoned))
        .for_each(|it| drop(crate::sandbox::remove_tree(&it.path())));
}

/// Whoever only queues runs needs the model's name, and neither its address nor its key.
pub fn without_a_backend(settings: &Settings) -> Result<Settings> {
    Ok(settings.with(settings.api_base.is_none().then(|| ("API_BASE", "http://workers.invalid".to_owned())))?)
}

pub fn run(flags: ServeFlags) -> Result<ExitCode> {
    let settings = super::settings()?;
    let endpoint = Endpoint::of(&settings).context("a worker needs NATS_URL")?;
    log::start(&settings, flags.log_format)?;
    super::allow_many_descriptors();
    tokio::runtime::Runtime::new()?.block_on(async {
        let (broker, Scratch { folder: _folder, mut service, around, shared }) = (endpoint.connect().await?, Scratch::new(&flags.service, &endpoint)?);
        ensure!(
            flags.agent.sandbox_network == Switch::Off || !endpoint.admits_anyone().await?,
            "NATS takes connections without credentials, so a run's commands could read and forge every run; have it demand them, or give --sandbox-network off"
        );
        service.max_queued_runs = service.max_concurrent_runs as u32;
        // The fronts keep the shares.
let own = Arc::new(settings.with([("SERVER_KEY_SLOTS", String::new())])?);
let runs = Server::assemble((&service, &flags.agent), own, around, true).await?.runs;
        if flags.check {
            return Ok(ExitCode::SUCCESS);
        }
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let worker = Worker::new(&broker, runs, flags.agent.clone(), shared);
        match flags.log_format {
            LogFormat::Text | LogFormat::Plain => eprintln!("rhea: working, with {} slot(s)", service.max_concurrent_runs),
            LogFormat::Json => tracing::info!(slots = service.max_concurrent_runs, "working"),
        }
        let stop = async {
            let mut next_signal_drains = async || tokio::select! { _ = interrupt.recv() => false, _ = terminate.recv() => true };
            let drains = next_signal_drains().await;
            worker.draining.cancel();
            if drains {
                tracing::info!("stopping: runs at work have {} s to end, or until the next signal", flags.drain_seconds);
                let _ = tokio::time::timeout(Duration::from_secs(flags.drain_seconds.into()), next_signal_drains()).await;
            }
            worker.stopping.cancel();
            tokio::time::sleep(LAST_WORDS).await;
        };
        tokio::select! { () = worker.clone().work() => {}, () = stop => {} }
        Ok(ExitCode::SUCCESS)
    })
}
