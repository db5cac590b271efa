use std::{fs::File, io, pin::pin, sync::Arc, time::Duration};

use rustix::process::Signal;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    time::{Instant, timeout},
};

use super::{Called, Effect, Output, Tool, ToolContext, ToolError, capture::Capture, mistake, result_chars};
use crate::{
    sandbox::{Command, Exit, Process},
    workspace::{Intent, Nearest},
};

const DEFAULT_TIMEOUT_SECONDS: f64 = 30.0;
/// How long output may trail the shell's exit before its writer counts as a background job.
const TRAILING_OUTPUT: Duration = Duration::from_millis(100);
const KILL_PATIENCE: Duration = Duration::from_secs(2);
/// A command that takes this long is taken to be waiting for something.
pub(super) const WAITING: Duration = Duration::from_secs(1);
const PIPE_BYTES: usize = 1 << 16;

pub struct Bash;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    command: String,
    /// Seconds; default 30
    timeout: Option<f64>,
    workdir: Option<String>,
    max_output_chars: Option<usize>,
}

impl Tool for Bash {
    const NAME: &str = "Bash";
    const DESCRIPTION: &str = "Run a command in a new bash shell, in the workspace.";
    const EFFECT: Effect = Effect::RunsCommands;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        if arguments.command.len() > Command::MAX_BYTES {
            return mistake("The command is too long. Write it to a file, and run the file.");
        }
        let (began, sleeps) =
            (Instant::now(), arguments.command.split(|c: char| !c.is_alphanumeric()).any(|word| word == "sleep"));
        let words = ["bash".to_owned(), "-c".to_owned(), arguments.command].into();
        let command = Command { words, folder: working_folder(arguments.workdir, context).await?, terminal: false };
        let seconds = arguments.timeout.filter(|seconds| *seconds > 0.0).unwrap_or(DEFAULT_TIMEOUT_SECONDS).min(1e7);
        let limit = context.at_most(Duration::from_secs_f64(seconds));
        let room = result_chars(arguments.max_output_chars);
        let (mut process, mut stdout, mut stderr) = start(&command, room, context).await.map_err(cannot_start)?;

        let exit = {
            let mut reading = pin!(async { tokio::join!(stdout.drain(context), stderr.drain(context)) });
            let mut waiting = pin!(finish(&mut process, limit));
            tokio::select! {
                _ = &mut reading => waiting.await,
                exit = &mut waiting => (exit, timeout(TRAILING_OUTPUT, reading).await).0,
            }
        };
        let status = match &exit {
            Some(Exit::NotStarted(why)) => return mistake(format!("The command could not be started: {why}.")),
            Some(exit) => exit.to_string(),
            None => format!(
                "124 (killed after {:.0} s; raise timeout, or start it in the background with &)",
                limit.as_secs_f64()
            ),
        };

        [&mut stdout, &mut stderr].into_iter().for_each(|stream| stream.take_what_is_there(context));
        // Each stream gets half the room, and what the other leaves.
        let [stdout_room, stderr_room] = [&stderr, &stdout].map(|other| room - other.capture.total.min(room / 2));
        // With a silent 1, grep and diff report a finding and not a fault.
        let is_a_finding = matches!(exit, Some(Exit::Code(1))) && stderr.capture.total == 0;
        let succeeded = matches!(exit, Some(Exit::Code(0)));
        let (command_failed, is_brief) = (!succeeded && !is_a_finding, context.settings.brief_commands);
        let mut text = if is_brief && !command_failed { String::new() } else { format!("exit_code: {status}\n") };
        let mut still_open = Vec::new();
        for (name, stream, room) in [("stdout", stdout, stdout_room), ("stderr", stderr, stderr_room)] {
            if stream.capture.total > 0 {
                let heading = if is_brief { String::new() } else { format!("{name}:\n") };
                text += &format!("{heading}{}\n", stream.capture.show(room, &context.outputs).trim_end_matches('\n'));
            }
            still_open.extend(stream.pipe);
        }
        if text.is_empty() {
            text += if succeeded { "Done." } else { "No match (exit code 1)." };
        }
        if !succeeded {
            text += sandbox_advice(&text, context);
            text.extend(path_advice(&text, context).await);
        }
        if !still_open.is_empty() {
            text += &keep_reading(still_open, context);
        }
        Ok(Output { was_waiting: sleeps || began.elapsed() >= WAITING, command_failed, ..text.into() })
    }
}

pub(super) fn cannot_start(error: io::Error) -> ToolError {
    ToolError::Broken(format!("a command could not be started: {error}"))
}

pub(super) async fn working_folder(
    path: Option<String>,
    context: &Arc<ToolContext>,
) -> Result<std::path::PathBuf, ToolError> {
    let Some(path) = path else { return Ok(context.workspace.folders.root.clone()) };
    context
        .blocking(move |context, _| match context.workspace.locate(&path, Intent::Read)? {
            place if place.is_folder()? => Ok(place.real_path().to_owned()),
            _ => mistake(format!("`{path}` is a file. Give a folder to work in.")),
        })
        .await
}

