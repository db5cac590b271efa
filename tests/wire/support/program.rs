//! Commands other than `serve`, with the same settings, piped or on a real terminal.

use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use pty_process::blocking::Pty;

use super::{Setup, Step, Value, decide, eventually};

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Its standard error.
    #[track_caller]
    pub fn exits(&self, code: i32) -> &str {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        &self.err
    }
}

impl Setup {
    /// Arguments are split at spaces.
    pub fn program(&self, arguments: &str) -> Command {
        self.program_with(arguments.split(' '))
    }

    pub(super) fn program_with<'a>(&self, arguments: impl Iterator<Item = &'a str>) -> Command {
        let mut command = Command::new(self.command.get_program());
        command.args(arguments).current_dir(&self.home).env_clear().envs(self.variables());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn variables(&self) -> impl Iterator<Item = (&std::ffi::OsStr, &std::ffi::OsStr)> {
        self.command.get_envs().filter_map(|(name, value)| Some((name, value?)))
    }

    pub fn run(&self, arguments: &str, steps: impl IntoIterator<Item = Step>) -> Ran {
        self.backend.script(steps);
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.program(arguments).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }

    /// Has the model answer every request in this way.
    pub fn always(&self, reply: impl Fn(&Value) -> Step + Send + Sync + 'static) {
        let reply = Arc::new(reply);
        self.backend.script(std::iter::repeat_n(reply, 3000).map(|reply| decide(move |request| reply(request))));
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.home.join(path)).unwrap()).unwrap()
    }

    /// Of 80 columns.
    pub fn terminal(&self, arguments: &str) -> Terminal {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(60, 80)).unwrap();
        let command = pty_process::blocking::Command::new(self.command.get_program()).args(arguments.split(' '));
        let command = command.current_dir(&self.home).env_clear().envs(self.variables());
        let child = command.env("TERM", "xterm").env("XDG_STATE_HOME", &self.home).spawn(pts).unwrap();
        let (pty, bytes) = (Arc::new(pty), Arc::new(Mutex::new(Vec::new())));
        let (source, sink) = (pty.clone(), bytes.clone());
        thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut piece) {
                sink.lock().unwrap().extend(&piece[..count]);
            }
        });
        Terminal { pty, bytes, child }
    }
}

pub struct Terminal {
    pty: Arc<Pty>,
    pub bytes: Arc<Mutex<Vec<u8>>>,
    pub child: Child,
}

impl Terminal {
    pub fn screen(&self) -> String {
        let mut parser = vt100::Parser::new(60.try_into().unwrap(), 80.try_into().unwrap(), 0);
        parser.process(&self.bytes.lock().unwrap());
        parser.screen().contents()
    }

    /// Waits until the screen has `text`, with the prompt after it, and then types.
    #[track_caller]
    pub fn after(&self, text: &str, keys: &str) {
        eventually(|| self.screen().split_once(text).is_some_and(|(_, rest)| rest.trim_end().ends_with('>')));
        self.press(keys);
    }

    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub fn is_raw(&self) -> bool {
        !rustix::termios::tcgetattr(&*self.pty).unwrap().local_modes.contains(rustix::termios::LocalModes::ECHO)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            let _ = writeln!(std::io::stderr(), "{}", self.screen());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
