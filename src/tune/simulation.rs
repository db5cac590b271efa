//! The whole search on a simulated model, often enough to count how often it is fooled.

use std::cell::RefCell;

use futures_util::FutureExt;

use super::{ledger::Ledger, *};

const TUNINGS: u64 = 200;
const CASES: usize = 240;
const EDITS: u64 = 16;

/// A configuration is a list of edits. Each case has its own chance, from 20% to 60%, and only `planted` adds to it.
struct Simulated {
    cases: Vec<Case>,
    planted: Option<String>,
    dice: RefCell<fastrand::Rng>,
}

impl Adapter for Simulated {
    fn cases(&self) -> &[Case] {
        &self.cases
    }

    async fn validate(&self, _: &str) -> Result<(), String> {
        Ok(())
    }

    async fn evaluate(&self, text: &str, cases: &[&Case], _: u32, ended: &mut dyn FnMut(Trial)) -> Result<(), String> {
        let gain = if self.planted.as_ref().is_some_and(|edit| text.contains(edit)) { 0.2 } else { 0.0 };
        for case in cases {
            let chance = 0.2 + 0.4 * case.id.parse::<f64>().map_err(|why| why.to_string())? / CASES as f64 + gain;
            let status = if self.dice.borrow_mut().f64() < chance { Verdict::Passed } else { Verdict::Failed };
            ended(Trial { id: case.id.clone(), status, ..Trial::default() });
        }
        Ok(())
    }

    fn levers(&self) -> &str {
        ""
    }

    fn edits(&self, text: &str) -> Vec<Edit> {
        let unused = (0..EDITS).map(|number| format!("<{number}>")).filter(|edit| !text.contains(edit));
        unused.map(|edit| Edit { text: format!("{text}{edit}"), reason: edit }).collect()
    }
}

/// How many tunings claim a gain, and how many of those have the planted edit.
fn claims(is_planted: bool) -> (u64, u64) {
    let cases: Vec<_> =
        (0..CASES).map(|n| Case { id: n.to_string(), group: n.to_string(), ..Case::default() }).collect();
    let tune = |seed: u64| {
        let planted = is_planted.then(|| format!("<{}>", seed % EDITS));
        let model = Simulated { cases: cases.clone(), planted, dice: fastrand::Rng::with_seed(seed).into() };
        let (splits, budget, mut unwatched) = (Splits::deal(&cases, 0).ok()?, Budget::default(), |_: Status| {});
        let mut lab = Lab::new(&model, splits, (DEFAULT_REPEATS, budget), Ledger::default(), &mut unwatched);
        let conclusion = lab.tune("", &Sweep).now_or_never()?.ok()?;
        assert!(conclusion.spent.evaluations <= budget.evaluations);
        let has_it = model.planted.as_ref().is_some_and(|edit| lab.text().contains(edit));
        Some((u64::from(conclusion.is_proven), u64::from(conclusion.is_proven && has_it)))
    };
    (0..TUNINGS)
        .map(|seed| tune(seed).expect("a simulated tuning ends"))
        .fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
}

#[test]
fn noise_is_seldom_taken_for_a_gain() {
    let (claimed, _) = claims(false);
    assert!(claimed <= TUNINGS / 20, "{claimed}");
}

#[test]
fn a_change_worth_twenty_points_is_found_and_proved() {
    let (_, found) = claims(true);
    assert!(found >= TUNINGS * 9 / 10, "{found}");
}
