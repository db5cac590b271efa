//! A run's link to its model: the budget, the numbering of events, and the sum of what was used.

mod journal;
mod rollout;
mod truncation;

use std::{mem::replace, sync::Arc, time::Duration};

use serde_json::value::RawValue;
use tokio::time::Instant;

use self::journal::Journal;
pub use self::rollout::Step;
use super::{
    Compaction, Event, Failure, Limit, ModelCall, Outcome, Purpose, Sink, Stop, context::Window, profile::Profile,
};
use crate::{
    config::Settings,
    message::{Entry, Message, ToolResult, Usage},
    model::{Backend, Fault, Finish, Leash, ModelError, Notice, Parameters, Reply, Request},
};

pub struct Session {
    backend: Arc<Backend>,
    profile: Arc<Profile>,
    model: String,
    asked: Parameters,
    /// These and the window belong to the agent that is at work, which may be a helper.
    settings: Arc<Settings>,
    parameters: Parameters,
    journal: Journal,
    pub(super) leash: Leash,
    pub(super) window: Window,
    model_calls: u64,
    /// How many sessions share the caps on tokens and cost.
    sharers: u64,
    pub usage: Usage,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub purpose: Purpose,
    pub messages: &'a [Arc<Entry>],
    pub tools: Option<&'a Arc<RawValue>>,
    pub may_call: bool,
    pub prefers_shell: bool,
    pub expects_json: bool,
    pub max_tokens: Option<u64>,
}

impl<'a> Ask<'a> {
    pub fn new(purpose: Purpose, messages: &'a [Arc<Entry>]) -> Self {
        Self {
            purpose,
            messages,
            tools: None,
            may_call: purpose == Purpose::Turn,
            prefers_shell: false,
            expects_json: false,
            max_tokens: None,
        }
    }
}

/// What a helper's work sets aside.
pub(super) struct Parent {
    settings: Arc<Settings>,
    parameters: Parameters,
    window: Window,
    deadline: Instant,
}

