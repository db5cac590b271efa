//! Which cases are for training, for validation and for the sealed test.

use std::collections::{BTreeMap, HashMap};

use super::Case;
use crate::{eval::EvalError, runs::digest};

/// Places in the adapter's cases.
#[derive(Default)]
pub struct Splits {
    pub train: Vec<usize>,
    pub validation: Vec<usize>,
    pub test: Vec<usize>,
}

/// A task that a suite has twice must not be in two splits, so its groups become one.
pub fn with_twins_grouped(mut cases: Vec<Case>) -> Vec<Case> {
    let mut merged_into = HashMap::<String, String>::new();
    let head = |merged_into: &HashMap<String, String>, group: &String| {
        std::iter::successors(Some(group), |group| merged_into.get(*group)).last().unwrap_or(group).clone()
    };
    let mut first = HashMap::new();
    for case in cases.iter().filter(|case| !case.source.is_empty()) {
        let twin = first.entry((&case.source, &case.answers)).or_insert(&case.group);
        let (own, other) = (head(&merged_into, &case.group), head(&merged_into, twin));
        if own != other {
            merged_into.insert(own, other);
        }
    }
    cases.iter_mut().for_each(|case| case.group = head(&merged_into, &case.group));
    cases
}

impl Splits {
    /// For the original and one candidate on every split.
    pub fn least_evaluations(&self, repeats: u32) -> u64 {
        2 * (self.train.len() + self.validation.len() + self.test.len()) as u64 * u64::from(repeats)
    }

    /// Whole groups are dealt in turn, category by category, in an order that their names fix.
    /// The last `sealed` cases, if any, are the test.
    pub fn deal(cases: &[Case], sealed: usize) -> Result<Self, EvalError> {
        let (open, closed) = cases.split_at(cases.len() - sealed);
        let (mut groups, mut splits) = (BTreeMap::<&str, Vec<usize>>::new(), Self::default());
        open.iter().enumerate().for_each(|(at, case)| groups.entry(&case.group).or_default().push(at));
        if let Some(case) = closed.iter().find(|case| groups.contains_key(&*case.group)) {
            return Err(EvalError(format!("the test's task {}, or its group, is in the training data too", case.id)));
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_cached_key(|(name, members)| (&cases[members[0]].category, digest(&[name.as_bytes()])));
        for (turn, (_, members)) in groups.into_iter().enumerate() {
            let hands = [&mut splits.train, &mut splits.validation, &mut splits.test];
            hands[turn % if sealed > 0 { 2 } else { 3 }].extend(members);
        }
        splits.test.extend(open.len()..cases.len());
        match [&splits.train, &splits.validation, &splits.test].iter().any(|split| split.is_empty()) {
            true => Err(EvalError("there are too few tasks, or groups of them, for three splits".to_owned())),
            false => Ok(splits),
        }
    }
}
