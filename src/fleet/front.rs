//! The `Host` that hands runs to workers. It keeps nothing that another front could not fetch too.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use async_nats::jetstream::consumer::PullConsumer;
use futures_util::{FutureExt, StreamExt, TryFutureExt, future::BoxFuture, stream};
use parking_lot::Mutex;
use serde_json::value::to_raw_value;
use tokio::{runtime::Handle, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Broker, Conditions,
    log::{self, Ending, Log, Reader, Step},
    order::{self, Order, Stage},
    shares,
    shelf::Uploads,
};
use crate::{
    agent::{Outcome, Sink},
    disk,
    json::to_json,
    pool,
    runs::{
        Claim, Host, Job, Load, Note, Owner, Record, Report, Rows, RunId, Runs, Shelf, StartError, State, Ticket,
        replay,
    },
};

const MAX_INLINE_PARCEL_BYTES: usize = 64 << 10;
const AMPLE_ROOM: usize = 1000;
const ROOM_LASTS: Duration = Duration::from_millis(500);
const CANCEL_AGAIN: Duration = Duration::from_millis(500);
/// Within this time a key's run is still being queued, even if it cannot be found.
const CLAIM_SECONDS: i64 = 20;
const COPIES_KEPT_FOR: Duration = Duration::from_secs(600);

pub enum Purpose {
    /// Under these canonical folders, every worker sees the same files.
    Serving { shared: Vec<PathBuf>, shares: HashMap<Owner, usize> },
    /// Each run's directory and workspace come back, and it leaves nothing behind.
    Evaluating(Conditions),
}

#[derive(Clone)]
pub struct Front {
    broker: Broker,
    purpose: Arc<Purpose>,
    /// By owner.
    shares: Arc<HashMap<String, PullConsumer>>,
    /// When the queue was last seen to be far from full.
    roomy_at: Arc<Mutex<Option<Instant>>>,
}

/// On the blocking pool.
pub(super) fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

/// Whether a copy is there. If so, it stays for another while.
pub(super) fn is_kept(copy: &Path) -> bool {
    fs::set_times(copy, fs::FileTimes::new().set_modified(SystemTime::now())).is_ok()
}

impl Front {
    pub async fn new(broker: Broker, purpose: Purpose) -> io::Result<Self> {
        let shares = if let Purpose::Serving { shares, .. } = &purpose {
            shares::enforce(&broker, shares).await?
        } else {
            HashMap::new()
        };
        // An evaluation has no client to send away.
        let broker = if matches!(purpose, Purpose::Evaluating(_)) { broker.without_giving_up() } else { broker };
        Ok(Self { broker, purpose: Arc::new(purpose), shares: Arc::new(shares), roomy_at: Arc::default() })
    }

    pub async fn has_workers(&self) -> io::Result<bool> {
        self.broker.depth(&self.broker.queue).await.map(|[_, working, waiting]| working + waiting > 0)
    }

    /// A look at the queue is spared while the last one, just now, found it far from full. Blocks.
    fn has_room(&self, runs: &Runs, owner: &Owner) -> io::Result<bool> {
        let (most, roomy_at) = (runs.options.max_queued, || self.roomy_at.lock());
        if let Some(consumer) = self.shares.get(owner.as_str()) {
            let [held, passed_on, _] = wait(self.broker.depth(consumer))?;
            if held + passed_on >= consumer.cached_info().config.max_ack_pending as usize + most {
                return Ok(false);
            }
        }
        if roomy_at().is_some_and(|time| time.elapsed() < ROOM_LASTS) {
            return Ok(true);
        }
        let Load { queued, has_room, .. } = self.load(runs)?;
        *roomy_at() = (queued + AMPLE_ROOM <= most).then(Instant::now);
        Ok(has_room)
    }

