//! Noticing a model that goes round in circles.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use crate::message::ToolResult;

#[derive(Default)]
pub struct Repeats {
    hasher: RandomState,
    seen: HashSet<u64>,
    /// Seen before a trim.
    trimmed: HashSet<u64>,
    /// Seen again after one.
    forgiven: HashSet<u64>,
    round_had_news: bool,
    stale_rounds: u64,
}

#[derive(PartialEq)]
pub enum Verdict {
    Fine,
    Tell,
    Stop,
}

impl Repeats {
    /// Waiting for something to change is work, even when it has not changed yet.
    pub fn note(&mut self, result: &ToolResult, was_waiting: bool) {
        let hash = self.hasher.hash_one((&result.call.name, result.call.arguments.as_ref().ok(), &result.text));
        let is_new = self.seen.insert(hash) && (!self.trimmed.contains(&hash) || self.forgiven.insert(hash));
        self.round_had_news |= is_new || was_waiting;
    }

    /// Halfway to `most` rounds in a row with nothing new, the model is told so.
    pub fn end_round(&mut self, most: u64) -> Verdict {
        self.stale_rounds = if std::mem::take(&mut self.round_had_news) { 0 } else { self.stale_rounds + 1 };
        match self.stale_rounds {
            stale if stale >= most => Verdict::Stop,
            stale if stale >= most.div_ceil(2) => Verdict::Tell,
            _ => Verdict::Fine,
        }
    }

    /// After a trim, the model may well need to see an old result again, once.
    pub fn forget(&mut self) {
        self.trimmed.extend(self.seen.drain());
    }
}
