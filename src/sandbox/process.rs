//! The server's side of one run's sandbox.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    process::Stdio,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::UnixStream,
    sync::{Mutex, oneshot},
};

use super::{
    Command, Exit, Sandboxes,
    policy::{HostPaths, Policy},
    protocol, supervisor,
};
use crate::config::Folders;

/// Clearing a huge temporary folder should not hold up the answer.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

/// Costs nothing until the first command. Dropping it kills everything that runs in it.
pub struct Sandbox {
    pub shared: Arc<Sandboxes>,
    folders: Folders,
    supervisor: Mutex<Option<Supervisor>>,
}

struct Supervisor {
    control: UnixStream,
    gone: oneshot::Receiver<()>,
}

impl Sandbox {
    pub fn new(shared: Arc<Sandboxes>, folders: Folders) -> Self {
        Self { shared, folders, supervisor: Mutex::default() }
    }

    /// `streams` become the command's standard input, output and error.
    pub async fn spawn(&self, command: &Command, streams: [OwnedFd; 3]) -> io::Result<Process> {
        let mut slot = self.supervisor.lock().await;
        let Supervisor { control, .. } = match &mut *slot {
            Some(supervisor) => supervisor,
            empty => empty.insert(self.start().await?),
        };
        let (mut line, theirs) = socket_pair()?;
        let [input, output, error] = &streams;
        let descriptors = [&theirs, input, output, error].map(AsFd::as_fd);
        control.async_io(Interest::WRITABLE, || protocol::send_descriptors(&*control, &descriptors)).await?;
        line.write_all(&protocol::frame(command)?).await?;
        Ok(Process { line, report: Vec::new() })
    }

    /// Returns once every process of the run is dead.
    pub async fn close(&self) {
        if let Some(Supervisor { control, gone }) = self.supervisor.lock().await.take() {
            drop(control);
            let _ = tokio::time::timeout(CLOSE_PATIENCE, gone).await;
        }
    }

    async fn start(&self) -> io::Result<Supervisor> {
        let shared = self.shared.clone();
        if shared.host_paths.get().is_none() {
            let shared = shared.clone();
            tokio::task::spawn_blocking(move || _ = shared.host_paths.get_or_init(HostPaths::find)).await?;
        }
        let policy = protocol::frame(&Policy::new(&shared, shared.host_paths.wait(), &self.folders))?;
        let (mut control, theirs) = socket_pair()?;
        let mut child = tokio::process::Command::new(crate::config::helper_program()?)
            .arg0("rhea")
            .arg(supervisor::ARGUMENT)
            .env_clear()
            .envs(shared.environment.iter().cloned())
            .envs([("HOME", &self.folders.home), ("TMPDIR", &self.folders.temp), ("OUTPUTS", &self.folders.outputs)])
            .stdin(theirs)
            .stdout(Stdio::null())
            .spawn()?;
        let pid = child.id().unwrap_or_default();
        shared.supervisors().insert(pid);
        shared.any_started.store(true, Ordering::Release);
        let (going, gone) = oneshot::channel();
        tokio::spawn(async move {
            let _ = child.wait().await;
            shared.supervisors().remove(&pid);
            let _ = going.send(());
        });
        control.write_all(&policy).await?;
        Ok(Supervisor { control, gone })
    }
}

/// Our end, and a blocking end for the other process.
fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

/// Dropping it before it has exited kills its process group.
pub struct Process {
    line: UnixStream,
    report: Vec<u8>,
}

impl Process {
    /// Cancel-safe.
    pub async fn wait(&mut self) -> Exit {
        while self.line.read_buf(&mut self.report).await.is_ok_and(|read| read > 0) {}
        serde_json::from_slice(&self.report).unwrap_or(Exit::Lost)
    }

    /// Signals the process group, if it is still there.
    pub async fn signal(&mut self, signal: Signal) {
        let _ = self.line.write_u8(signal.as_raw() as u8).await;
    }
}