    /// Clears a server's runs directory of the copies that have not been used lately. It never returns.
    pub async fn tidy(folder: PathBuf) {
        loop {
            let is_stale = |entry: &fs::DirEntry| {
                entry
                    .metadata()
                    .and_then(|it| it.modified())
                    .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > COPIES_KEPT_FOR))
            };
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let remove = move |entry: fs::DirEntry| {
                drop(fs::remove_file(entry.path()).or_else(|_| disk::remove_tree(&entry.path())))
            };
            let _ = pool::run(move || entries.filter(is_stale).for_each(remove)).await;
            sleep(COPIES_KEPT_FOR / 10).await;
        }
    }

    async fn order(&self, id: &RunId, owner: &Owner) -> io::Result<Option<Order>> {
        for stage in Stage::ALL {
            if let Some(entry) = self.broker.last(&stage.topic(owner, id)).await? {
                return Order::read(&entry.payload).map(Some);
            }
        }
        Ok(None)
    }

    async fn is_deleted(&self, id: &RunId) -> io::Result<bool> {
        Ok(matches!(Log::new(&self.broker, id).last().await?, Some(Step::Ended(ending)) if ending.is_erased))
    }

    fn shared_workspace(&self, runs: &Runs, job: &Job) -> Option<PathBuf> {
        let (Purpose::Serving { shared, .. }, Some(path)) = (&*self.purpose, job.given_workspace()) else {
            return None;
        };
        (shared.iter().any(|root| path.starts_with(root)) && !path.starts_with(&runs.options.directory))
            .then(|| path.clone())
    }

    /// The job is accepted once this has returned. Blocks.
    fn queue(&self, runs: &Runs, id: &RunId, job: Job) -> io::Result<()> {
        let (note, trial) = (
            Note::of(&job),
            if let Purpose::Evaluating(it) = &*self.purpose {
                Some((job.profile.source.clone(), it.clone()))
            } else {
                None
            },
        );
        let (shared_workspace, may_be_retried) = (self.shared_workspace(runs, &job), job.keeping.may_be_retried);
        let (parcel, luggage) = runs.pack(job, shared_workspace.is_some())?;
        let (parcel, has_luggage, broker) = (to_raw_value(&parcel)?, !luggage.is_empty(), &self.broker);
        wait(async {
            let parts = luggage.into_iter().map(|(name, path)| (name.to_owned(), path)).collect();
            if has_luggage && !broker.put_archive(&order::luggage_object(id.as_str()), parts).await?.is_empty() {
                return Err(io::Error::other("its workspace is over 1 GiB, or cannot be read whole"));
            }
            let is_inline = parcel.get().len() <= MAX_INLINE_PARCEL_BYTES;
            if !is_inline {
                broker.put(&order::parcel_object(id.as_str()), || async { Ok(parcel.get().as_bytes()) }).await?;
            }
            if let Some(previous) = &note.previous {
                broker.append(&format!("next.{previous}.{id}"), 0, "next", Default::default()).await?;
            }
            let stage = if self.shares.contains_key(note.owner.as_str()) { Stage::Held } else { Stage::Queued };
            let (topic, note) = (stage.topic(&note.owner, id), Note { outputs: None, ..note });
            let order = Order {
                version: trial.as_ref().map_or(1, |(_, conditions)| conditions.version()),
                id: id.to_string(),
                note,
                shared_workspace,
                parcel: is_inline.then_some(parcel),
                has_luggage,
                may_be_retried,
                trial,
            };
            let stored = broker.append(&topic, 0, "job", to_json(&order).into()).await?;
            stored.map(drop).ok_or_else(|| io::Error::other("another run has its id"))
        })
    }

    async fn await_end(
        &self,
        (id, owner): (&RunId, &Owner),
        mut reader: Reader,
        mut watcher: Option<Box<dyn Sink>>,
        cancel: CancellationToken,
    ) -> io::Result<Report> {
        let reading = async {
            loop {
                match (reader.next().await?, &mut watcher) {
                    (Some(Step::Rows(rows)), Some(watcher)) => rows.lines().for_each(|row| replay(row, &mut **watcher)),
                    (Some(Step::Ended(ending)), _) => {
                        return Ok(ending.report.map_or_else(Report::interrupted, Report::from));
                    }
                    (Some(_), _) => {}
                    (None, _) => return Ok(Report::interrupted()),
                }
            }
        };
        let mut reading = std::pin::pin!(reading);
        match cancel.run_until_cancelled(&mut reading).await {
            Some(report) => report,
            None => self.stop(id, owner).and_then(|()| reading).await,
        }
    }

    /// Returns once the run has ended.
    async fn stop(&self, id: &RunId, owner: &Owner) -> io::Result<()> {
        let mut log = Log::new(&self.broker, id);
        if log.append(Step::ended(&Report::unstarted(Outcome::Cancelled), None)).await? {
            let Some(order) = self.order(id, owner).await? else { return Ok(()) };
            self.broker.append(&Stage::Withdrawn.topic(owner, id), 0, "job", to_json(&order).into()).await?;
            self.broker.delete(&Stage::Queued.topic(owner, id)).await?;
            return self.broker.delete(&Stage::Held.topic(owner, id)).await;
        }
        let (mut pause, mut heard) = (CANCEL_AGAIN / 32, Instant::now());
        while !matches!(log.last().await?, Some(Step::Ended(_)) | None) {
            if log::hail(&self.broker, id, "cancel").await {
                heard = Instant::now();
            } else if heard.elapsed() > self.broker.lease() {
                // No worker may be free to find that out.
                log.append(Step::Ended(Box::default())).await?;
            }
            sleep(pause).await;
            pause = CANCEL_AGAIN.min(pause * 2);
        }
        Ok(())
    }

    /// Blocks.
    fn bring_back(&self, runs: &Runs, id: &RunId, workspace: Option<&Path>) -> io::Result<()> {
        self.fetch(runs, id)?;
        let left = runs.directory(id).default_workspace;
        if let Some(workspace) = workspace.filter(|_| left.exists()) {
            disk::remove_tree(workspace)?;
            fs::rename(left, workspace)?;
        }
        wait(self.forget(id, &Owner::default()))
    }

    async fn forget(&self, id: &RunId, owner: &Owner) -> io::Result<()> {
        let archive = if let Some(Step::Ended(ending)) = Log::new(&self.broker, id).erase().await? {
            ending.archive
        } else {
            None
        };
        for topic in Stage::ALL.map(|stage| stage.topic(owner, id)).into_iter().chain([format!("next.{id}.*")]) {
            self.broker.delete(&topic).await?;
        }
        for name in [order::parcel_object(id.as_str()), order::luggage_object(id.as_str())].iter().chain(&archive) {
            self.broker.remove(name).await?;
        }
        Ok(())
    }
}