async fn start(command: &Command, room: usize, context: &ToolContext) -> io::Result<(Process, Stream, Stream)> {
    let stream = |kind| -> io::Result<_> {
        let (writer, reader) = pipe::pipe()?;
        Ok((writer.into_blocking_fd()?, Stream { pipe: Some(reader), capture: Capture::new(kind, room) }))
    };
    let ((out, stdout), (err, stderr)) = (stream("stdout")?, stream("stderr")?);
    Ok((context.sandbox.spawn(command, [File::open("/dev/null")?.into(), out, err]).await?, stdout, stderr))
}

/// `None` if the command had to be killed.
async fn finish(process: &mut Process, limit: Duration) -> Option<Exit> {
    if let Ok(exit) = timeout(limit, process.wait()).await {
        return Some(exit);
    }
    process.signal(Signal::KILL).await;
    let _ = timeout(KILL_PATIENCE, process.wait()).await;
    None
}

struct Stream {
    /// `None` once every writer has closed it.
    pipe: Option<pipe::Receiver>,
    capture: Capture,
}

impl Stream {
    async fn drain(&mut self, context: &ToolContext) {
        if let Some(pipe) = &mut self.pipe {
            read_all(pipe, |bytes| self.capture.push(bytes, &context.outputs)).await;
            self.pipe = None;
        }
    }

    /// A busy server may not have got round to what the shell wrote before it exited.
    fn take_what_is_there(&mut self, context: &ToolContext) {
        let Some(pipe) = &self.pipe else { return };
        let mut buffer = vec![0; PIPE_BYTES];
        match rustix::io::read(pipe, &mut buffer[..]) {
            Ok(0) => self.pipe = None,
            Ok(read) => self.capture.push(&buffer[..read], &context.outputs),
            Err(_) => {}
        }
    }
}

async fn read_all(pipe: &mut pipe::Receiver, mut take: impl FnMut(&[u8])) {
    let mut buffer = Vec::with_capacity(PIPE_BYTES);
    while pipe.read_buf(&mut buffer).await.is_ok_and(|read| read > 0) {
        take(&buffer);
        buffer.clear();
    }
}

/// Closing a background job's pipes would kill it at its next write. The task ends when the job does.
fn keep_reading(pipes: Vec<pipe::Receiver>, context: &Arc<ToolContext>) -> String {
    let file = context.outputs.create("background");
    let place = file.as_ref().map_or("nowhere", |file| &file.shown);
    let note = format!("[A background job runs on until this task ends. Its further output goes to {place}.]");
    let (outputs, file) = (context.outputs.clone(), std::sync::Mutex::new(file));
    tokio::spawn(async move {
        let keep = |bytes: &[u8]| {
            file.lock().iter_mut().flat_map(|file| file.as_mut()).for_each(|file| outputs.append(file, bytes))
        };
        futures_util::future::join_all(pipes.into_iter().map(async |mut pipe| read_all(&mut pipe, keep).await)).await;
    });
    note
}

/// Programs name a missing file before the system's words for that, or after them in quotes.
async fn path_advice(output: &str, context: &Arc<ToolContext>) -> Option<String> {
    let (before, after) = output.lines().find_map(|line| line.split_once("No such file or directory"))?;
    let words = if after.starts_with(": ") { after } else { before };
    let quoted = words.rsplit(['\'', '"', '‘', '’']).nth(1);
    let path = quoted.or_else(|| words.trim_end_matches([':', ' ', '(']).rsplit(' ').next())?.to_owned();
    let advise = move |context: &ToolContext, _: &_| {
        let nearest = context.workspace.nearest(&path).map(|(Nearest::Certain(file) | Nearest::Likely(file))| file);
        Ok(nearest.filter(|file| *file != path).map(|file| format!("[The nearest file to `{path}` is `{file}`.]")))
    };
    context.blocking(advise).await.ok()?
}

fn sandbox_advice(output: &str, context: &ToolContext) -> &'static str {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
    let sandboxes = &context.sandbox.shared;
    if mentions(&["MemoryError", "Cannot allocate memory", "bad_alloc", "fork: retry"]) {
        "[The command may have hit its limit on memory or processes. Work in smaller pieces. The operator can raise \
         --command-memory and --command-processes.]"
    } else if !sandboxes.confines() {
        ""
    } else if mentions(&["Permission denied", "Read-only file system", "Operation not permitted"]) {
        "[Commands may write only in the workspace, ~ and $TMPDIR, and cannot read private files. Install packages \
         there, for example in a venv. The operator can open more with --allow-read and --allow-write.]"
    } else if !sandboxes.has_network()
        && mentions(&["Network is down", "resolve", "name resolution", "connect", "No matching distribution"])
    {
        match sandboxes.network() {
            crate::config::Network::Off => "[Commands have no network: the operator has set --sandbox-network off.]",
            _ => "[Commands have no network; use the web tools. The operator can give --sandbox-network on.]",
        }
    } else if sandboxes.address_guard() != crate::sandbox::AddressGuard::None && mentions(&["No route to host"]) {
        "[Commands may not reach cloud metadata (--allow-cloud-metadata) or what the operator has blocked (--block-address).]"
    } else {
        ""
    }
}
