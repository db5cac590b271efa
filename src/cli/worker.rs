//! `rhea worker`.

use std::{
    fs::{File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{
    flags::{LogFormat, ServeFlags},
    fleet::Member,
    log,
    signals::Signals,
};
use crate::{
    api::Server,
    config::Network,
    disk,
    fleet::{Endpoint, Worker},
};

const PREFIX: &str = ".scratch-";
/// How long cancelled runs get to be recorded, if NATS is away.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// A worker's own folder, and a lock on it that goes when the process does.
fn scratch_in(runs_directory: &Path) -> Result<(TempDir, File)> {
    let folder = tempfile::Builder::new()
        .prefix(PREFIX)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(runs_directory)?;
    let lock = File::open(&folder)?;
    lock.lock()?;
    remove_abandoned(runs_directory);
    Ok((folder, lock))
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
        .for_each(|it| drop(disk::remove_tree(&it.path())));
}

pub fn run(flags: ServeFlags) -> Result<ExitCode> {
    let settings = super::settings()?;
    let endpoint = Endpoint::of(&settings).context("a worker needs NATS_URL")?;
    log::start(&settings, flags.log_format)?;
    super::allow_many_descriptors();
    tokio::runtime::Runtime::new()?.block_on(async {
        let Member { mut service, around, shared } = Member::new(&flags.service, &endpoint)?;
        let (broker, (folder, _lock)) = (endpoint.connect().await?, scratch_in(&service.api_runs_dir)?);
        service.api_runs_dir = folder.path().to_owned();
        ensure!(
            flags.agent.network() != Network::On || !endpoint.admits_anyone().await?,
            "NATS takes connections without credentials, so a run's commands could read and forge every run; have it \
             demand them, or give --sandbox-network off"
        );
        service.max_queued_runs = service.max_concurrent_runs as u32;
        // The fronts keep the shares.
        let own = Arc::new(settings.with([("SERVER_KEY_SLOTS", String::new())])?);
        let runs = Server::assemble((&service, &flags.agent), own, around, true).await?.runs;
        if flags.check {
            return Ok(ExitCode::SUCCESS);
        }
        let mut signals = Signals::new()?;
        let worker = Worker::new(&broker, runs, flags.agent.clone(), shared);
        match flags.log_format {
            LogFormat::Text | LogFormat::Plain => {
                eprintln!("rhea: working, with {} slot(s)", service.max_concurrent_runs)
            }
            LogFormat::Json => tracing::info!(slots = service.max_concurrent_runs, "working"),
        }
        let _log = log::write_behind();
        let stop = async {
            let drain = async {
                worker.draining.cancel();
                std::future::pending::<()>().await
            };
            signals.stop_after(flags.drain_seconds, drain).await;
            worker.draining.cancel();
            worker.stopping.cancel();
            tokio::time::sleep(LAST_WORDS).await;
        };
        tokio::select! { () = worker.clone().work() => {}, () = stop => {} }
        Ok(ExitCode::SUCCESS)
    })
}