/// A worker's own path to a workspace means nothing to a client, and is gone when the run ends.
fn seen_from_here(report: Report, workspace: &Path) -> Report {
    Report { workspace: report.workspace.as_ref().map(|_| workspace.to_owned()), ..report }
}

impl Host for Front {
    fn is_remote(&self) -> bool {
        true
    }

    fn new_id(&self) -> RunId {
        RunId::in_order()
    }

    fn start(
        &self,
        runs: &Arc<Runs>,
        id: RunId,
        job: Job,
        watcher: Option<Box<dyn Sink>>,
    ) -> Result<Ticket, StartError> {
        let is_a_trial = matches!(*self.purpose, Purpose::Evaluating(_));
        if !is_a_trial && !self.has_room(runs, &job.owner)? {
            return Err(StartError::QueueFull);
        }
        let (is_detached, workspace, owner) =
            (job.keeping.is_detached, job.given_workspace().cloned(), job.owner.clone());
        // The run goes on through an outage, so whoever waits for it does too.
        let reader = wait(Log::new(&self.broker.without_giving_up(), &id).read(true))?.before_its_run();
        let seen_at = self.shared_workspace(runs, &job).unwrap_or(runs.directory(&id).default_workspace);
        self.queue(runs, &id, job)?;
        let (front, shared, run) = (self.clone(), runs.clone(), id.clone());
        Ok(runs.await_elsewhere(id, is_detached, async move |cancel| {
            let report = front.await_end((&run, &owner), reader, watcher, cancel).await?;
            if is_a_trial {
                pool::run(move || front.bring_back(&shared, &run, workspace.as_deref())).await??;
            }
            Ok(seen_from_here(report, &seen_at))
        }))
    }

    fn find(&self, runs: &Runs, id: &RunId, owner: &Owner) -> io::Result<Option<Record>> {
        let mut log = Log::new(&self.broker, id);
        let (Some(order), last) = wait(async { tokio::try_join!(self.order(id, owner), log.last()) })? else {
            return Ok(None);
        };
        let workspace = order.shared_workspace.unwrap_or(runs.directory(id).default_workspace);
        let (state, has_begun) = match last {
            None => (State::Queued, false),
            Some(Step::Begun(_) | Step::Rows(_)) => (State::Running, true),
            Some(Step::Ended(ending)) => match *ending {
                Ending { report: Some(report), archive, .. } => {
                    (State::Ended(Box::new(seen_from_here(report.into(), &workspace))), archive.is_some())
                }
                Ending { report: None, .. } => (State::Interrupted, true),
            },
        };
        let workspace = has_begun.then_some(workspace);
        Ok(Some(Record { id: id.clone(), note: Arc::new(order.note), workspace, state }))
    }

