//! The idle process from which supervisors are forked, which costs less than loading this binary for each.
#![allow(unsafe_code)]

use std::{
    io::{self, Write},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
};

use rustix::process::{WaitOptions, wait};

use super::{Abilities, platform, protocol, supervisor};

/// The first argument that makes this binary a nursery.
pub const ARGUMENT: &str = "__sandbox";
const PROBE: &str = "probe";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Asks a throwaway process what it can enforce: confinement cannot be undone, and only trying tells.
pub fn probe() -> io::Result<Abilities> {
    let output = Command::new(crate::config::helper_program()?)
        .args([ARGUMENT, PROBE, VERSION])
        .env_clear()
        .stdin(Stdio::null())
        .output()?;
    serde_json::from_slice(&output.stdout).map_err(|_| io::Error::other(String::from_utf8_lossy(&output.stderr).trim()))
}

/// Returns when the server hangs up, or in a supervisor when its run has ended. Call it before any thread is started.
pub fn main() -> io::Result<()> {
    if std::env::args_os().nth(2).is_some_and(|argument| argument == PROBE) {
        return answer_probe();
    }
    // Its own session keeps the server's terminal, and that terminal's Ctrl-C, away.
    rustix::process::setsid()?;
    platform::close_inherited_descriptors();
    extern "C" fn reap(_: libc::c_int) {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
    // SAFETY: the handler only calls `waitpid`. Ignoring the signal would reap too, but lose the commands' CPU time.
    unsafe { libc::signal(libc::SIGCHLD, reap as *const () as libc::sighandler_t) };
    while let Some([control, pulse]) = protocol::receive_descriptors(io::stdin()) {
        // SAFETY: this process has one thread, so the child may do anything.
        if unsafe { libc::fork() } == 0 {
            // Nothing in a sandbox may keep the means to ask for another.
            rustix::stdio::dup2_stdin(&control)?;
            let mut pulse = UnixStream::from(pulse);
            // The run may have been cancelled meanwhile.
            let is_awaited = pulse.write_all(&std::process::id().to_be_bytes()).is_ok();
            return if is_awaited { supervisor::main(&control.into(), &pulse) } else { Ok(()) };
        }
    }
    while wait(WaitOptions::empty()).is_ok() {}
    Ok(())
}

fn answer_probe() -> io::Result<()> {
    if std::env::args_os().nth(3).is_none_or(|version| version != VERSION) {
        let why = format!("the helper program is Rhea {VERSION}, and the library is another version");
        return Err(io::Error::other(why));
    }
    serde_json::to_writer(io::stdout(), &platform::try_confinement()?)?;
    io::stdout().flush()
}
