//! What a run knows about its model's context window, and about how full it is.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::policy::Budget;
use crate::{
    config::Settings,
    message::{Entry, estimate_tokens},
};

/// With less room for output than this, a prompt does not fit.
const LEAST_OUTPUT_TOKENS: u64 = 256;
/// No backend's window is smaller than this.
const SMALLEST_WINDOW: u64 = 2048;
/// What Ollama gives a model by default on a small machine.
const USUAL_SMALL_WINDOW: u64 = 4096;

pub struct Window {
    settings: Arc<Settings>,
    /// Prompt and output together, in the backend's tokens.
    tokens: u64,
    last: Option<Count>,
    smallest_read: u64,
    largest_read: u64,
    trusted_up_to: u64,
    truncates: bool,
}

/// The backend's count of the conversation's latest request.
#[derive(Clone, Copy)]
struct Count {
    reported: u64,
    estimate: u64,
    /// A number of messages and the last one's number, if any request that starts with them has at least `floor`.
    prefix: Option<(usize, u64)>,
    floor: u64,
}

fn estimate(messages: &[Arc<Entry>], tools: Option<&RawValue>) -> u64 {
    messages.iter().map(|entry| entry.tokens).sum::<u64>() + tools.map_or(0, |tools| estimate_tokens(tools.get()))
}

impl Window {
    /// `stated` is what the backend has told earlier runs.
    pub fn new(settings: Arc<Settings>, stated: Option<u64>) -> Self {
        Self {
            tokens: settings.max_input_tokens.min(stated.unwrap_or(u64::MAX)),
            settings,
            last: None,
            smallest_read: u64::MAX,
            largest_read: 0,
            trusted_up_to: SMALLEST_WINDOW,
            truncates: false,
        }
    }

    /// The backend's last count, plus an estimate for what has come since.
    pub fn size_of(&self, messages: &[Arc<Entry>], tools: Option<&RawValue>) -> u64 {
        let estimate = estimate(messages, tools);
        match self.last {
            Some(last) if estimate >= last.estimate => last.reported + (estimate - last.estimate),
            Some(last) => estimate * last.reported / last.estimate,
            None => estimate,
        }
    }

    fn reserve(&self) -> u64 {
        self.settings.max_output_tokens.min(self.tokens / 4).max(self.tokens / 10 + LEAST_OUTPUT_TOKENS)
    }

    /// In estimated tokens.
    pub(super) fn room_for_prompt(&self) -> u64 {
        let room = self.tokens.saturating_sub(self.reserve());
        self.last.map_or(room, |last| room.min(room * last.estimate / last.reported))
    }

    pub(super) fn budget(&self, messages: &[Arc<Entry>], tools: Option<&RawValue>) -> Budget {
        let (estimate_now, size) = (estimate(messages, tools), self.size_of(messages, tools).max(1));
        let for_messages = |tokens: u64| (tokens * estimate_now / size).saturating_sub(estimate(&[], tools));
        let trigger = self.tokens.saturating_sub(self.reserve()).min(self.settings.compaction_trigger);
        Budget {
            trigger: for_messages(trigger),
            limit: for_messages(self.largest_prompt()),
            recent: self.settings.recent_tokens,
        }
    }

    /// A tenth is held back, since the size of a prompt is partly a guess.
    fn largest_prompt(&self) -> u64 {
        self.tokens.saturating_sub(LEAST_OUTPUT_TOKENS) * 10 / 11
    }

    pub fn fits(&self, size: u64) -> bool {
        size <= self.largest_prompt()
    }

    /// Some backends refuse a prompt and a cap that together pass the window, however short the reply.
    pub fn output_cap(&self, size: u64, wanted: u64) -> u64 {
        wanted.min(match self.tokens.checked_sub(size) {
            Some(left) if self.fits(size) => left - size / 10,
            Some(left) => left.max(LEAST_OUTPUT_TOKENS),
            None => self.reserve(),
        })
    }

    /// Always shrinks the window, so that trying again ends.
    pub fn overflowed(&mut self, stated: Option<u64>, sent: u64) {
        let sent = sent.min(self.tokens);
        self.tokens = stated.filter(|stated| *stated < sent).unwrap_or(sent * 3 / 4);
    }

    /// The backend read `reported` tokens of `size`. It drops whole messages, so its window can be far larger.
    pub fn truncated(&mut self, reported: u64, size: u64) {
        self.truncates = true;
        self.overflowed(Some(reported.max(self.largest_read).max(USUAL_SMALL_WINDOW).next_power_of_two()), size);
    }

    /// The backend has been shown to read all of a prompt of this size.
    pub fn verified(&mut self, size: u64) {
        self.trusted_up_to = size.next_power_of_two();
    }

    /// An output cap with which a prompt that seems too long is still worth one try, since its size is a guess.
    pub fn last_resort_cap(&self, size: u64) -> Option<u64> {
        (!self.truncates)
            .then(|| self.tokens.saturating_sub(size).max(2 * LEAST_OUTPUT_TOKENS).min(self.settings.max_output_tokens))
    }

    /// Notes the backend's count of a request of the conversation.
    pub fn counted(&mut self, messages: &[Arc<Entry>], tools: Option<&RawValue>, reported: u64) {
        let estimate = estimate(messages, tools).max(1);
        // Chat templates may leave out the reasoning of earlier turns at any time.
        let reasoning = messages.iter().map(|entry| entry.reasoning_bytes() as u64 / 2).sum::<u64>();
        let prefix = messages.last().map(|last| (messages.len(), last.number));
        let floor = self.floor(messages, tools).max(reported.saturating_sub(reasoning));
        (self.smallest_read, self.largest_read) = (self.smallest_read.min(reported), self.largest_read.max(reported));
        // A count that is absurd, as from a stand-in, says nothing about later prompts.
        self.last = (reported * 8 >= estimate).then_some(Count { reported, estimate, prefix, floor });
    }

    /// After a trim, the last count still gives the scale but no longer a floor.
    pub fn trimmed(&mut self) {
        self.last.iter_mut().for_each(|last| last.prefix = None);
    }

    /// The fewest tokens that any tokenizer would count.
    fn floor(&self, messages: &[Arc<Entry>], tools: Option<&RawValue>) -> u64 {
        let extended = self.last.filter(|_| tools.is_some()).and_then(|last| {
            let (length, number) = last.prefix?;
            (messages.get(length - 1)?.number == number).then_some((length, last.floor))
        });
        let (known, floor) = extended.unwrap_or_default();
        floor + messages[known..].iter().map(|entry| entry.fewest_tokens).sum::<u64>()
    }

    /// Whether a count hints that the backend silently read only part of the prompt.
    pub fn doubts(
        &self,
        messages: &[Arc<Entry>],
        tools: Option<&RawValue>,
        reported: u64,
        is_from_ollama: bool,
    ) -> bool {
        let size = self.size_of(messages, tools);
        if size <= self.trusted_up_to || reported < SMALLEST_WINDOW / 16 {
            return false;
        }

        let likely_window = reported.max(SMALLEST_WINDOW).next_power_of_two();
        // A short task can be dropped without the count falling by much. Elsewhere that is too often our own error.
        let stops_at_a_window = match likely_window - reported {
            gap if is_from_ollama => likely_window < size && gap < likely_window / 10,
            gap => likely_window * 11 / 10 < size && gap < 8,
        };
        let is_constant = self.smallest_read == reported && self.largest_read == reported;
        stops_at_a_window || (reported < self.floor(messages, tools) && !is_constant)
    }
}
