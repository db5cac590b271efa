//! Sessions for the rollouts of one run, and taking the chosen one's steps as the run's own.

use std::{sync::mpsc, time::Duration};

use super::Session;
use crate::{
    agent::{Event, Purpose, Sink},
    message::Message,
    model::{Finish, Leash},
};

/// Rollouts at temperature 0 would all be the same.
const VARIED_TEMPERATURE: f64 = 0.6;

/// A message of a rollout's own work.
pub struct Step {
    round: u64,
    message: Message,
    finish: Option<Finish>,
    took: Option<Duration>,
}

struct Keeper(mpsc::Sender<Step>);

impl Sink for Keeper {
    fn record(&mut self, _: u64, round: u64, event: &Event) {
        if let (Event::Message { entry, purpose, finish, took }, 1..) = (event, round)
            && purpose.is_conversation()
        {
            let _ = self.0.send(Step { round, message: entry.message.clone(), finish: *finish, took: *took });
        }
    }
}

impl Session {
    /// Rollout `number`, from 0, of `count`. They share the run's time, and split its caps on tokens and cost.
    pub fn fork(&self, number: u64, count: u64, mut sinks: Vec<Box<dyn Sink>>) -> (Self, mpsc::Receiver<Step>) {
        let (mut asked, (keeper, steps)) = (self.asked.clone(), mpsc::channel());
        if let Some(seed) = self.parameters.sampling.get("seed").and_then(|seed| seed.as_i64()) {
            asked.sampling.insert("seed".to_owned(), seed.wrapping_add_unsigned(number).into());
        }
        if number > 0 && self.parameters.sampling.get("temperature").and_then(|it| it.as_f64()) == Some(0.0) {
            asked.sampling.insert("temperature".to_owned(), VARIED_TEMPERATURE.into());
        }
        sinks.push(Box::new(Keeper(keeper)));
        let leash = Leash { deadline: self.leash.deadline, cancel: self.leash.cancel.clone() };
        let session = Self::new(self.backend.clone(), &self.profile, self.model.clone(), asked, sinks, leash);
        (Self { sharers: count, ..session }, steps)
    }

    pub(in crate::agent) fn replay(
        &mut self,
        Step { round, message, finish, took }: Step,
    ) -> std::sync::Arc<crate::message::Entry> {
        self.journal.round = round;
        self.record(message, Purpose::Turn, finish, took)
    }

    pub fn is_stopped(&self) -> bool {
        self.leash.cancel.is_cancelled() || tokio::time::Instant::now() >= self.leash.deadline
    }

    pub fn is_cancelled(&self) -> bool {
        self.leash.cancel.is_cancelled()
    }
}
