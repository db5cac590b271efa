//! `rhea paper chat`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Error, Result, anyhow, ensure};
use clap::Args;
use console::Style;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{StudioFlags, check::read};
use crate::{
    cli::{
        FAILURE, INTERRUPTED, complain,
        keyboard::{Asking, Keyboard, Typed},
        signals::Signals,
        text::harmless,
    },
    diff,
    eval::write_whole,
    paper::{Chat, Environment, Memory, Parsed, Patch, Studio, Update},
    runs::equipment::HOW_TO_SET_A_BACKEND,
};

#[derive(Args)]
pub struct Flags {
    /// The paper's folder
    folder: PathBuf,
    /// One message, in place of a conversation
    message: Option<String>,
    /// Accept every change
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    studio: StudioFlags,
}

struct Sitting {
    flags: Flags,
    studio: Studio,
    keyboard: Keyboard,
    signals: Signals,
    history: Vec<Value>,
}

pub async fn run(flags: Flags, environment: Environment) -> Result<ExitCode> {
    read(&flags.folder)?;
    let studio = flags.studio.studio(environment, Vec::new())?;
    let unset = |why| anyhow!("{why}, with RESEARCHKIT_PROVIDER_TYPE and RESEARCHKIT_MODEL.\n{HOW_TO_SET_A_BACKEND}");
    studio.own_config().and_then(|config| config.settings(&studio.environment)).map_err(unset)?;
    let mut sitting =
        Sitting { flags, studio, keyboard: Keyboard::new(), signals: Signals::new()?, history: Vec::new() };
    if let Some(message) = sitting.flags.message.take() {
        return sitting.say(message).await;
    }
    let mut ending = ExitCode::SUCCESS;
    while !sitting.signals.must_end {
        match sitting.keyboard.read(Asking::FollowUp, &mut sitting.signals).await? {
            Typed::Line(line) if !line.trim().is_empty() => ending = sitting.say(line).await?,
            Typed::Line(_) => {}
            Typed::Interrupt | Typed::End => break,
        }
    }
    Ok(ending)
}

impl Sitting {
    async fn say(&mut self, message: String) -> Result<ExitCode> {
        let (project, config) = (read(&self.flags.folder)?, self.studio.own_config().map_err(Error::msg)?);
        let (memory, history) = (Memory::new("", &project, &Parsed::new(&project, None)), self.history.clone());
        self.history.push(json!({"role": "user", "content": message}));
        let chat = Chat { project_id: "local".to_owned(), project, memory, open_file: None, history, message, config };
        let ((updates, mut received), cancel) = (tokio::sync::mpsc::unbounded_channel(), CancellationToken::new());
        let (mut patches, mut ending, mut is_mid_line) = (Vec::new(), ExitCode::SUCCESS, false);
        let watch = async {
            loop {
                let update = tokio::select! {
                    update = received.recv() => update,
                    () = self.signals.next() => { cancel.cancel(); continue }
                };
                if std::mem::replace(&mut is_mid_line, matches!(update, Some(Update::Text { .. }))) && !is_mid_line {
                    let _ = writeln!(io::stdout());
                }
                match update {
                    Some(Update::Text { content, .. }) => {
                        drop(write!(io::stdout(), "{}", harmless(&content)).and_then(|()| io::stdout().flush()))
                    }
                    Some(Update::Action(action)) => {
                        show(&action);
                        ending = if action["tool"] == "compile" { FAILURE.into() } else { ending };
                    }
                    Some(Update::Patch(proposal)) => patches.push(proposal.patch),
                    Some(Update::Said(message)) => self.history.push(message),
                    Some(Update::Failure(why)) => ending = (complain(&anyhow!(why)), FAILURE.into()).1,
                    None => return,
                }
            }
        };
        tokio::join!(self.studio.chat(chat, updates, cancel.clone()), watch);
        if cancel.is_cancelled() {
            eprintln!("Stopped. Nothing was changed.");

            return Ok(INTERRUPTED.into());
        }
        self.review(&patches).await.map(|has_worked| match has_worked {
            _ if self.signals.must_end => INTERRUPTED.into(),
            true => ending,
            false => FAILURE.into(),
        })
    }

    /// Returns whether all that was accepted could be applied.
    async fn review(&mut self, patches: &[Patch]) -> Result<bool> {
        let (mut accepts_all, mut has_worked) = (self.flags.yes, true);
        for patch in patches {
            eprintln!("\n{}", Style::new().bold().for_stderr().apply_to(harmless(&patch.description)));
            for line in diff::marked(&patch.original_text, &patch.replacement_text).lines() {
                let style = match line.as_bytes().first() {
                    Some(b'+') => Style::new().green(),
                    Some(b'-') => Style::new().red(),
                    _ => Style::new(),
                };
                eprintln!("{}", style.for_stderr().apply_to(harmless(line)));
            }
            if !accepts_all {
                eprintln!("Accept? y (yes), n (no), a (all), q (no more)");
                let answer = if let Typed::Line(line) = self.keyboard.read(Asking::Answer, &mut self.signals).await? {
                    line.trim().to_lowercase()
                } else {
                    "q".to_owned()
                };
                match &*answer {
                    "y" | "yes" => {}
                    "a" | "all" => accepts_all = true,
                    "q" => break,
                    _ => continue,
                }
            }
            if let Err(why) = apply(&self.flags.folder, patch) {
                complain(&why.context(format!("{} was not changed", patch.file_path)));
                has_worked = false;
            }
        }
        Ok(has_worked)
    }
}

fn show(action: &Value) {
    let field = |name: &str| action[name].as_str().unwrap_or_default();
    match field("status") {
        "started" => eprintln!("{}", harmless(&format!("→ {} {}", field("tool"), field("detail")))),
        "error" | "warning" if field("tool") != "loop" => eprintln!("{}", harmless(&format!("! {}", field("detail")))),
        _ => {}
    }
}

/// To the file as it is now, which the author may have changed meanwhile.
fn apply(paper: &Path, patch: &Patch) -> Result<()> {
    let path = &paper.canonicalize()?.join(&patch.file_path);
    let before = path.exists().then(|| fs::read_to_string(path)).transpose()?;
    ensure!(!path.metadata().is_ok_and(|it| it.permissions().readonly()), "it is read-only");
    match patch.apply(before.as_deref()).map_err(Error::msg)? {
        Some(text) => Ok(write_whole(path, |file| file.write_all(text.as_bytes()))?),
        None => {
            // The agent's copy has a folder in the link's place, so it cannot have meant the link's target.
            let folder = path.parent().unwrap_or(path);
            ensure!(folder.canonicalize()? == folder, "it is in a linked folder; delete the link or the file yourself");
            Ok(fs::remove_file(path)?)
        }
    }
}
