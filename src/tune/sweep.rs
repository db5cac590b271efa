//! A search that needs no proposer: the adapter's known edits, thinned by successive halving.

use std::{cmp::Reverse, collections::HashSet};

use super::{
    Adapter, Halt, Lab, Optimiser, Verdict,
    lab::{Draw, Id},
};

const LEAST_DRAWS: usize = 4;
/// No edit is run on the training cases more often than this.
const MOST_PASSES: u32 = 3;
const ROUNDS_WITHOUT_GAIN: u32 = 2;

pub struct Sweep;

impl Optimiser for Sweep {
    async fn search<A: Adapter>(&self, lab: &mut Lab<'_, A>) -> Result<(), Halt> {
        let (mut beaten, mut barren) = (HashSet::new(), 0);
        for round in 0.. {
            let mut edits: Vec<_> = lab.edits().into_iter().filter(|edit| !beaten.contains(&edit.reason)).collect();
            if edits.is_empty() || barren == ROUNDS_WITHOUT_GAIN {
                break;
            }
            let spare = lab.affordable().saturating_sub(lab.cost_of_a_challenge()) as usize;
            // The budget of a stored tuning may be from a release that knew fewer edits.
            if round == 0 {
                edits.truncate((spare / least_for(1)).max(1));
            }
            if spare < least_for(edits.len()) {
                return Err(Halt::Budget);
            }
            let field = edits.into_iter().map(|edit| lab.add(edit)).collect();
            let winner = halve(lab, field, round, spare / 2).await?;
            beaten.insert(lab.candidates[winner].reason.clone());
            barren = if lab.challenge(winner).await? { 0 } else { barren + 1 };
        }
        Ok(())
    }

    fn least_evaluations(&self, adapter: &impl Adapter, text: &str) -> u64 {
        least_for(adapter.edits(text).len()) as u64
    }
}

/// The rungs after the first cost as much again.
fn least_for(edits: usize) -> usize {
    2 * LEAST_DRAWS * edits
}

/// Each rung gets an equal part of `evaluations`, so the fewer are left, the more each is run.
async fn halve<A: Adapter>(
    lab: &mut Lab<'_, A>,
    mut field: Vec<Id>,
    round: u64,
    evaluations: usize,
) -> Result<Id, Halt> {
    let mut order: Vec<usize> = (0..lab.training_cases().len()).collect();
    fastrand::Rng::with_seed(round).shuffle(&mut order);
    let draws: Vec<Draw> =
        (0..MOST_PASSES.max(lab.repeats)).flat_map(|repeat| order.iter().map(move |at| (*at, repeat))).collect();
    let (rungs, mut drawn) = (field.len().next_power_of_two().ilog2() as usize, 0);
    while field.len() > 1 {
        drawn = draws.len().min(drawn + LEAST_DRAWS.max(evaluations / rungs / field.len()));
        let mut ranked = Vec::new();
        for id in field {
            let trials = lab.train(id, &draws[..drawn]).await?;
            let passes = trials.iter().filter(|trial| trial.status == Verdict::Passed).count();
            ranked.push((Reverse(passes), trials.iter().map(|trial| trial.tokens).sum::<u64>(), id));
        }
        // Among equals, the cheaper goes on.
        ranked.sort_unstable();
        for (Reverse(passes), _, id) in ranked.split_off(ranked.len().div_ceil(2)) {
            lab.candidates[id].fate = format!("dropped with {passes} of {drawn}");
        }
        field = ranked.into_iter().map(|(.., id)| id).collect();
    }
    Ok(field[0])
}
