//! The process that outlives a run's commands in order to end them.
#![allow(unsafe_code)]

use std::{
    fs::File,
    io::{self, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait, waitpid},
};

use super::{
    Command,
    home::{self, Change, Listing, Remains},
    launcher,
    platform::{self, Gate},
    policy::Policy,
    protocol::{self, Notice},
};
use crate::{config::Folders, disk};

/// A child's exit normally interrupts the wait; this covers one that exits just before it.
const REAP_INTERVAL: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub fn main(control: &UnixStream, pulse: &UnixStream) -> io::Result<()> {
    // A session of its own keeps one run's process group apart from another's.
    rustix::process::setsid()?;
    platform::become_supervisor()?;
    let Ok(policy) = protocol::read_frame::<Policy>(control) else { return Ok(()) };
    let supervised = supervise(control, &policy);
    if home_may_go(pulse, &policy) {
        let _ = disk::remove_tree(&policy.folders.scratch);
    }
    let _ = std::fs::remove_file(Listing::path(&policy.folders));
    supervised
}

/// Copies first what a server that was killed had no time for.
fn home_may_go(pulse: &UnixStream, policy: &Policy) -> bool {
    let mut rescued_until = Change::default();
    while let Ok(notice) = protocol::read_frame(pulse) {
        match notice {
            Notice::Rescued(until) => rescued_until = until,
            Notice::Stranded => return false,
            Notice::Closed => return true,
        }
    }
    if !policy.folders.root.exists() {
        return true;
    }
    let Remains { unsaved, doubt } = Remains::find(&policy.folders, rescued_until);
    let warn = |text: &str| _ = writeln!(io::stderr(), "warning: {}", text.replace(char::is_control, " "));
    if let Some(unsaved) = unsaved {
        if !run_confined(&unsaved.command(&policy.folders), policy).unwrap_or(false) {
            warn(&home::staying(&policy.folders, "a copy to the workspace failed"));
            return false;
        }
        warn(&unsaved.warning());
    }
    doubt.inspect(|text| warn(text)).is_none()
}

/// Whether it went well.
fn run_confined(command: &Command, policy: &Policy) -> io::Result<bool> {
    let (_line, childs_end) = UnixStream::pair()?;
    let Some(child) = fork()? else {
        let run = || {
            let nothing = || File::options().read(true).write(true).open("/dev/null").map(OwnedFd::from);
            let streams = [nothing()?, nothing()?, nothing()?];
            launcher::start(&platform::confine(policy, childs_end)?, &policy.folders, command, streams)?.wait()
        };
        std::process::exit(if run().is_ok_and(|status| status.success()) { 0 } else { 1 })
    };
    Ok(waitpid(Some(child), WaitOptions::empty())?.is_some_and(|(_, status)| status.exit_status() == Some(0)))
}

/// `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: this process has one thread, so the child may do anything.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

fn supervise(control: &UnixStream, policy: &Policy) -> io::Result<()> {
    extern "C" fn interrupt_the_wait(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGCHLD, interrupt_the_wait as *const () as libc::sighandler_t) };
    loop {
        let (line, launchers_end) = UnixStream::pair()?;
        let Some(launcher) = fork()? else {
            drop(line);
            let confined = make_folders(&policy.folders).and_then(|()| platform::confine(policy, launchers_end));
            launcher::serve(control, &policy.folders, confined)
        };
        drop(launchers_end);
        let mut gate = policy.confinement.as_ref().and_then(|confinement| Gate::receive(&line, &confinement.blocked));
        let ending = watch(control, launcher, &mut gate);
        kill_descendants();
        if ending == Ending::HungUp {
            return Ok(());
        }
    }
}

#[derive(PartialEq)]
enum Ending {
    HungUp,
    /// A command killed the launcher. The run goes on with a new one.
    LauncherKilled,
}

fn watch(control: &UnixStream, launcher: Pid, gate: &mut Option<Gate>) -> Ending {
    let mut hung_up = false;
    loop {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == launcher {
                return if status.exited() || hung_up { Ending::HungUp } else { Ending::LauncherKilled };
            }
        }
        if hung_up {
            // The launcher sees the hang-up too, unless a command has stopped it.
            let _ = kill_process(launcher, Signal::KILL);
            let _ = waitpid(Some(launcher), WaitOptions::empty());
            return Ending::HungUp;
        }
        let (mut watched, patience) = gate.as_ref().map_or_default(Gate::interests);
        // With no events asked for, only a hang-up ends the wait; the requests are the launcher's to read.
        watched.push(PollFd::new(control, PollFlags::empty()));
        let _ = poll(&mut watched, Some(&patience.unwrap_or(REAP_INTERVAL)));
        let events: Vec<PollFlags> = watched.iter().map(PollFd::revents).collect();
        hung_up = events.last().is_some_and(|event| !event.is_empty());
        gate.take_if(|gate| !gate.attend(&events));
    }
}

/// Each round's victims leave their own children to us, until there are none.
fn kill_descendants() {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => {
                for child in platform::children() {
                    // A group dies at once, which a process that keeps forking cannot outrun.
                    let own_group = rustix::process::getpgrp();
                    if let Some(group) = rustix::process::getpgid(Some(child)).ok().filter(|group| *group != own_group)
                    {
                        let _ = kill_process_group(group, Signal::KILL);
                    }
                    let _ = kill_process(child, Signal::KILL);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(_) => return,
        }
    }
}

fn make_folders(folders: &Folders) -> io::Result<()> {
    folders.scratch.parent().map(disk::create_own).transpose()?;
    [&folders.scratch, &folders.home, &folders.temp, &folders.outputs]
        .into_iter()
        .try_for_each(|folder| disk::create_private(folder))
}
