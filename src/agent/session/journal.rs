//! Numbering a run's events, and handing them to every sink.

use crate::agent::{Event, Failure, Purpose, Sink};

pub struct Journal {
    pub sinks: Vec<Box<dyn Sink>>,
    pub events: u64,
    pub round: u64,
    /// A helper is at work.
    pub is_delegated: bool,
}

impl Journal {
    /// A helper's turns are no part of the run's own conversation.
    pub fn label(&self, purpose: Purpose) -> Purpose {
        if self.is_delegated && (purpose.is_conversation() || purpose == Purpose::Example) {
            Purpose::Delegate
        } else {
            purpose
        }
    }

    pub fn emit(&mut self, event: &Event) {
        self.events += 1;
        self.sinks.iter_mut().for_each(|sink| sink.record(self.events, self.round, event));
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        // One sink's failure must not keep the others from recording it.
        self.sinks.iter_mut().map(|sink| sink.flush()).fold(Ok(()), Result::and).map_err(Failure::unrecorded)
    }
}
