//! The loop: ask the model, run its calls, repeat.

mod asking;
mod calls;
mod context;
mod contract;
mod delegate;
mod event;
mod excerpt;
mod opening;
mod outcome;
pub mod profile;
mod prompt;
mod repeats;
mod session;
mod steering;

use std::sync::Arc;

pub use contract::Contract;
pub use event::{Compaction, Event, ModelCall, Purpose, Sink, Trigger};
pub use opening::Conversation;
pub use outcome::{Failure, Limit, Outcome, Stop};
pub use session::{Ask, Session, Step};

use self::{
    contract::MAX_REPAIRS,
    profile::{Moment, Profile},
    steering::{Steering, Subject},
};
use crate::{
    message::{Entry, Message},
    model::Finish,
    tools::{READ_IMAGE, ToolContext, Toolbox},
};

/// Empty replies in a row that get a reminder; one more fails the run.
const MAX_EMPTY_REPLIES: u32 = 2;

/// One agent at work on one task.
pub struct Agent<'a> {
    session: &'a mut Session,
    profile: &'a Profile,
    contract: &'a Contract,
    toolbox: Arc<Toolbox>,
    tools: &'a Arc<ToolContext>,
    prompt: Vec<Arc<Entry>>,
    /// How many of the prompt's first messages are the system prompt and the client's.
    given: usize,
    /// The numbers of the entries that are worked examples.
    examples: Vec<u64>,
    rounds: u64,
    repairs: u32,
    repeats: repeats::Repeats,
    steering: Steering,
}

impl<'a> Agent<'a> {
    pub fn new(
        session: &'a mut Session,
        profile: &'a Profile,
        contract: &'a Contract,
        tools: &'a Arc<ToolContext>,
    ) -> Self {
        let toolbox = if session.is_blind() { profile.toolbox.without(READ_IMAGE) } else { profile.toolbox.clone() };
        let (repeats, steering) = Default::default();
        Self {
            session,
            profile,
            contract,
            repairs: 0,
            toolbox,
            tools,
            prompt: Vec::new(),
            given: 0,
            examples: Vec::new(),
            rounds: 0,
            repeats,
            steering,
        }
    }

    /// `instructions` join the system prompt.
    pub async fn run(&mut self, instructions: &[&str], conversation: Conversation) -> Outcome {
        self.open(instructions, conversation).await;
        let ended = match self.work().await {
            // What little time is left goes to the parent's answer.
            Err(Stop::Limit(Limit::Time)) if self.session.is_delegated() => Err(Stop::Limit(Limit::Time)),
            Err(Stop::Limit(limit)) => self.last_turn(limit).await,
            ended => ended,
        };
        ended.unwrap_or_else(Outcome::from)
    }

    async fn work(&mut self) -> Result<Outcome, Stop> {
        let mut empty_replies = 0;
        loop {
            self.begin_round().await?;
            let (reply, finish) = self.ask(Purpose::Turn).await?;
            let (calls, text) = (reply.message.calls(), reply.message.text());
            if !calls.is_empty() {
                empty_replies = 0;
                let calls =
                    self.answer_calls(calls, (finish == Finish::Length).then_some(prompt::CALL_CUT_OFF)).await?;
                if !calls.is_empty() {
                    return Ok(Outcome::Waiting { text: text.into_owned(), calls });
                }
            } else if !text.trim().is_empty() {
                if let Some(outcome) = self.judge(&text, finish).await {
                    return Ok(outcome);
                }
            } else if empty_replies < MAX_EMPTY_REPLIES {
                empty_replies += 1;
                self.append(Message::user(prompt::after_empty_reply(finish)));
            } else {
                return Err(Failure::no_text(finish).into());
            }
        }
    }

    /// `None` if the answer has been sent back, by the client's contract or the profile's rules.
    async fn judge(&mut self, text: &str, finish: Finish) -> Option<Outcome> {
        let objection = match self.contract.accept(text).await {
            Err(_) if finish == Finish::Length => return Some(Outcome::from_reply(text.to_owned(), finish)),
            Err(objection) if self.repairs == MAX_REPAIRS => {
                return Some(Outcome::Failed(Failure::broken_contract(&objection)));
            }
            Err(objection) => {
                self.repairs += 1;
                if self.contract.must_call {
                    self.toolbox = Toolbox::empty().with(&self.contract.tools);
                }
                objection
            }
            Ok(text) => {
                let advice = self.consult(Moment::Answer, |it| Subject { text: text.clone(), ..it.latest() }).await;
                match (advice.words.into_iter().next(), advice.stop) {
                    (_, Some(_)) => return Some(Outcome::CutShort { text, limit: Limit::Rule }),
                    (Some(objection), None) => objection,
                    (None, None) => return Some(Outcome::from_reply(text, finish)),
                }
            }
        };
        self.append(Message::user(objection));
        None
    }

    async fn begin_round(&mut self) -> Result<(), Stop> {
        self.session.check_budget(self.rounds)?;
        let advice = self.consult(Moment::Round, Steering::latest).await;
        if advice.stop.is_some() {
            return Err(Stop::Limit(Limit::Rule));
        }
        if !advice.words.is_empty() {
            self.append(Message::user(advice.words.join("\n")));
        }
        self.rounds += 1;
        self.session.begin_round();
        Ok(())
    }

    /// A run that hits a limit still gives its best answer.
    async fn last_turn(&mut self, limit: Limit) -> Result<Outcome, Stop> {
        self.session.begin_round();
        self.session.allow_one_more_call();
        self.append(Message::user(prompt::last_turn(limit)));
        let (mut reply, mut finish) = self.ask(Purpose::LastTurn).await?;
        // Text beside a call only announces the call.
        if !reply.message.calls().is_empty() {
            let _ = self.answer_calls(reply.message.calls(), Some(prompt::NO_MORE_CALLS)).await;
            (reply, finish) = self.ask(Purpose::LastTurn).await?;
        }
        match reply.message.text().into_owned() {
            text if text.trim().is_empty() || !reply.message.calls().is_empty() => {
                Err(Failure::no_text(finish).after(limit).into())
            }
            text => Ok(Outcome::CutShort { text, limit }),
        }
    }

    fn append(&mut self, message: Message) {
        self.prompt.push(self.session.add(message, Purpose::Turn));
    }
}
