//! What to cut when the prompt is too long. A pure function of the prompt and the budget.
//!
//! A *group* is a model turn with all that answers it. Groups stay or go whole, so a call never loses its result.

use std::{ops::Range, sync::Arc};

use crate::message::{Entry, Message};

/// The start of an old result that stays beside its pointer.
const EXCERPT_TOKENS: u64 = 30;
/// A shortened message's pointer and framing.
const POINTER_TOKENS: u64 = 70;
/// These stay whole beyond the budget for recent turns, if there is room.
const NEWEST_GROUPS: usize = 3;

/// In the units of `Entry::tokens`.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A prompt above this is trimmed.
    pub trigger: u64,
    /// A prompt above this would be refused.
    pub limit: u64,
    /// How much of the newest turns stays whole.
    pub recent: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Keep,
    /// Cut a result to about this size, or take the pictures out of a user message.
    Shorten {
        tokens: u64,
    },
    /// Replace by the summary.
    Drop,
}

#[derive(Debug)]
pub struct Plan {
    /// One for each message.
    pub fates: Vec<Fate>,
    pub summary_tokens: u64,
}

pub fn starts_a_group(entry: &Entry) -> bool {
    matches!(entry.message, Message::Assistant(_))
}

pub fn task_index(given: &[Arc<Entry>]) -> usize {
    given.iter().rposition(|entry| matches!(entry.message, Message::User(_))).unwrap_or(0)
}

/// The first `given` messages are the system prompt and the client's. `None` if nothing should change.
///
/// A trim frees much of the room at once, since each one costs the backend its cache of the prompt.
pub fn plan(prompt: &[Arc<Entry>], given: usize, budget: Budget) -> Option<Plan> {
    let tokens = |range: Range<usize>| prompt[range].iter().map(|entry| entry.tokens).sum::<u64>();
    let total = tokens(0..prompt.len());
    if total <= budget.trigger {
        return None;
    }
    // The client's earlier turns are part of the task for as long as they leave room to work.
    let earlier = 1..if tokens(0..given) > budget.trigger / 2 { task_index(&prompt[..given]).max(1) } else { 1 };
    let pinned = tokens(0..given) - tokens(earlier.clone());
    // A task that is itself near the trigger must not cause a trim on every turn.
    let room = budget.trigger.saturating_sub(pinned).max(budget.limit.saturating_sub(pinned).min(budget.trigger / 2));
    if total - pinned <= room || pinned >= budget.limit {
        return None;
    }

    let starts: Vec<usize> = (given..prompt.len()).filter(|at| starts_a_group(&prompt[*at])).collect();
    let newest = starts.last().copied().unwrap_or(prompt.len());
    let (mut recent, mut recent_tokens) = (newest, tokens(newest..prompt.len()));
    for (start, count) in starts.iter().rev().zip(1..).skip(1) {
        recent_tokens += tokens(*start..recent);
        if recent_tokens > room / 3 || (recent_tokens > budget.recent && count > NEWEST_GROUPS) {
            break;
        }
        recent = *start;
    }

    let mut fates = vec![Fate::Keep; prompt.len()];
    let size = |fates: &[Fate], range: Range<usize>| range.map(|at| size_after(&prompt[at], fates[at])).sum::<u64>();
    let (comfortable, mut old) = (room * 3 / 5, earlier.chain(given..recent).collect::<Vec<_>>());
    if size(&fates, newest..prompt.len()) > comfortable {
        share_out(&prompt[newest..], &mut fates[newest..], comfortable);
    }
    if size(&fates, newest..prompt.len()) > comfortable {
        old.extend(newest..prompt.len());
    }
    old.iter().for_each(|at| fates[*at] = shortened(&prompt[*at], EXCERPT_TOKENS));
    if size(&fates, 0..prompt.len()) - pinned > comfortable {
        old.iter().for_each(|at| fates[*at] = Fate::Drop);
    }
    fates.iter().any(|fate| *fate != Fate::Keep).then_some(Plan { fates, summary_tokens: room / 5 })
}

