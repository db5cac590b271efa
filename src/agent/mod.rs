//! The loop: ask the model, run its calls, repeat.

mod calls;
mod context;
mod event;
mod outcome;
pub mod prompt;
mod repeats;
mod session;

use std::sync::Arc;

pub use event::{Compaction, Event, ModelCall, Purpose, Sink, Trigger};
pub use outcome::{Failure, Limit, Outcome, Stop};
pub use session::{Ask, Session};

use crate::{
    message::{Entry, Message},
    model::Finish,
    tools::{ToolContext, Toolbox},
};

/// Empty replies in a row that get a reminder; one more fails the run.
const MAX_EMPTY_REPLIES: u32 = 2;

/// One agent at work on one task.
pub struct Agent<'a> {
    session: &'a mut Session,
    toolbox: &'a Toolbox,
    tools: &'a Arc<ToolContext>,
    prompt: Vec<Arc<Entry>>,
    /// How many of the prompt's first messages are the system prompt and the client's.
    given: usize,
    repeats: repeats::Repeats,
}

impl<'a> Agent<'a> {
    pub fn new(session: &'a mut Session, toolbox: &'a Toolbox, tools: &'a Arc<ToolContext>) -> Self {
        Self { session, toolbox, tools, prompt: Vec::new(), given: 0, repeats: Default::default() }
    }

    /// `task` is the system message and the conversation so far.
    pub async fn run(mut self, task: Vec<Message>) -> Outcome {
        let ended = match self.work(task).await {
            Err(Stop::Limit(limit)) => self.last_turn(limit).await,
            ended => ended,
        };
        ended.unwrap_or_else(Outcome::from)
    }

    async fn work(&mut self, task: Vec<Message>) -> Result<Outcome, Stop> {
        self.given = task.len();
        task.into_iter().for_each(|message| self.append(message));
        let mut empty_replies = 0;
        loop {
            self.session.begin_round()?;
            let (reply, finish) = self.ask(Purpose::Turn).await?;
            let (calls, text) = (reply.message.calls(), reply.message.text());
            if !calls.is_empty() {
                empty_replies = 0;
                self.answer_calls(calls, (finish == Finish::Length).then_some(prompt::CALL_CUT_OFF)).await?;
            } else if !text.trim().is_empty() {
                return Ok(Outcome::from_reply(text.into_owned(), finish));
            } else if empty_replies < MAX_EMPTY_REPLIES {
                empty_replies += 1;
                self.append(Message::user(prompt::after_empty_reply(finish)));
            } else {
                return Err(Failure::no_text(finish).into());
            }
        }
    }

    /// A run that hits a limit still gives its best answer.
    async fn last_turn(&mut self, limit: Limit) -> Result<Outcome, Stop> {
        self.session.begin_last_turn();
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

    async fn ask(&mut self, purpose: Purpose) -> Result<(Arc<Entry>, Finish), Stop> {
        let tools = self.toolbox.json.as_ref().filter(|_| purpose == Purpose::Turn);
        self.make_room(Trigger::Threshold).await?;
        let mut max_tokens = None;
        loop {
            let asked = self.session.ask(Ask { tools, max_tokens, ..Ask::new(purpose, &self.prompt) }).await;
            // A refusal has shrunk the window.
            if matches!(asked, Err(Stop::Failed(Failure::TooLong(_)))) && max_tokens.is_none() {
                if self.make_room(Trigger::Overflow).await? {
                    continue;
                }
                let window = &self.session.window;
                max_tokens = window.last_resort_cap(window.size_of(&self.prompt, tools.map(|tools| &**tools)));
                if max_tokens.is_some() {
                    continue;
                }
            }
            return asked.inspect(|(reply, _)| self.prompt.push(reply.clone()));
        }
    }

    fn append(&mut self, message: Message) {
        self.prompt.push(self.session.add(message, Purpose::Turn));
    }
}
