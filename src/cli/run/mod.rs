//! `rhea run`: one task in the terminal, and its follow-ups.

mod flags;
mod screen;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
pub use flags::{RunFlags, Setup, shield_prompt};
use tokio::sync::{mpsc, oneshot};

use self::screen::Screen;
use super::{
    FAILURE, INTERRUPTED,
    flags::LogFormat,
    keyboard::{Asking, Keyboard, Typed},
    log,
    signals::Signals,
    text::{harmless, harmless_json},
};
use crate::{Agent, Conversation, Error, Run, Task, runs::Stored, tools::Question};

const NO_OUTPUT: &str = "cannot write to standard output";

const LIMIT: u8 = 3;

struct Session {
    agent: Agent,
    screen: Screen,
    keyboard: Keyboard,
    questions: mpsc::UnboundedReceiver<(Question, oneshot::Sender<String>)>,
    signals: Signals,
    prints_json: bool,
}

pub fn run(mut flags: RunFlags) -> Result<ExitCode> {
    let settings = super::settings()?;
    log::start(&settings, LogFormat::Plain)?;
    let (prompt, chats) = (flags.prompt()?, flags.chats());
    let resume = |path: &std::path::Path| {
        let stored = Stored::open(path, settings.model_name.as_deref().unwrap_or_default());
        stored.with_context(|| format!("--resume {}", path.display()))
    };
    let stored = flags.resume.as_deref().map(resume).transpose()?;
    if let Some(stored) = &stored {
        let is_given = flags.setup.workspace_root.is_some();
        let root = flags.setup.workspace_root.get_or_insert_with(|| stored.workspace.clone());
        ensure!(
            is_given || root.is_dir(),
            "the workspace {} is gone; give another with --workspace-root",
            root.display()
        );
        if flags.setup.trace_dir.is_none() {
            flags.setup.trace_dir = stored.trace_folder.clone();
        }
    }
    let goes_on = stored.as_ref().is_some_and(Stored::is_unfinished) && !chats;
    ensure!(prompt.is_some() || goes_on || chats, "there is no task; give one as an argument, or on standard input");
    ensure!(prompt.is_some() || flags.images.is_empty(), "--images needs a task as an argument before it");
    let first =
        prompt.map(|text| flags.images.iter().fold(Task::new(text), Task::image)).or(goes_on.then(Task::going_on));

    super::block_on(async {
        let (mut builder, (asker, questions)) = (flags.setup.builder(), mpsc::unbounded_channel());
        builder.additions.asker = (io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(asker);
        let agent = builder.build().await?;
        let conversation = Conversation::new(&agent.brief, stored);
        let screen = Screen::new(!flags.quiet && !flags.json);
        let mut session = Session {
            agent,
            screen,
            keyboard: Keyboard::new(),
            questions,
            signals: Signals::new()?,
            prints_json: flags.json,
        };
        session.screen.heading(&session.agent.brief);
        let ended = session.converse(&conversation, first, chats).await;
        conversation.close().await;
        match ended {
            Ok(code) => Ok(code.into()),
            Err(invalid) if invalid.is::<Error>() => Err(invalid),
            Err(error) => {
                super::complain(&error);
                Ok(FAILURE.into())
            }
        }
    })
}

impl Session {
    /// The exit code is that of the last run.
    async fn converse(&mut self, conversation: &Conversation, first: Option<Task>, chats: bool) -> Result<u8> {
        let mut code = 0;
        if let Some(task) = first {
            code = self.attend(conversation.start(task)).await?;
        }
        while chats && !self.signals.must_end {
            match self.keyboard.read(Asking::FollowUp, &mut self.signals).await? {
                Typed::Line(line) if line.trim().is_empty() => {}
                Typed::Line(line) => code = self.attend(conversation.start(line)).await?,
                Typed::Interrupt | Typed::End => break,
            }
        }
        Ok(code)
    }

    async fn attend(&mut self, mut run: Run) -> Result<u8> {
        let (before, mut ending, mut ticks) = (self.deliverable(), None, tokio::time::interval(screen::TICK));
        loop {
            tokio::select! {
                biased;
                () = self.signals.next() => run.cancel(),
                event = run.next_event() => match event {
                    Some(event) if self.prints_json => writeln!(io::stdout(), "{}", harmless_json(&event)).context(NO_OUTPUT)?,
                    Some(event @ crate::Event::Finished { .. }) => ending = Some(event),
                    Some(event) => self.screen.show(event),
                    None => break,
                },
                Some((question, reply)) = self.questions.recv() => {
                    self.screen.ask(&question);
                    match self.keyboard.read(Asking::Answer, &mut self.signals).await? {
                        Typed::Line(answer) => drop(reply.send(answer)),
                        Typed::Interrupt => run.cancel(),
                        Typed::End => {}
                    }
                }
                _ = ticks.tick() => self.screen.tick(),
            }
        }
        self.screen.rest();
        let ended = run.finish().await;
        if let Some(answer) = ended.as_ref().ok().filter(|_| !self.prints_json) {
            self.screen.gap();
            writeln!(io::stdout(), "{}", harmless(answer.text.trim_end())).context(NO_OUTPUT)?;
        }
        ending.into_iter().for_each(|event| self.screen.show(event));
        let has_delivered = self.deliverable().is_some_and(|now| Some(now) != before);
        Ok(match ended {
            Err(invalid @ Error::Invalid(_)) => return Err(invalid.into()),
            Err(Error::Cancelled) => INTERRUPTED,
            _ if has_delivered => 0,
            Ok(answer) => answer.limit.map_or(0, |_| LIMIT),
            Err(Error::Failed { .. }) => FAILURE,
        })
    }

    /// When the profile's deliverable was last written.
    fn deliverable(&self) -> Option<SystemTime> {
        let brief = &self.agent.brief;
        let file = brief.workspace.join(brief.profile.deliverable.as_ref()?).metadata().ok()?;
        file.modified().ok().filter(|_| file.is_file() && file.len() > 0)
    }
}