/// Fits the newest group, which the model has yet to read, by giving its results equal shares.
fn share_out(group: &[Arc<Entry>], fates: &mut [Fate], room: u64) {
    let is_result = |entry: &Entry| matches!(entry.message, Message::Tool(_));
    let others = |fates: &[Fate]| {
        group
            .iter()
            .zip(fates)
            .filter(|(entry, _)| !is_result(entry))
            .map(|(entry, fate)| size_after(entry, *fate))
            .sum::<u64>()
    };
    if others(fates) > room * 3 / 4 {
        fates.iter_mut().zip(group).for_each(|(fate, entry)| *fate = shortened(entry, 0));
    }
    let share =
        room.saturating_sub(others(fates)) / group.iter().filter(|entry| is_result(entry)).count().max(1) as u64;
    for (fate, entry) in fates.iter_mut().zip(group).filter(|(_, entry)| is_result(entry)) {
        *fate = if entry.tokens > share { shortened(entry, share.saturating_sub(POINTER_TOKENS)) } else { Fate::Keep };
    }
}

fn shortened(entry: &Entry, tokens: u64) -> Fate {
    let is_worth_it = match &entry.message {
        Message::Tool(_) => {
            entry.tokens > tokens + POINTER_TOKENS + if tokens == EXCERPT_TOKENS { POINTER_TOKENS } else { 0 }
        }
        message => message.images().next().is_some(),
    };
    if is_worth_it { Fate::Shorten { tokens } } else { Fate::Keep }
}

fn size_after(entry: &Entry, fate: Fate) -> u64 {
    match (fate, &entry.message) {
        (Fate::Keep, _) => entry.tokens,
        (Fate::Shorten { tokens }, Message::Tool(_)) => tokens + POINTER_TOKENS,
        (Fate::Shorten { .. }, message) => crate::message::estimate_tokens(&message.text()) + POINTER_TOKENS,
        (Fate::Drop, _) => 0,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::message::{Image, Part, ToolCall, ToolResult, Turn};

    fn words(tokens: u64) -> String {
        "abc ".repeat(tokens as usize)
    }

    fn group(text: u64, results: &[u64], with_picture: bool) -> Vec<Message> {
        let call = ToolCall::new("c", "T", Default::default());
        let turn = Turn { text: words(text), calls: vec![call.clone(); results.len()], ..Turn::default() };
        let results = results
            .iter()
            .map(|size| Message::Tool(ToolResult { call: call.clone(), text: words(*size), failed: false }));
        let picture =
            with_picture.then(|| Message::User(vec![Part::Image(Image { path: "p".into(), data_url: String::new() })]));
        [Message::Assistant(turn)].into_iter().chain(results).chain(picture).collect()
    }

    fn size() -> impl Strategy<Value = u64> {
        prop_oneof![8 => 0u64..200, 3 => 200u64..3000, 1 => 3000u64..12_000]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_plan_fits_keeps_the_task_and_parts_no_call_from_its_result(
            history in prop::collection::vec(size(), 1..4),
            groups in prop::collection::vec((size(), prop::collection::vec(size(), 1..4), prop::bool::weighted(0.2)), 0..12),
            trigger in 2000u64..20_000,
            spare in 0u64..20_000,
        ) {
            let mut messages = vec![Message::System(words(100))];
            messages.extend(history.iter().map(|size| Message::user(words(*size))));
            let given = messages.len();
            messages.extend(groups.iter().flat_map(|(text, results, picture)| group(*text, results, *picture)));
            let prompt: Vec<_> = messages.into_iter().map(|message| Arc::new(Entry::new(0, message, 1536))).collect();
            let budget = Budget { trigger, limit: trigger + spare, recent: 2000 };
            let (total, task) = (prompt.iter().map(|entry| entry.tokens).sum::<u64>(), prompt[0].tokens + prompt[given - 1].tokens);

            let Some(Plan { fates, summary_tokens }) = plan(&prompt, given, budget) else {
                prop_assert!(total <= budget.limit || task >= budget.limit);
                return Ok(());
            };
            prop_assert!(total > trigger && fates[0] == Fate::Keep && fates[given - 1] == Fate::Keep);
            let after = prompt.iter().zip(&fates).map(|(entry, fate)| size_after(entry, *fate)).sum::<u64>() + summary_tokens;
            prop_assert!(after <= budget.limit && (after <= trigger || task > trigger / 2));
            let dropped: Vec<bool> = fates[given..].iter().map(|fate| *fate == Fate::Drop).collect();
            for (at, pair) in dropped.windows(2).enumerate().filter(|(_, pair)| pair[0] != pair[1]) {
                prop_assert!(pair[0] && starts_a_group(&prompt[given + at + 1]));
            }
        }
    }
}
