//! Taking jobs from the queue, as many as there are slots for, and seeing each to its one outcome.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use async_nats::{
    Request,
    jetstream::{AckKind, Message},
};
use futures_util::{StreamExt, TryStreamExt};
use moka::future::Cache;
use tokio::{
    sync::Semaphore,
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Broker, Conditions,
    log::{self, Log, Step},
    order::{self, Order},
};
use crate::{
    agent::profile::Profile,
    config::AgentFlags,
    runs::{Equipment, Report, RunId, Runs, Surroundings, Ticket},
    sandbox,
};

const MAX_ATTEMPTS: u32 = 3;
/// Also how long a stop can wait for a pull to end.
const PULL_FOR: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const HEARTBEATS_A_LEASE: u32 = 4;
const SET_UPS_KEPT: u64 = 64;

pub struct Worker {
    broker: Broker,
    runs: Arc<Runs>,
    flags: AgentFlags,
    /// Canonical.
    shared: Vec<PathBuf>,
    for_trials: Cache<Conditions, Arc<Runs>>,
    profiles: Cache<(String, Conditions), Arc<Profile>>,
    /// No further job is taken.
    pub draining: CancellationToken,
    /// Those at work are cancelled.
    pub stopping: CancellationToken,
}

impl Worker {
    pub fn new(broker: &Broker, runs: Arc<Runs>, flags: AgentFlags, shared: Vec<PathBuf>) -> Arc<Self> {
        let (draining, stopping) = Default::default();
        Arc::new(Self {
            broker: broker.without_giving_up(),
            runs,
            flags,
            shared,
            for_trials: Cache::new(SET_UPS_KEPT),
            profiles: Cache::new(SET_UPS_KEPT),
            draining,
            stopping,
        })
    }

    /// Returns once it is draining, and every job that it took has been recorded.
    pub async fn work(self: Arc<Self>) {
        let (slots, jobs) = (Arc::new(Semaphore::new(self.runs.options.max_concurrent)), TaskTracker::new());
        while let Some(Ok(first)) = self
            .draining
            .run_until_cancelled(slots.clone().acquire_owned())
            .await
            .filter(|_| !self.draining.is_cancelled())
        {
            let mut free: Vec<_> =
                std::iter::from_fn(|| slots.clone().try_acquire_owned().ok()).chain([first]).collect();
            let Ok(mut batch) = self.broker.queue.batch().max_messages(free.len()).expires(PULL_FOR).messages().await
            else {
                sleep(PULL_FOR).await;
                continue;
            };
            while let Some(message) = batch.next().await {
                let (Ok(message), worker, slot) = (message, self.clone(), free.pop()) else {
                    sleep(PULL_FOR / 10).await;
                    break;
                };
                jobs.spawn(async move {
                    worker.take(&message).await;
                    drop(slot);
                });
            }
        }
        jobs.close();
        jobs.wait().await;
        let _ = timeout(PROBE_TIMEOUT, self.broker.client.flush()).await;
    }

