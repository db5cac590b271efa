//! The `Host` that hands runs to workers. It keeps nothing that another front could not fetch too.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{FutureExt, StreamExt, TryFutureExt, future::BoxFuture, stream};
use serde_json::value::to_raw_value;
use tokio::{runtime::Handle, sync::watch, task::spawn_blocking, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Broker, Conditions,
    log::{self, Ending, Log, Reader, Step},
    order::{self, Order},
    shelf::Uploads,
};
use crate::{
    agent::{Outcome, Sink},
    message::to_json,
    runs::{
        Claim, Host, Job, Load, Note, Owner, Record, Report, Rows, RunId, Runs, Shelf, StartError, State, Ticket,
        WorkspaceChoice, replay,
    },
    sandbox,
};

const MAX_INLINE_PARCEL_BYTES: usize = 64 << 10;
const POLL: Duration = Duration::from_secs(1);
const CANCEL_AGAIN: Duration = Duration::from_millis(500);
/// Within this time a key's run is still being queued, even if it cannot be found.
const CLAIM_SECONDS: i64 = 20;
const COPIES_KEPT_FOR: Duration = Duration::from_secs(600);

pub enum Purpose {
    /// Under these canonical folders, every worker sees the same files.
    Serving { shared: Vec<PathBuf> },
    /// Each run's directory and workspace come back, and it leaves nothing behind.
    Evaluating(Conditions),
}

#[derive(Clone)]
pub struct Front {
    broker: Broker,
    purpose: Arc<Purpose>,
    /// Jobs that wait, jobs at work, and workers that wait; or why that is not known.
    depth: watch::Receiver<Result<[usize; 3], String>>,
}

/// On the blocking pool.
pub(super) fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

async fn depth(broker: &Broker) -> Result<[usize; 3], String> {
    let info = broker.queue.get_info().await.map_err(|why| format!("the queue cannot be reached: {why}"))?;
    Ok([info.num_pending as usize, info.num_ack_pending, info.num_waiting])
}

impl Front {
    pub async fn new(broker: Broker, purpose: Purpose) -> Self {
        let (sender, receiver) = watch::channel(depth(&broker).await);
        let front = Self { broker: broker.clone(), purpose: Arc::new(purpose), depth: receiver };
        tokio::spawn(async move {
            while sender.send(depth(&broker).await).is_ok() {
                sleep(POLL).await;
            }
        });
        front
    }

    pub fn has_workers(&self) -> bool {
        self.depth.borrow().as_ref().is_ok_and(|[_, working, waiting]| working + waiting > 0)
    }

    /// Clears a server's runs directory of the copies that have not been used lately. It never returns.
    pub async fn tidy(folder: PathBuf) {
        loop {
            sleep(COPIES_KEPT_FOR / 10).await;
            let is_stale = |entry: &fs::DirEntry| {
                entry
                    .metadata()
                    .and_then(|it| it.modified())
                    .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > COPIES_KEPT_FOR))
            };
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let remove = move |entry: fs::DirEntry| {
                drop(fs::remove_file(entry.path()).or_else(|_| sandbox::remove_tree(&entry.path())))
            };
            let _ = spawn_blocking(move || entries.filter(is_stale).for_each(remove)).await;
        }
    }

    async fn order(&self, id: &RunId, owner: &Owner) -> io::Result<Option<Order>> {
        self.broker.last(&order::topic(owner, id)).await?.map(|entry| Order::read(&entry.payload)).transpose()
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
        let is_shared = |path: &Path| {
            matches!(&*self.purpose, Purpose::Serving { shared } if shared.iter().any(|root| path.starts_with(root)))
                && !path.starts_with(&runs.options.directory)
        };
        let (shared_workspace, may_be_retried) =
            (given_workspace(&job).filter(|path| is_shared(path)), job.keeping.may_be_retried);
        let (parcel, luggage) = runs.pack(job, is_shared)?;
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
            let (topic, note) = (order::topic(&note.owner, id), Note { outputs: None, ..note });
            let order = Order {
                version: order::VERSION,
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
        id: &RunId,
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
        let stopping = cancel.cancelled().then(|()| self.stop(id)).and_then(|()| std::future::pending());
        tokio::select! {
            report = reading => report,
            failed = stopping => failed,
        }
    }

    /// Returns once the run has ended.
    async fn stop(&self, id: &RunId) -> io::Result<()> {
        let mut log = Log::new(&self.broker, id);
        if log.append(Step::ended(&Report::unstarted(Outcome::Cancelled), None)).await? {
            return Ok(());
        }
        let mut pause = CANCEL_AGAIN / 32;
        while !matches!(log.last().await?, Some(Step::Ended(_)) | None) {
            self.broker
                .client
                .publish(log::control(&self.broker, id), Default::default())
                .await
                .map_err(io::Error::other)?;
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
            sandbox::remove_tree(workspace)?;
            fs::rename(left, workspace)?;
        }
        wait(self.forget(id, &Owner::default()))
    }

    async fn forget(&self, id: &RunId, owner: &Owner) -> io::Result<()> {
        let archive = if let Some(Step::Ended(ending)) = Log::new(&self.broker, id).last().await? {
            ending.archive
        } else {
            None
        };
        for topic in [order::topic(owner, id), format!("next.{id}.*"), log::topic(id)] {
            self.broker.delete(&topic).await?;
        }
        for name in [order::parcel_object(id.as_str()), order::luggage_object(id.as_str())].iter().chain(&archive) {
            self.broker.remove(name).await?;
        }
        Ok(())
    }
}

