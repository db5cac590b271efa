//! The confined process that starts a run's commands.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::Child,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, kill_process_group, setsid};

use super::{
    Command, Exit,
    platform::{self, Confined},
    protocol,
};
use crate::config::Folders;

/// If confinement failed, nothing runs, and each command is told why.
pub fn serve(control: &UnixStream, folders: &Folders, confined: io::Result<Confined>) -> ! {
    while let Some([line, streams @ ..]) = protocol::receive_descriptors::<4>(control) {
        let line = UnixStream::from(line);
        let started = protocol::read_frame(&line).and_then(|command: Command| match &confined {
            Ok(confined) => start(confined, folders, &command, streams).map(|child| (child, command.terminal)),
            Err(error) => Err(io::Error::other(format!("the sandbox could not be set up: {error}"))),
        });
        match started {
            Ok((child, terminal)) => drop(thread::Builder::new().spawn(move || attend(child, terminal, &line))),
            Err(error) => report(&line, &Exit::NotStarted(error.to_string())),
        }
    }
    drop(confined);
    std::process::exit(0)
}

pub fn start(
    confined: &Confined,
    folders: &Folders,
    command: &Command,
    [input, output, error]: [OwnedFd; 3],
) -> io::Result<Child> {
    let (program, arguments) = command.words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut process = confined.command(program);
    process.args(arguments).current_dir(&command.folder).stdin(input).stdout(output).stderr(error);
    process.envs([("HOME", &folders.home), ("TMPDIR", &folders.temp), ("OUTPUTS", &folders.outputs)]);
    if command.terminal {
        let take_terminal = || Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?);
        // SAFETY: the hook makes two system calls, and neither allocates nor locks.
        #[allow(unsafe_code)]
        unsafe {
            process.pre_exec(take_terminal)
        };
    } else {
        process.process_group(0);
    }
    process.spawn().inspect(|child| confined.started(Pid::from_child(child)))
}

/// Passes the server's signals on to the command's group, and reports its exit.
fn attend(mut child: Child, terminal: bool, line: &UnixStream) {
    let (group, exited) = (Pid::from_child(&child), AtomicBool::new(false));
    let send = |signal| {
        // Found first, since the group's death would cut the links. `timeout` and shells make groups of their own.
        let family = platform::family_of(group);
        let _ = kill_process_group(group, signal);
        family.into_iter().for_each(|member| _ = kill_process(member, signal));
    };
    let relay = || {
        let (mut line, mut number) = (line, [0]);
        while line.read_exact(&mut number).is_ok() {
            Signal::from_named_raw(number[0].into()).into_iter().for_each(send);
        }
        // Jobs that a finished command left in the background live until the run ends.
        if !exited.load(Ordering::Acquire) {
            send(Signal::KILL);
        }
    };
    thread::scope(|scope| {
        if thread::Builder::new().spawn_scoped(scope, relay).is_err() {
            send(Signal::KILL);
        }
        let exit = child.wait().map_or(Exit::Lost, |status| match status.signal() {
            Some(signal) => Exit::Signal(signal),
            None => Exit::Code(status.code().unwrap_or_default()),
        });
        exited.store(true, Ordering::Release);
        if terminal {
            send(Signal::KILL);
        }
        report(line, &exit);
    });
}

fn report(mut line: &UnixStream, exit: &Exit) {
    let _ = line.write_all(crate::json::to_json(exit).as_bytes());
    let _ = line.shutdown(Shutdown::Both);
}