    fn ids(&self, owner: &Owner, after: Option<&RunId>) -> io::Result<Option<Box<dyn Iterator<Item = RunId>>>> {
        let each = Stage::ALL.map(async |stage| self.broker.names_under(&stage.topics_of(owner.as_str())).await);
        let mut names = wait(futures_util::future::try_join_all(each))?.concat();
        names.sort();
        names.dedup();
        names.truncate(after.map_or(names.len(), |after| names.partition_point(|name| **name < *after.as_str())));
        Ok(Some(Box::new(names.into_iter().rev().filter_map(|name| RunId::parse(&name)))))
    }

    fn kept_request(&self, _: &Runs, record: &Record) -> io::Result<Option<Vec<u8>>> {
        let Some(order) = wait(self.order(&record.id, &record.note.owner))? else { return Ok(None) };
        Ok(wait(order.parcel(&self.broker))?.request.map(String::into_bytes))
    }

    fn rows(&self, _: &Runs, id: &RunId, waits: bool) -> Rows {
        let next = async |mut reader: Reader| loop {
            match reader.next().await? {
                Some(Step::Rows(rows)) => return Ok(Some((rows.lines().map(str::to_owned).collect(), reader))),
                Some(_) => {}
                None => return Ok(None),
            }
        };
        let broker = if waits { self.broker.without_giving_up() } else { self.broker.clone() };
        Log::new(&broker, id)
            .read(waits)
            .map_ok(move |reader| stream::try_unfold(reader, next))
            .try_flatten_stream()
            .boxed()
    }

    fn cancel<'a>(&'a self, _: &'a Runs, id: &'a RunId, owner: &'a Owner) -> BoxFuture<'a, io::Result<()>> {
        self.stop(id, owner).boxed()
    }

    fn fetch(&self, runs: &Runs, id: &RunId) -> io::Result<()> {
        let folder = runs.directory(id).root;
        if is_kept(&folder) {
            return Ok(());
        }
        let Some(Step::Ended(ending)) = wait(Log::new(&self.broker, id).last())? else { return Ok(()) };
        let Some(archive) = ending.archive else { return Ok(()) };
        fs::create_dir_all(&runs.options.directory)?;
        let draft = tempfile::tempdir_in(&runs.options.directory)?;
        wait(self.broker.unpack(&archive, draft.path().to_owned()))?;
        fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
    }

    fn borrowers(&self, _: &Runs, id: &RunId) -> io::Result<Vec<RunId>> {
        Ok(wait(self.broker.names_under(&format!("next.{id}")))?.iter().filter_map(|name| RunId::parse(name)).collect())
    }

    fn delete(&self, runs: &Runs, record: &Record) -> io::Result<()> {
        let _ = disk::remove_tree(&runs.directory(&record.id).root);
        wait(self.forget(&record.id, &record.note.owner))
    }

    fn claimed(&self, claim: &Claim) -> io::Result<Option<(RunId, bool)>> {
        Ok(wait(self.broker.last(&format!("key.{}", claim.key)))?
            .and_then(|entry| claim.read(&String::from_utf8_lossy(&entry.payload))))
    }

    fn claim(&self, claim: &Claim, id: &RunId) -> io::Result<bool> {
        let topic = format!("key.{}", claim.key);
        let last = wait(self.broker.last(&topic))?;
        let earlier = last.as_ref().and_then(|entry| claim.read(&String::from_utf8_lossy(&entry.payload)));
        if let Some((other, _)) =
            earlier.filter(|(other, _)| (id.created - other.created).num_seconds() < CLAIM_SECONDS)
            && !wait(self.is_deleted(&other))?
        {
            return Ok(false);
        }
        Ok(wait(self.broker.append(&topic, last.map_or(0, |entry| entry.sequence), "key", claim.line(id).into()))?
            .is_some())
    }

    fn release(&self, claim: &Claim) -> io::Result<()> {
        wait(self.broker.delete(&format!("key.{}", claim.key)))
    }

    fn shelf(&self, runs: &Runs, owner: &Owner) -> Box<dyn Shelf> {
        Box::new(Uploads { broker: self.broker.clone(), owner: owner.clone(), folder: runs.options.directory.clone() })
    }

    fn load(&self, runs: &Runs) -> io::Result<Load> {
        let [queued, working, waiting] = wait(self.broker.depth(&self.broker.queue))?;
        Ok(Load { queued, working, has_room: queued < runs.options.max_queued || waiting > 0 })
    }
}