fn given_workspace(job: &Job) -> Option<PathBuf> {
    if let WorkspaceChoice::Given { path, .. } = &job.workspace { Some(path.clone()) } else { None }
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
        if !is_a_trial && !self.load(runs)?.has_room {
            return Err(StartError::QueueFull);
        }
        let (is_detached, workspace) = (job.keeping.is_detached, given_workspace(&job));
        // The run goes on through an outage, so whoever waits for it does too.
        let reader = wait(Log::new(&self.broker.without_giving_up(), &id).read(true))?.from_the_start();
        self.queue(runs, &id, job)?;
        let (front, shared, run) = (self.clone(), runs.clone(), id.clone());
        Ok(runs.await_elsewhere(id, is_detached, async move |cancel| {
            let report = front.await_end(&run, reader, watcher, cancel).await?;
            if is_a_trial {
                spawn_blocking(move || front.bring_back(&shared, &run, workspace.as_deref())).await??;
            }
            Ok(report)
        }))
    }

    fn find(&self, runs: &Runs, id: &RunId, owner: &Owner) -> io::Result<Option<Record>> {
        let mut log = Log::new(&self.broker, id);
        let (Some(order), last) = wait(async { tokio::try_join!(self.order(id, owner), log.last()) })? else {
            return Ok(None);
        };
        let (state, has_begun) = match last {
            None => (State::Queued, false),
            Some(Step::Begun(_) | Step::Rows(_)) => (State::Running, true),
            Some(Step::Ended(ending)) => match *ending {
                Ending { report: Some(report), archive } => (State::Ended(Box::new(report.into())), archive.is_some()),
                Ending { report: None, .. } => (State::Interrupted, true),
            },
        };
        let workspace = has_begun.then(|| order.shared_workspace.unwrap_or(runs.directory(id).default_workspace));
        Ok(Some(Record { id: id.clone(), note: Arc::new(order.note), workspace, state }))
    }

    fn ids(&self, owner: &Owner, after: Option<&RunId>) -> io::Result<Option<Box<dyn Iterator<Item = RunId>>>> {
        let mut names = wait(self.broker.names_under(&format!("job.{}", owner.as_str())))?;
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

    fn cancel<'a>(&'a self, _: &'a Runs, id: &'a RunId) -> BoxFuture<'a, io::Result<()>> {
        self.stop(id).boxed()
    }

    fn fetch(&self, runs: &Runs, id: &RunId) -> io::Result<()> {
        let folder = runs.directory(id).root;
        if fs::File::open(&folder).and_then(|copy| copy.set_modified(SystemTime::now())).is_ok() {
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
        let _ = sandbox::remove_tree(&runs.directory(&record.id).root);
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
        if earlier.is_some_and(|(other, _)| (id.created - other.created).num_seconds() < CLAIM_SECONDS) {
            return Ok(false);
        }
        Ok(wait(self.broker.append(&topic, last.map_or(0, |entry| entry.sequence), "key", claim.line(id).into()))?
            .is_some())
    }

    fn shelf(&self, runs: &Runs, owner: &Owner) -> Box<dyn Shelf> {
        Box::new(Uploads { broker: self.broker.clone(), owner: owner.clone(), folder: runs.options.directory.clone() })
    }

    fn load(&self, runs: &Runs) -> io::Result<Load> {
        self.broker.check_connection()?;
        let [queued, working, waiting] =
            self.depth.borrow().clone().map_err(|why| io::Error::new(io::ErrorKind::NotConnected, why))?;
        Ok(Load { queued, working, has_room: queued < runs.options.max_queued || waiting > 0 })
    }
}
