//! Lines from the user, with editing and history.

use std::{io, path::PathBuf};

use anyhow::Result;
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::{Behavior, Config, DefaultEditor, error::ReadlineError};

use super::signals::Signals;
use crate::pool;

#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    FollowUp,
    /// It may be a secret, and stays out of the history.
    Answer,
}

pub enum Typed {
    Line(String),
    Interrupt,
    End,
}

pub struct Keyboard {
    /// Made at first use, and lent to a thread for each line.
    editor: Option<DefaultEditor>,
    /// A signal can end the program while the editor has the terminal in raw mode.
    terminal: Option<Termios>,
    is_reading: bool,
}

impl Keyboard {
    pub fn new() -> Self {
        Self { editor: None, terminal: termios::tcgetattr(io::stdin()).ok(), is_reading: false }
    }

    pub async fn read(&mut self, asking: Asking, signals: &mut Signals) -> Result<Typed> {
        tokio::select! {
            typed = self.read_line(asking) => typed,
            () = signals.next() => Ok(Typed::Interrupt),
        }
    }

    async fn read_line(&mut self, asking: Asking) -> Result<Typed> {
        // An abandoned read still has the input.
        if std::mem::replace(&mut self.is_reading, true) {
            return Ok(Typed::End);
        }
        let (editor, is_a_terminal) = (self.editor.take(), self.terminal.is_some());
        let reading = pool::run(move || {
            let history = history_file().filter(|_| is_a_terminal);
            let mut editor = editor.map_or_else(|| new_editor(is_a_terminal, history.as_ref()), Ok)?;
            let prompt = if asking == Asking::Answer { "answer> " } else { "> " };
            let line = editor.readline(if is_a_terminal { prompt } else { "" });
            if let (Ok(line), Some(file), Asking::FollowUp) = (&line, history, asking) {
                let _ = editor.add_history_entry(line).and_then(|_| editor.append_history(&file));
            }
            anyhow::Ok((editor, line))
        });
        let (editor, line) = reading.await??;
        (self.editor, self.is_reading) = (Some(editor), false);
        match line {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => anyhow::bail!("cannot read standard input: {error}"),
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some(modes) = self.terminal.as_ref().filter(|_| self.is_reading) {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, modes);
        }
    }
}

fn new_editor(is_a_terminal: bool, history: Option<&PathBuf>) -> Result<DefaultEditor> {
    // Standard output is for answers alone.
    let behavior = if is_a_terminal { Behavior::PreferTerm } else { Behavior::Stdio };
    let config = Config::builder().behavior(behavior).history_ignore_space(true);
    let mut editor = DefaultEditor::with_config(config.max_history_size(1000)?.build())?;
    let _ = history.map(|file| editor.load_history(file));
    Ok(editor)
}

fn history_file() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = given.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("rhea");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}
