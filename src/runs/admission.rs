//! Which runs may wait, and which may work.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

/// Waiting requests are held in memory, pictures and all.
const MAX_WAITING_KIB: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
#[error("too many runs are waiting; try again later")]
pub struct QueueFull;

pub struct Admission {
    slots: Semaphore,
    /// One for each run that works or waits.
    places: Arc<Semaphore>,
    waiting_kib: Arc<Semaphore>,
}

/// A run's place in the server. It is a value, so that every way out frees it.
pub struct Place {
    _place: OwnedSemaphorePermit,
    memory: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub fn new(max_working: usize, max_waiting: usize) -> Self {
        Self {
            slots: Semaphore::new(max_working),
            places: Arc::new(Semaphore::new(max_working + max_waiting)),
            waiting_kib: Arc::new(Semaphore::new(MAX_WAITING_KIB)),
        }
    }

    pub fn admit(&self, bytes: usize) -> Result<Place, QueueFull> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| QueueFull)?;
        let memory = self.waiting_kib.clone().try_acquire_many_owned((bytes >> 10) as u32).map_err(|_| QueueFull)?;
        Ok(Place { _place: place, memory: Some(memory) })
    }

    /// Tokio's semaphore is fair, so runs start in the order in which they came. `None` after `close`.
    pub async fn slot(&self, place: &mut Place) -> Option<SemaphorePermit<'_>> {
        let slot = self.slots.acquire().await.ok();
        place.memory = None;
        slot
    }

    pub fn is_closed(&self) -> bool {
        self.slots.is_closed()
    }

    /// No further run starts.
    pub fn close(&self) {
        self.slots.close();
    }
}
