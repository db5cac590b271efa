//! Running cases within the budget, and keeping errors of the infrastructure apart from failures.

use std::{collections::HashMap, time::Instant};

use serde::Serialize;

use super::{Draw, Id, Lab, ORIGINAL, Status};
use crate::{
    eval::EvalError,
    tune::{Adapter, Case, Halt, Trial, Verdict, ledger::Measured},
};

const TRIES: usize = 2;
/// Of the cases that were run at once. More than this share of lasting errors is an outage.
const MOST_ERRORS: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct Budget {
    pub evaluations: u64,
    pub tokens: Option<u64>,
    pub seconds: Option<f64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { evaluations: 5000, tokens: None, seconds: None }
    }
}

/// By the ledger, so it is the same however often the job was resumed.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Spent {
    pub evaluations: u64,
    pub tokens: u64,
    pub seconds: f64,
}

impl Spent {
    fn add(&mut self, measured: &Measured) {
        *self = Self {
            evaluations: self.evaluations + 1,
            tokens: self.tokens + measured.trial.tokens,
            seconds: self.seconds + measured.seconds,
        };
    }
}

impl<A: Adapter> Lab<'_, A> {
    pub fn cost_of_a_challenge(&self) -> u64 {
        (self.splits.train.len() + self.splits.validation.len()) as u64 * u64::from(self.repeats)
    }

    pub(super) fn cost_of_the_test(&self) -> u64 {
        2 * self.splits.test.len() as u64 * u64::from(self.repeats)
    }

    /// The evaluations that are left beside the test's, if each costs what the original's did.
    pub fn affordable(&self) -> u64 {
        let in_evaluations = |left: f64, of_baseline: f64| {
            if of_baseline > 0.0 { (left / of_baseline * self.baseline.evaluations as f64) as u64 } else { u64::MAX }
        };
        let left = [
            Some(self.budget.evaluations.saturating_sub(self.spent.evaluations)),
            self.budget
                .tokens
                .map(|most| in_evaluations(most.saturating_sub(self.spent.tokens) as f64, self.baseline.tokens as f64)),
            self.budget.seconds.map(|most| in_evaluations(most - self.spent.seconds, self.baseline.seconds)),
        ];
        left.into_iter().flatten().min().unwrap_or_default().saturating_sub(self.cost_of_the_test())
    }

    /// Where the job ends if it uses its whole budget. That is not known until the baseline has been measured.
    pub(super) fn most_evaluations(&self) -> u64 {
        if self.spent.evaluations < self.cost_of_a_challenge() {
            return self.cost_of_a_challenge();
        }
        self.end_of_the_test.unwrap_or(self.spent.evaluations + self.affordable() + self.cost_of_the_test())
    }

    /// In the order of `draws`.
    pub(super) async fn measure(&mut self, id: Id, draws: &[Draw], doing: &str) -> Result<Vec<Trial>, Halt> {
        let (cases, digest) = (self.adapter.cases(), self.candidates[id].digest.clone());
        let mut new: Vec<Draw> = draws.iter().filter(|draw| !self.counted.contains(&(id, **draw))).copied().collect();
        if self.end_of_the_test.is_none() && new.len() as u64 > self.affordable() {
            return Err(Halt::Budget);
        }
        new.sort_unstable_by_key(|(at, repeat)| (*repeat, *at));
        for batch in new.chunk_by(|a, b| a.1 == b.1) {
            let (repeat, doing) = (batch[0].1, format!("{doing} candidate {id}"));
            let missing = batch
                .iter()
                .map(|(at, _)| &cases[*at])
                .filter(|case| self.ledger.trial(&digest, &case.id, repeat).is_none());
            self.run(id, (missing.collect(), batch.len()), repeat, &doing).await?;
            for draw in batch {
                let Some(measured) = self.ledger.trial(&digest, &cases[draw.0].id, repeat) else { continue };
                self.counted.insert((id, *draw));
                self.spent.add(measured);
                if id == ORIGINAL {
                    self.baseline.add(measured);
                }
                if measured.trial.status != Verdict::Error && self.splits.train.contains(&draw.0) {
                    let (passes, trials) = &mut self.candidates[id].train;
                    (*passes, *trials) = (*passes + u64::from(measured.trial.status == Verdict::Passed), *trials + 1);
                }
            }
        }
        let found =
            |(at, repeat): &Draw| self.ledger.trial(&digest, &cases[*at].id, *repeat).map(|it| it.trial.clone());
        Ok(draws.iter().map(|draw| found(draw).unwrap_or_default()).collect())
    }

    /// Leaves a trial of each case in the ledger. They are what a batch of `asked` still lacks.
    async fn run(
        &mut self,
        id: Id,
        (mut cases, asked): (Vec<&Case>, usize),
        repeat: u32,
        doing: &str,
    ) -> Result<(), EvalError> {
        let most = self.most_evaluations();
        let Self { adapter, ledger, watch, candidates, .. } = self;
        let (candidate, mut spent) = (&candidates[id], self.spent);
        let (mut since, mut why, mut unsaved) = (Instant::now(), String::new(), Ok(()));
        for _ in 0..TRIES {
            if cases.is_empty() {
                return Ok(());
            }
            watch(Status::At { doing, done: spent.evaluations, most });
            let mut open: HashMap<&str, &Case> = cases.iter().map(|case| (&*case.id, *case)).collect();
            let mut ended = |trial: Trial| match trial.status {
                Verdict::Error => why = trial.message,
                _ if open.remove(&*trial.id).is_none() => {}
                status => {
                    let seconds = std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64();
                    let trial = if status == Verdict::Passed { Trial { trace: String::new(), ..trial } } else { trial };
                    let measured = Measured { of: candidate.digest.clone(), repeat, seconds, trial };
                    spent.add(&measured);
                    watch(Status::At { doing, done: spent.evaluations, most });
                    unsaved = std::mem::replace(&mut unsaved, Ok(())).and(ledger.add_trial(measured));
                }
            };
            let crashed = adapter.evaluate(&candidate.text, &cases, repeat, &mut ended).await;
            why = crashed.err().unwrap_or(why);
            std::mem::replace(&mut unsaved, Ok(()))?;
            cases.retain(|case| open.contains_key(&*case.id));
        }
        let is_known = |case: &Case| {
            let before = ledger.trial(&candidates[ORIGINAL].digest, &case.id, 0);
            id != ORIGINAL && before.is_some_and(|it| it.trial.status == Verdict::Error)
        };
        let (known, new): (Vec<&Case>, Vec<&Case>) = cases.iter().partition(|case| is_known(case));
        // If the original can run the same case just now, the errors are the candidate's own doing.
        let mut original_works = false;
        if let Some(first) = new.first().filter(|_| id != ORIGINAL) {
            let _ = adapter
                .evaluate(&candidates[ORIGINAL].text, &[first], repeat, &mut |trial| {
                    original_works = trial.status != Verdict::Error
                })
                .await;
        }
        if !original_works && new.len() as f64 > MOST_ERRORS * asked as f64 {
            return Err(EvalError(format!("the suite could not run {} of {asked} task(s): {why}", cases.len())));
        }
        let status = if original_works { Verdict::Failed } else { Verdict::Error };
        let seconds = since.elapsed().as_secs_f64() / cases.len() as f64;
        let mut judged = known.iter().map(|case| (case, Verdict::Error)).chain(new.iter().map(|case| (case, status)));
        judged.try_for_each(|(case, status)| {
            let trial = Trial { id: case.id.clone(), status, message: why.clone(), ..Trial::default() };
            ledger.add_trial(Measured { of: candidate.digest.clone(), repeat, seconds, trial })
        })
    }
}