impl Session {
    /// `asked` is what the request itself gave.
    pub fn new(
        backend: Arc<Backend>,
        profile: &Arc<Profile>,
        model: String,
        asked: Parameters,
        sinks: Vec<Box<dyn Sink>>,
        leash: Leash,
    ) -> Self {
        let parameters = profile.parameters(&asked);
        Self {
            leash,
            window: Window::new(profile.settings.clone(), backend.stated_window(&model, &parameters)),
            backend,
            profile: profile.clone(),
            settings: profile.settings.clone(),
            model,
            parameters,
            asked,
            journal: Journal { sinks, events: 0, round: 0, is_delegated: false },
            model_calls: 0,
            sharers: 1,
            usage: Usage::default(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn descend(&mut self, profile: &Profile) -> Parent {
        self.journal.is_delegated = true;
        let parameters = profile.parameters(&self.asked);
        let window = Window::new(profile.settings.clone(), self.backend.stated_window(&self.model, &parameters));
        Parent {
            settings: replace(&mut self.settings, profile.settings.clone()),
            parameters: replace(&mut self.parameters, parameters),
            window: replace(&mut self.window, window),
            deadline: self.leash.deadline,
        }
    }

    pub(super) fn ascend(&mut self, parent: Parent) {
        self.journal.is_delegated = false;
        Parent {
            settings: self.settings,
            parameters: self.parameters,
            window: self.window,
            deadline: self.leash.deadline,
        } = parent;
    }

    pub(super) fn is_delegated(&self) -> bool {
        self.journal.is_delegated
    }

    pub(super) fn is_blind(&self) -> bool {
        self.backend.has_refused_pictures(&self.model, &self.parameters)
    }

    pub fn rounds(&self) -> u64 {
        self.journal.round
    }

    pub fn cost(&self) -> Option<f64> {
        self.profile.prices.map(|prices| prices.of(self.usage))
    }

    /// The run's limits cover its helpers too. `rounds` are those of the agent that is at work.
    pub(super) fn check_budget(&self, rounds: u64) -> Result<(), Stop> {
        let (most, tokens) = (&self.profile.settings, self.usage.prompt_tokens + self.usage.completion_tokens);
        let limits = [
            (Limit::Rounds, self.journal.round >= most.max_rounds || rounds >= self.settings.max_rounds),
            (Limit::ModelCalls, self.model_calls >= most.max_model_calls),
            (Limit::Time, Instant::now() >= self.leash.deadline),
            (Limit::Tokens, most.max_run_tokens.is_some_and(|most| tokens * self.sharers >= most)),
            (Limit::Cost, most.max_run_cost.is_some_and(|most| self.cost() >= Some(most / self.sharers as f64))),
        ];
        limits.into_iter().find(|(_, reached)| *reached).map_or(Ok(()), |(limit, _)| Err(Stop::Limit(limit)))
    }

    pub(super) fn begin_round(&mut self) {
        self.journal.round += 1;
    }

    /// An answer is worth waiting for even after the run's time is up.
    pub fn allow_one_more_call(&mut self) {
        self.leash.deadline = self.leash.deadline.max(Instant::now() + self.settings.model_timeout);
    }

    pub fn add(&mut self, message: Message, purpose: Purpose) -> Arc<Entry> {
        self.record(message, purpose, None, None)
    }

    pub(super) fn add_result(&mut self, result: ToolResult, took: Duration) -> Arc<Entry> {
        self.record(Message::Tool(result), Purpose::Turn, None, Some(took))
    }

    fn record(
        &mut self,
        message: Message,
        purpose: Purpose,
        finish: Option<Finish>,
        took: Option<Duration>,
    ) -> Arc<Entry> {
        let entry = Arc::new(Entry::new(self.journal.events + 1, message, self.settings.tokens_per_image));
        self.journal.emit(&Event::Message { entry: &entry, purpose: self.journal.label(purpose), finish, took });
        entry
    }

    pub(super) fn compacted(&mut self, prompt: &[Arc<Entry>], compaction: &Compaction) {
        self.window.trimmed();
        self.journal.emit(&Event::Compacted { prompt, compaction, is_delegated: self.journal.is_delegated });
    }

    /// Calls the model, and records every attempt and the reply.
    pub async fn ask(&mut self, ask: Ask<'_>) -> Result<(Arc<Entry>, Finish), Stop> {
        let size = self.window.size_of(ask.messages, ask.tools.map(|tools| &**tools));
        // A last turn may go without them, so they cannot be counted on.
        let tools = ask.tools.filter(|_| ask.may_call).map(|tools| &**tools);
        let reply = loop {
            let cap = self.window.output_cap(size, ask.max_tokens.unwrap_or(self.settings.max_output_tokens));
            match self.send(&ask, cap).await? {
                Ok(reply) => break reply,
                Err(error) => match error.fault {
                    Fault::Overflow { window } => {
                        self.window.overflowed(window, size + cap);
                        // If the prompt fits the smaller window, it was only the output cap that did not.
                        if !self.window.fits(size) {
                            return Err(error.into());
                        }
                    }
                    _ => return Err(error.into()),
                },
            }
        };

        let Reply { turn, finish, usage, is_from_ollama } = reply;
        if let Some(usage) =
            usage.filter(|usage| self.window.doubts(ask.messages, tools, usage.prompt_tokens, is_from_ollama))
        {
            self.record(Message::Assistant(turn.clone()), Purpose::Check, Some(finish), None);
            self.check_for_truncation(&ask, usage, size).await.inspect_err(|_| self.usage += usage)?;
        }
        let entry = self.record(Message::Assistant(turn), ask.purpose, Some(finish), None);
        if ask.purpose.is_conversation() {
            self.model_calls += 1;
            usage.iter().for_each(|usage| self.window.counted(ask.messages, tools, usage.prompt_tokens));
        }
        if usage.is_none() {
            self.warn("the backend reported no usage, so token counts are estimates".to_owned());
        }
        self.usage +=
            usage.unwrap_or(Usage { prompt_tokens: size, completion_tokens: entry.tokens, ..Usage::default() });
        Ok((entry, finish))
    }

    async fn send(&mut self, ask: &Ask<'_>, max_tokens: u64) -> Result<Result<Reply, ModelError>, Failure> {
        self.flush()?;
        let Ask { purpose, messages, tools, .. } = *ask;
        let steady = (!purpose.is_conversation()).then(|| self.parameters.steady());
        let request = Request {
            protocol: self.profile.protocol,
            model: &self.model,
            may_call: ask.may_call,
            prefers_shell: ask.prefers_shell,
            expects_json: ask.expects_json,
            messages,
            tools: tools.map(|tools| &**tools),
            parameters: steady.as_ref().unwrap_or(&self.parameters),
            max_tokens,
            leash: &self.leash,
        };
        let (journal, mut unsent) = (&mut self.journal, Vec::new());
        let mut notify = |notice: Notice| match notice {
            Notice::Thinking(text) => journal.sinks.iter_mut().for_each(|sink| sink.thinking(text)),
            Notice::Text(text) if journal.label(purpose).is_conversation() => {
                journal.sinks.iter_mut().for_each(|sink| sink.writing(text))
            }
            Notice::Text(_) => {}
            Notice::Tried(attempt) => {
                let will_wait = attempt.result.is_err();
                let (purpose, tools) = (journal.label(purpose), tools.filter(|_| attempt.has_tools));
                unsent = attempt.left_out.to_vec();
                journal.emit(&Event::ModelCall(ModelCall { purpose, messages, tools, attempt }));
                if will_wait {
                    // A failure here comes back at the next flush.
                    let _ = journal.flush();
                }
            }
        };
        let reply = self.backend.complete(&request, &mut notify).await;
        unsent.retain(|_| reply.is_ok());
        unsent.iter().for_each(|name| self.warn(format!("the backend refuses `{name}`, so it was not sent")));
        Ok(reply)
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        self.journal.flush()
    }

    /// Records the ending. A run whose record could not be written has failed.
    pub fn finish(&mut self, outcome: Outcome) -> Outcome {
        let outcome = self.flush().map_or_else(Outcome::Failed, |()| outcome);
        self.journal.emit(&Event::Finished {
            outcome: &outcome,
            usage: self.usage,
            cost: self.cost(),
            warnings: &self.warnings,
        });
        self.flush().map_or_else(Outcome::Failed, |()| outcome)
    }
}
