//! Terminals that keep their state between calls. They belong to one run, and end with it.

mod screen;
mod session;

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
pub use session::Terminals;

use self::session::Terminal;
use super::{
    Called, Effect, Output, Tool, ToolContext,
    bash::{WAITING, cannot_start, working_folder},
    mistake, result_chars,
};
use crate::sandbox::Command;

/// Line editing would take a typed tab for completion, and history expansion would rewrite `!`.
const BASH: &str = "bash --norc --noprofile --noediting +H";
const DEFAULT_WAIT: Duration = Duration::from_millis(200);
/// Long enough to see a program exit right after its complaint.
const FAILED_START: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// The kernel silently drops what a line has beyond 4,095 bytes.
const MAX_LINE_BYTES: usize = 4000;
const CTRL_C: &str = "\x03";

pub struct Start;
pub struct Write;
pub struct Read;
pub struct Interrupt;
pub struct Kill;

#[derive(Deserialize, JsonSchema)]
pub struct StartArguments {
    cwd: Option<String>,
    shell: Option<String>,
    rows: Option<u16>,
    cols: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteArguments {
    session_id: String,
    input: String,
    append_newline: Option<bool>,
    yield_time_ms: Option<u64>,
    max_output_chars: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadArguments {
    session_id: String,
    yield_time_ms: Option<u64>,
    max_output_chars: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct InterruptArguments {
    session_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct KillArguments {
    session_id: String,
    #[serde(default)]
    force: bool,
}

impl Tool for Start {
    const NAME: &str = "TerminalStart";
    const DESCRIPTION: &str = "Open a lasting terminal. Only for interactive or long-running programs.";
    const EFFECT: Effect = Effect::RunsCommands;
    type Arguments = StartArguments;

    async fn call(&self, arguments: StartArguments, context: &Arc<ToolContext>) -> Called {
        let is_bash = |shell: &&str| ["", "bash", "/bin/bash", "/usr/bin/bash"].contains(&shell.trim());
        let shell = arguments.shell.as_deref().filter(|shell| !is_bash(shell)).unwrap_or(BASH);
        let words =
            ["env", "TERM=xterm", "PS1=$ "].into_iter().chain(shell.split_whitespace()).map(str::to_owned).collect();
        let command = Command { words, folder: working_folder(arguments.cwd, context).await?, terminal: true };
        let size = (arguments.rows.unwrap_or(30).clamp(5, 200), arguments.cols.unwrap_or(120).clamp(20, 500));
        let mut terminals = context.terminals.lock().await;
        terminals.check_room()?;
        let id = terminals.add(Terminal::start(&command, size, context).await.map_err(cannot_start)?);
        let terminal = terminals.get(&id)?;
        terminal.wait_for_output(DEFAULT_WAIT).await;
        Ok(format!("session_id: {id}\n{}", terminal.report(FAILED_START, result_chars(None)).await).into())
    }
}

impl Tool for Write {
    const NAME: &str = "TerminalWrite";
    const DESCRIPTION: &str = "Type into a terminal, wait yield_time_ms (200), and get its new output.";
    const EFFECT: Effect = Effect::RunsCommands;
    type Arguments = WriteArguments;

    async fn call(&self, arguments: WriteArguments, context: &Arc<ToolContext>) -> Called {
        let mut keys = arguments.input;
        if keys.lines().any(|line| line.len() > MAX_LINE_BYTES) {
            return mistake("A terminal takes 4,000 bytes a line. Write the text to a file, and use the file.");
        }
        if arguments.append_newline != Some(false) && !keys.ends_with('\n') {
            keys.push('\n');
        }
        visit(context, &arguments.session_id, &keys, arguments.yield_time_ms, arguments.max_output_chars).await
    }
}

impl Tool for Read {
    const NAME: &str = "TerminalRead";
    const DESCRIPTION: &str = "Wait, and get a terminal's new output.";
    const EFFECT: Effect = Effect::RunsCommands;
    type Arguments = ReadArguments;

    async fn call(&self, arguments: ReadArguments, context: &Arc<ToolContext>) -> Called {
        visit(context, &arguments.session_id, "", arguments.yield_time_ms, arguments.max_output_chars).await
    }
}

impl Tool for Interrupt {
    const NAME: &str = "TerminalInterrupt";
    const DESCRIPTION: &str = "Press Ctrl-C in a terminal.";
    const EFFECT: Effect = Effect::RunsCommands;
    type Arguments = InterruptArguments;

    async fn call(&self, arguments: InterruptArguments, context: &Arc<ToolContext>) -> Called {
        visit(context, &arguments.session_id, CTRL_C, None, None).await
    }
}

impl Tool for Kill {
    const NAME: &str = "TerminalKill";
    const DESCRIPTION: &str = "Close a terminal.";
    const EFFECT: Effect = Effect::RunsCommands;
    type Arguments = KillArguments;

    async fn call(&self, arguments: KillArguments, context: &Arc<ToolContext>) -> Called {
        let mut terminal = context.terminals.lock().await.remove(&arguments.session_id)?;
        terminal.end(arguments.force).await;
        Ok(terminal.report(Duration::ZERO, result_chars(None)).await.into())
    }
}

async fn visit(context: &ToolContext, id: &str, keys: &str, wait_ms: Option<u64>, max_chars: Option<usize>) -> Called {
    let mut terminals = context.terminals.lock().await;
    let terminal = terminals.get(id)?;
    terminal.type_in(keys).await?;
    let wait = wait_ms.map_or(DEFAULT_WAIT, Duration::from_millis).min(LONGEST_WAIT);
    let text = terminal.report(context.at_most(wait), result_chars(max_chars)).await;
    Ok(Output { was_waiting: terminal.is_running() && (keys.trim().is_empty() || wait >= WAITING), ..text.into() })
}
