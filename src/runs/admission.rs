//! Which runs may wait, and which may work.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::unconstrained,
};

/// Waiting requests are held in memory, pictures and all.
const MAX_WAITING_KIB: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
#[error("too many runs are waiting; try again later")]
pub struct QueueFull;

pub struct Admission {
    slots: Arc<Semaphore>,
    /// One for each run that works or waits.
    places: Arc<Semaphore>,
    waiting_kib: Arc<Semaphore>,
}

/// A run's right to work. It is a value, so that every way out frees it.
pub struct Slot {
    _slot: OwnedSemaphorePermit,
    _place: OwnedSemaphorePermit,
}

impl Admission {
    pub fn new(max_working: usize, max_waiting: usize) -> Self {
        let [slots, places, waiting_kib] =
            [max_working, max_working + max_waiting, MAX_WAITING_KIB].map(|count| Arc::new(Semaphore::new(count)));
        Self { slots, places, waiting_kib }
    }

    /// Joins the queue. The future gives `None` after `close`.
    pub fn admit(&self, bytes: usize) -> Result<impl Future<Output = Option<Slot>> + use<>, QueueFull> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| QueueFull)?;
        let memory = self.waiting_kib.clone().try_acquire_many_owned((bytes >> 10) as u32).map_err(|_| QueueFull)?;
        // The semaphore serves in the order of first polls, and tasks do not start in the order of spawning.
        let mut turn = Box::pin(unconstrained(self.slots.clone().acquire_owned()));
        let at_once = turn.as_mut().now_or_never();
        Ok(async move {
            let slot = if let Some(slot) = at_once { slot } else { turn.await };
            drop(memory);
            Some(Slot { _slot: slot.ok()?, _place: place })
        })
    }

    pub fn is_closed(&self) -> bool {
        self.slots.is_closed()
    }

    /// No further run starts.
    pub fn close(&self) {
        self.slots.close();
    }
}
