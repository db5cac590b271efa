//! Where runs work and are kept: in this process and its runs directory, or on other machines.

use std::{io, sync::Arc};

use futures_util::{future::BoxFuture, stream::BoxStream};

use super::{Claim, Job, Owner, Record, RunId, Runs, Shelf, StartError, Ticket};
use crate::agent::Sink;

/// Batches of a trace's rows, each a line of JSON.
pub type Rows = BoxStream<'static, io::Result<Vec<String>>>;

pub struct Load {
    pub queued: usize,
    pub working: usize,
    pub has_room: bool,
}

/// What returns no future may block. An error of the kind `NotConnected` is an outage, which will pass.
pub trait Host: Send + Sync {
    /// Whether even a plain `start` blocks.
    fn is_remote(&self) -> bool;

    fn new_id(&self) -> RunId {
        RunId::new()
    }

    fn start(
        &self,
        runs: &Arc<Runs>,
        id: RunId,
        job: Job,
        watcher: Option<Box<dyn Sink>>,
    ) -> Result<Ticket, StartError>;

    /// Unlisted runs too.
    fn find(&self, runs: &Runs, id: &RunId, owner: &Owner) -> io::Result<Option<Record>>;

    /// Newest first. `None` if `after` is not among them.
    fn ids(&self, owner: &Owner, after: Option<&RunId>) -> io::Result<Option<Box<dyn Iterator<Item = RunId>>>>;

    fn kept_request(&self, runs: &Runs, record: &Record) -> io::Result<Option<Vec<u8>>>;

    /// From the first row. With `waits`, the stream goes on until the run has ended. Does not block.
    fn rows(&self, runs: &Runs, id: &RunId, waits: bool) -> Rows;

    /// Returns once the run has ended.
    fn cancel<'a>(&'a self, runs: &'a Runs, id: &'a RunId, owner: &'a Owner) -> BoxFuture<'a, io::Result<()>>;

    /// Sees to it that what there is of the run's directory is in the runs directory.
    fn fetch(&self, runs: &Runs, id: &RunId) -> io::Result<()>;

    /// The runs that may go on from this one, oldest first.
    fn borrowers(&self, runs: &Runs, id: &RunId) -> io::Result<Vec<RunId>>;

    fn delete(&self, runs: &Runs, record: &Record) -> io::Result<()>;

    /// The run that the key stands for, and whether the request is the same.
    fn claimed(&self, claim: &Claim) -> io::Result<Option<(RunId, bool)>>;

    /// False if another request has just claimed it.
    fn claim(&self, claim: &Claim, id: &RunId) -> io::Result<bool>;

    /// After a refusal. A key whose run cannot be found is free anyway, though perhaps not at once.
    fn release(&self, _claim: &Claim) -> io::Result<()> {
        Ok(())
    }

    fn shelf(&self, runs: &Runs, owner: &Owner) -> Box<dyn Shelf>;

    fn load(&self, runs: &Runs) -> io::Result<Load>;
}
