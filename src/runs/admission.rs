//! Which runs may wait, and which may work.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::OptionFuture};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::unconstrained,
};

use super::Owner;

/// Waiting requests are held in memory, pictures and all.
const MAX_WAITING_KIB: usize = 2 << 20;

pub struct Admission {
    slots: Arc<Semaphore>,
    /// One for each run that works or waits.
    places: Arc<Semaphore>,
    waiting_kib: Arc<Semaphore>,
    shares: HashMap<Owner, Share>,
}

/// An owner's part of the slots, and the same part of the queue.
struct Share {
    slots: Arc<Semaphore>,
    places: Arc<Semaphore>,
}

/// A run's right to work. It is a value, so that every way out frees it.
#[derive(Default)]
pub struct Slot {
    _permits: [Option<OwnedSemaphorePermit>; 4],
}

impl Admission {
    pub fn new(max_working: usize, max_waiting: usize, shares: &HashMap<Owner, usize>) -> Self {
        let semaphore = |count| Arc::new(Semaphore::new(count));
        let share = |slots: usize| Share {
            slots: semaphore(slots),
            places: semaphore(slots + max_waiting * slots / max_working),
        };
        Self {
            slots: semaphore(max_working),
            places: semaphore(max_working + max_waiting),
            waiting_kib: semaphore(MAX_WAITING_KIB),
            shares: shares.iter().map(|(owner, slots)| (owner.clone(), share(max_working.min(*slots)))).collect(),
        }
    }

    /// Joins the queue, unless that is full. The future gives `None` after `close`.
    pub fn admit(&self, owner: &Owner, bytes: usize) -> Option<impl Future<Output = Option<Slot>> + use<>> {
        let share = self.shares.get(owner);
        let own_place = share.map(|share| share.places.clone().try_acquire_owned()).transpose().ok()?;
        let place = self.places.clone().try_acquire_owned().ok()?;
        let memory = self.waiting_kib.clone().try_acquire_many_owned((bytes >> 10) as u32).ok()?;
        let (own_slots, slots) = (share.map(|share| share.slots.clone()), self.slots.clone());
        // A run waits for its owner's share first, so that it holds nobody else up meanwhile.
        let mut turn = Box::pin(unconstrained(async move {
            let own_slot = OptionFuture::from(own_slots.map(Semaphore::acquire_owned)).await.transpose().ok()?;
            Some(Slot { _permits: [Some(slots.acquire_owned().await.ok()?), own_slot, Some(place), own_place] })
        }));
        // A semaphore serves in the order of first polls, and tasks do not start in the order of spawning.
        let at_once = turn.as_mut().now_or_never();
        Some(async move {
            let slot = if let Some(slot) = at_once { slot } else { turn.await };
            drop(memory);
            slot
        })
    }

    /// One that nobody is waiting for.
    pub fn spare_slot(&self, owner: &Owner) -> Option<Slot> {
        let own = self.shares.get(owner).map(|share| share.slots.clone().try_acquire_owned()).transpose().ok()?;
        Some(Slot { _permits: [Some(self.slots.clone().try_acquire_owned().ok()?), own, None, None] })
    }

    pub fn has_room(&self) -> bool {
        self.places.available_permits() > 0
    }

    pub fn is_closed(&self) -> bool {
        self.slots.is_closed()
    }

    /// No further run starts.
    pub fn close(&self) {
        self.slots.close();
        self.shares.values().for_each(|share| share.slots.close());
    }
}