    async fn take(self: &Arc<Self>, message: &Message) {
        let heartbeat = async {
            loop {
                sleep(self.broker.queue.cached_info().config.ack_wait / HEARTBEATS_A_LEASE).await;
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let reply = tokio::select! {
            settled = Box::pin(self.settle(message)) => settled,
            never = heartbeat => never,
        };
        // A job that gets no reply comes again when its lease is up.
        match reply {
            Ok(Some(reply)) => drop(message.ack_with(reply).await),
            Ok(None) => {}
            Err(why) => tracing::warn!("{}: {why}", message.subject),
        }
    }

    /// A job comes again if its worker has fallen silent, and the log says how far that had got.
    async fn settle(self: &Arc<Self>, message: &Message) -> io::Result<Option<AckKind>> {
        if self.draining.is_cancelled() {
            return Ok(Some(AckKind::Nak(None)));
        }
        let order = Order::read(
            &self.broker.open(0, &message.headers.clone().unwrap_or_default(), message.payload.clone()).await?.payload,
        )?;
        let id = RunId::parse(&order.id).ok_or_else(|| io::Error::other("this is no run's id"))?;
        let (mut log, mut last) = (Log::new(&self.broker, &id), None);
        loop {
            let attempt = match last {
                None => Some(1),
                Some(Step::Ended(_)) => return Ok(Some(AckKind::Ack)),
                // It was only NATS that was away.
                Some(_) if self.is_alive_elsewhere(&id).await => return Ok(None),
                Some(Step::Begun(attempt)) if order.may_be_retried && attempt < MAX_ATTEMPTS => Some(attempt + 1),
                Some(_) => None,
            };
            let control =
                self.broker.client.subscribe(log::control(&self.broker, &id)).await.map_err(io::Error::other)?;
            if log.append(attempt.map_or_else(|| Step::Ended(Box::default()), Step::Begun)).await? {
                let Some(attempt) = attempt else {
                    tracing::warn!(run = %id, "its worker was lost");
                    return Ok(Some(AckKind::Ack));
                };
                let recorded = self.carry_out(&id, order, attempt, &mut log, control).await;
                let folder = self.runs.directory(&id).root;
                spawn_blocking(move || sandbox::remove_tree(&folder));
                return Ok(recorded?.then_some(AckKind::Ack));
            }
            drop(control);
            last = log.last().await?;
            if last.is_none() {
                return Ok(Some(AckKind::Ack));
            }
        }
    }

    async fn is_alive_elsewhere(&self, id: &RunId) -> bool {
        self.broker
            .client
            .send_request(log::control(&self.broker, id), Request::new().timeout(Some(PROBE_TIMEOUT)))
            .await
            .is_ok()
    }

    /// False if another worker has taken the run over.
    async fn carry_out(
        self: &Arc<Self>,
        id: &RunId,
        order: Order,
        attempt: u32,
        log: &mut Log,
        mut control: async_nats::Subscriber,
    ) -> io::Result<bool> {
        let cancel = self.stopping.child_token();
        let listen = async {
            while let Some(message) = control.next().await {
                match message.reply {
                    Some(inbox) => drop(self.broker.client.publish(inbox, Default::default()).await),
                    None => cancel.cancel(),
                }
            }
            std::future::pending().await
        };
        let (is_quiet, has_luggage) = (order.may_be_retried, order.has_luggage);
        let work = async {
            let recorded = match self.begin(id, order).await {
                Ok((runs, ticket)) => self.record(&runs, ticket, (attempt, is_quiet), log, &cancel).await?,
                Err(why) => {
                    log.append(Step::ended(&Report::broken(format!("the worker could not begin the run: {why}")), None))
                        .await?
                }
            };
            if recorded && has_luggage {
                self.broker.remove(&order::luggage_object(id.as_str())).await?;
            }
            Ok(recorded)
        };
        tokio::select! {
            recorded = work => recorded,
            never = listen => never,
        }
    }

    async fn begin(self: &Arc<Self>, id: &RunId, order: Order) -> io::Result<(Arc<Runs>, Ticket)> {
        if order.shared_workspace.as_ref().is_some_and(|path| {
            !(self.shared.iter().any(|root| path.starts_with(root))
                && path.canonicalize().is_ok_and(|real| real == *path)
                && self.runs.equipment.reach.protected_within(path).is_none())
        }) {
            return Err(io::Error::other("workspace-root is not a folder under its --shared-workspace-root"));
        }
        let (runs, profile) = self.set_up(&order).await?;
        if order.has_luggage {
            self.broker.unpack(&order::luggage_object(id.as_str()), runs.directory(id).root).await?;
        }
        let (parcel, id) = (order.parcel(&self.broker).await?, id.clone());
        let start = move || {
            let job = runs.unpack(&id, &order.note, parcel, profile)?;
            Ok((runs.clone(), runs.work_on(id, job, None, |_, _| Ok(())).map_err(io::Error::other)?))
        };
        spawn_blocking(start).await?
    }

    async fn set_up(&self, Order { note, trial, .. }: &Order) -> io::Result<(Arc<Runs>, Arc<Profile>)> {
        let Some(trial @ (source, conditions)) = trial else {
            let profiles = &self.runs.equipment.profiles;
            let usual = profiles.for_model(&note.model).map_err(io::Error::other)?;
            let chosen = if usual.name == note.profile {
                Some(usual)
            } else {
                profiles.choices(&note.model).map_err(io::Error::other)?.into_iter().find(|it| it.name == note.profile)
            };
            return Ok((
                self.runs.clone(),
                chosen.ok_or_else(|| {
                    io::Error::other(format!("it lacks the profile {}; give workers the fronts' flags", note.profile))
                })?,
            ));
        };
        let assemble = async {
            let Equipment { settings, reach, .. } = &self.runs.equipment;
            let (settings, flags) = conditions.over(settings, &self.flags)?;
            let around = Surroundings {
                protected: reach.protected.clone(),
                instructions: conditions.role_prompts.clone(),
                ..Surroundings::default()
            };
            let equipment = Equipment::assemble(&flags, Arc::new(settings), around).await.map_err(io::Error::other)?;
            Runs::new(self.runs.options.without_wrappers(), equipment, None).map(Arc::new)
        };
        let runs =
            self.for_trials.try_get_with_by_ref(conditions, Box::pin(assemble)).await.map_err(io::Error::other)?;
        let load = async {
            Profile::from_text(
                note.profile.as_ref(),
                source,
                &runs.equipment.settings,
                &runs.equipment.profiles.catalogue,
            )
            .map(Arc::new)
        };
        Ok((runs.clone(), self.profiles.try_get_with_by_ref(trial, load).await.map_err(io::Error::other)?))
    }

    /// A run that may be tried again keeps its rows until its end, so that no follower sees two attempts.
    async fn record(
        &self,
        runs: &Runs,
        mut ticket: Ticket,
        (attempt, is_quiet): (u32, bool),
        log: &mut Log,
        cancel: &CancellationToken,
    ) -> io::Result<bool> {
        let id = ticket.id.clone();
        let mut tell = async |waits: bool| {
            let mut batches = runs.rows(&id, waits);
            while let Some(rows) = batches.try_next().await? {
                if !log.append(Step::Rows(rows.join("\n") + "\n")).await? {
                    tracing::warn!(run = %id, "another worker has taken it over");
                    cancel.cancel();
                    return Ok(false);
                }
            }
            io::Result::Ok(true)
        };
        let finish = async {
            let mut report = match cancel.run_until_cancelled(ticket.report()).await {
                Some(report) => report,
                None => runs.cancel(&id).await.map(|()| ticket.report())?.await,
            };
            report.during_shutdown = self.stopping.is_cancelled();
            let (directory, name) = (runs.directory(&id), format!("{id}/{attempt}.tar.gz"));
            // The records come first, so that a huge workspace cannot crowd them out.
            let parts = [directory.trace, directory.outputs, directory.default_workspace]
                .into_iter()
                .filter(|path| path.exists());
            let parts = parts.map(|path| (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), path));
            let cut = self.broker.put_archive(&name, parts.collect()).await?;
            report
                .warnings
                .extend(cut.iter().map(|part| {
                    format!("{part} was not kept whole: a run may leave 1 GiB, in files that can be read")
                }));
            io::Result::Ok((report, name))
        };
        let (is_ours, (report, archive)) =
            tokio::try_join!(async { if is_quiet { Ok(true) } else { tell(true).await } }, finish)?;
        let is_ours = is_ours
            && (!is_quiet || tell(false).await?)
            && log.append(Step::ended(&report, Some(archive.clone()))).await?;
        if !is_ours {
            self.broker.remove(&archive).await?;
        }
        Ok(is_ours)
    }
}
