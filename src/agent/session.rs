//! A run's link to its model: the budget, the numbering of events, and the sum of what was used.

use std::{sync::Arc, time::Duration};

use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{Compaction, Event, Failure, Limit, ModelCall, Outcome, Purpose, Sink, Stop, context::Window};
use crate::{
    config::Settings,
    message::{Entry, Message, ToolResult, Usage},
    model::{Backend, Fault, Finish, Leash, ModelError, Notice, Parameters, Reply, Request},
};

const PADDING_WORDS: usize = 100;
/// The least that every backend accepts.
const CHECK_OUTPUT_TOKENS: u64 = 16;

pub struct Session {
    backend: Arc<Backend>,
    settings: Arc<Settings>,
    model: String,
    parameters: Parameters,
    journal: Journal,
    pub(super) leash: Leash,
    pub(super) window: Window,
    model_calls: u64,
    pub usage: Usage,
    pub warnings: Vec<String>,
}

struct Journal {
    sinks: Vec<Box<dyn Sink>>,
    events: u64,
    round: u64,
}

pub struct Ask<'a> {
    pub purpose: Purpose,
    pub messages: &'a [Arc<Entry>],
    pub tools: Option<&'a Arc<RawValue>>,
    pub max_tokens: Option<u64>,
}

impl<'a> Ask<'a> {
    pub fn new(purpose: Purpose, messages: &'a [Arc<Entry>]) -> Self {
        Self { purpose, messages, tools: None, max_tokens: None }
    }
}

impl Session {
    pub fn new(
        backend: Arc<Backend>,
        settings: Arc<Settings>,
        model: String,
        parameters: Parameters,
        sinks: Vec<Box<dyn Sink>>,
        leash: Leash,
    ) -> Self {
        Self {
            leash,
            window: Window::new(settings.clone(), backend.stated_window(&model)),
            backend,
            settings,
            model,
            parameters,
            journal: Journal { sinks, events: 0, round: 0 },
            model_calls: 0,
            usage: Usage::default(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn begin_round(&mut self) -> Result<(), Stop> {
        let limits = [
            (Limit::Rounds, self.journal.round >= self.settings.max_rounds),
            (Limit::ModelCalls, self.model_calls >= self.settings.max_model_calls),
            (Limit::Time, Instant::now() >= self.leash.deadline),
        ];
        if let Some((limit, _)) = limits.into_iter().find(|(_, reached)| *reached) {
            return Err(Stop::Limit(limit));
        }
        self.journal.round += 1;
        Ok(())
    }

    pub(super) fn begin_last_turn(&mut self) {
        self.journal.round += 1;
        self.allow_one_more_call();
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
        self.journal.emit(&Event::Message { entry: &entry, purpose, finish, took });
        entry
    }

    pub(super) fn compacted(&mut self, prompt: &[Arc<Entry>], compaction: &Compaction) {
        self.window.trimmed();
        self.journal.emit(&Event::Compacted { prompt, compaction });
    }

    /// Calls the model, and records every attempt and the reply.
    pub async fn ask(&mut self, ask: Ask<'_>) -> Result<(Arc<Entry>, Finish), Stop> {
        let tools = ask.tools.map(|tools| &**tools);
        let size = self.window.size_of(ask.messages, tools);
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

        let Reply { turn, finish, usage, drops_old_turns } = reply;
        if let Some(usage) =
            usage.filter(|usage| self.window.doubts(ask.messages, tools, usage.prompt_tokens, drops_old_turns))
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

    /// A low count can also come from a cache or another tokenizer. So the prompt is sent again with its oldest
    /// turn padded: a backend that drops old turns, or stops at its window, does not count the padding.
    async fn check_for_truncation(&mut self, ask: &Ask<'_>, doubted: Usage, size: u64) -> Result<(), Stop> {
        let mut messages = ask.messages.to_vec();
        let Some(oldest) = messages.iter_mut().find(|entry| matches!(entry.message, Message::User(_))) else {
            return Ok(());
        };
        let padded = format!("{}\n{}", oldest.message.text(), "(padding) ".repeat(PADDING_WORDS));
        *oldest = self.add(Message::user(padded), Purpose::Check);
        let counted = match self
            .send(&Ask { tools: ask.tools, ..Ask::new(Purpose::Check, &messages) }, CHECK_OUTPUT_TOKENS)
            .await?
        {
            Ok(reply) => {
                self.record(Message::Assistant(reply.turn), Purpose::Check, Some(reply.finish), None);
                self.usage += reply.usage.unwrap_or_default();
                reply.usage
            }
            // A backend that refuses long prompts does not truncate them.
            Err(error) if matches!(error.fault, Fault::Overflow { .. }) => None,
            Err(error) if error.fault == Fault::Cancelled => return Err(error.into()),
            Err(error) => {
                self.warn(format!("the backend may have read only part of the prompt, and a check failed: {error}"));
                return Ok(());
            }
        };
        let read = doubted.prompt_tokens;
        if counted.is_none_or(|usage| usage.prompt_tokens >= read + PADDING_WORDS as u64) {
            self.window.verified(size);
            return Ok(());
        }
        self.window.truncated(read, size);
        let why = format!(
            "the backend read only {read} tokens of the prompt; give it a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH)"
        );
        self.warn(why.clone());
        Err(ModelError::new(Fault::Overflow { window: None }, why).into())
    }

    async fn send(&mut self, ask: &Ask<'_>, max_tokens: u64) -> Result<Result<Reply, ModelError>, Failure> {
        self.flush()?;
        let Ask { purpose, messages, tools, .. } = *ask;
        let steady = (!purpose.is_conversation()).then(|| self.parameters.steady());
        let request = Request {
            model: &self.model,
            messages,
            tools: tools.map(|tools| &**tools),
            parameters: steady.as_ref().unwrap_or(&self.parameters),
            max_tokens,
            leash: &self.leash,
        };
        let (journal, mut unsent) = (&mut self.journal, Vec::new());
        let mut notify = |notice: Notice| match notice {
            Notice::Thinking(text) => journal.sinks.iter_mut().for_each(|sink| sink.thinking(text)),
            Notice::Tried(attempt) => {
                let will_wait = attempt.result.is_err();
                let cap = (!attempt.fields.contains_key("max_completion_tokens")).then_some("max_tokens");
                let wanted = request.parameters.sampling.keys().map(String::as_str).chain(cap);
                unsent = wanted.filter(|name| !attempt.fields.contains_key(*name)).map(str::to_owned).collect();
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
        self.journal.emit(&Event::Finished { outcome: &outcome, usage: self.usage, warnings: &self.warnings });
        self.flush().map_or_else(Outcome::Failed, |()| outcome)
    }
}

impl Journal {
    fn emit(&mut self, event: &Event) {
        self.events += 1;
        self.sinks.iter_mut().for_each(|sink| sink.record(self.events, self.round, event));
    }

    fn flush(&mut self) -> Result<(), Failure> {
        // One sink's failure must not keep the others from recording it.
        self.sinks.iter_mut().map(|sink| sink.flush()).fold(Ok(()), Result::and).map_err(Failure::unrecorded)
    }
}
