//! Which runs may wait, and which may work.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::OptionFuture};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::unconstrained,
};

use super::Owner;
use crate::sandbox::memory_share;

pub struct Admission {
    slots: Arc<Semaphore>,
    /// One for each run that works or waits.
    places: Arc<Semaphore>,
    /// Waiting requests are held in memory, pictures and all.
    waiting_kib: Allowance,
    /// A run at work holds several copies of its request.
    working_mib: Allowance,
    shares: HashMap<Owner, Share>,
}

struct Allowance {
    all: usize,
    free: Arc<Semaphore>,
}

impl Allowance {
    fn new(all: usize) -> Self {
        Self { all, free: Arc::new(Semaphore::new(all)) }
    }

    /// What is larger than the whole may still have it alone.
    fn part(&self, wanted: usize) -> u32 {
        wanted.min(self.all) as u32
    }
}

/// An owner's part of the slots, and the same part of the queue.
struct Share {
    slots: Arc<Semaphore>,
    places: Arc<Semaphore>,
}

/// A run's right to work. It is a value, so that every way out frees it.
#[derive(Default)]
pub struct Slot {
    _permits: [Option<OwnedSemaphorePermit>; 5],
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
            waiting_kib: Allowance::new(memory_share(8) >> 10),
            working_mib: Allowance::new(memory_share(16) >> 20),
            shares: shares.iter().map(|(owner, slots)| (owner.clone(), share(max_working.min(*slots)))).collect(),
        }
    }

    /// Joins the queue, unless that is full. The future gives `None` after `close`.
    pub fn admit(&self, owner: &Owner, bytes: usize) -> Option<impl Future<Output = Option<Slot>> + use<>> {
        let share = self.shares.get(owner);
        let own_place = share.map(|share| share.places.clone().try_acquire_owned()).transpose().ok()?;
        let place = self.places.clone().try_acquire_owned().ok()?;
        let memory = self.waiting_kib.free.clone().try_acquire_many_owned(self.waiting_kib.part(bytes >> 10)).ok()?;
        let room = self.working_mib.free.clone().acquire_many_owned(self.working_mib.part(bytes >> 20));
        let (own_slots, slots) = (share.map(|share| share.slots.clone()), self.slots.clone());
        // A run waits for its owner's share first, so that it holds nobody else up meanwhile.
        let mut turn = Box::pin(unconstrained(async move {
            let own_slot = OptionFuture::from(own_slots.map(Semaphore::acquire_owned)).await.transpose().ok()?;
            let room = room.await.ok()?;
            Some(Slot {
                _permits: [Some(slots.acquire_owned().await.ok()?), own_slot, Some(place), own_place, Some(room)],
            })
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
        Some(Slot { _permits: [Some(self.slots.clone().try_acquire_owned().ok()?), own, None, None, None] })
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
        self.working_mib.free.close();
        self.shares.values().for_each(|share| share.slots.close());
    }
}
