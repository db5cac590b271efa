//! The server's side of one run's sandbox.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{UnixStream, unix::OwnedWriteHalf},
    process::Child,
    sync::{Mutex, oneshot},
};

use super::{
    Command, Exit, Sandboxes,
    home::{self, Change, Listing, Remains, Unsaved},
    nursery,
    policy::{HostPaths, Policy},
    protocol::{self, Notice},
};
use crate::{config::Folders, pool, text::excerpt};

/// Clearing a huge temporary folder should not hold up the answer.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);
const RESCUE_PATIENCE: Duration = Duration::from_secs(600);
const NURSERY_PATIENCE: Duration = Duration::from_secs(1);

/// Costs nothing until the first command. Dropping it kills everything that runs in it.
pub struct Sandbox {
    pub shared: Arc<Sandboxes>,
    folders: Folders,
    supervisor: Mutex<Option<Supervisor>>,
    needs_listing: AtomicBool,
}

struct Supervisor {
    control: UnixStream,
    notices: OwnedWriteHalf,
    gone: oneshot::Receiver<()>,
    rescued_until: Change,
    /// The last warning that the home stays.
    doubt: String,
}

impl Supervisor {
    /// It reads these only at its end, so one that finds no room is not waited for.
    fn tell(&self, notice: &Notice) {
        let _ = protocol::frame(notice).and_then(|frame| Ok(rustix::io::write(self.notices.as_ref(), &frame)?));
    }
}

impl Sandbox {
    pub fn new(shared: Arc<Sandboxes>, folders: Folders) -> Self {
        Self { shared, folders, supervisor: Mutex::default(), needs_listing: AtomicBool::new(false) }
    }

    /// Whether the next command is to wait for a list of the workspace, by which `rescue_home` knows its files.
    pub fn set_needs_listing(&self, is_wanted: bool) {
        self.needs_listing.store(is_wanted, Ordering::Relaxed);
    }

    /// `streams` become the command's standard input, output and error.
    pub async fn spawn(&self, command: &Command, streams: [OwnedFd; 3]) -> io::Result<Process> {
        let mut slot = self.supervisor.lock().await;
        let supervisor = match &mut *slot {
            Some(supervisor) => supervisor,
            empty => empty.insert(self.start().await?),
        };
        if self.needs_listing.load(Ordering::Relaxed) {
            let (folders, protected) = (self.folders.clone(), self.shared.reach.protected.clone());
            pool::run(move || Listing::save(&folders, protected)).await??;
            self.set_needs_listing(false);
        }
        let (mut line, theirs) = socket_pair()?;
        let [input, output, error] = &streams;
        send(&supervisor.control, &[&theirs, input, output, error].map(AsFd::as_fd)).await?;
        line.write_all(&protocol::frame(command)?).await?;
        Ok(Process { line, report: Vec::new() })
    }

    pub async fn has_loose_files_at_home(&self) -> bool {
        let home = self.folders.home.clone();
        pool::run(move || home::has_loose_files(&home)).await.unwrap_or(false)
    }

    /// Copies to the workspace what the run has left in its `~`. Returns warnings.
    pub async fn rescue_home(&self) -> Vec<String> {
        let Some(since) = self.supervisor.lock().await.as_ref().map(|it| it.rescued_until) else { return Vec::new() };
        let folders = self.folders.clone();
        let found = pool::run(move || Remains::find(&folders, since)).await;
        let Remains { unsaved, doubt } = found.unwrap_or_else(|error| Remains {
            unsaved: None,
            doubt: Some(home::staying(&self.folders, &error.to_string())),
        });
        let mut warnings = Vec::new();
        if let Some(unsaved) = unsaved {
            warnings.push(self.copy(unsaved).await);
        }
        if let (Some(doubt), Some(supervisor)) = (doubt, &mut *self.supervisor.lock().await)
            && std::mem::replace(&mut supervisor.doubt, doubt.clone()) != doubt
        {
            supervisor.tell(&Notice::Stranded);
            warnings.push(doubt);
        }
        warnings
    }

    async fn copy(&self, unsaved: Unsaved) -> String {
        let fault = match self.run(&unsaved.command(&self.folders), RESCUE_PATIENCE, 1000).await {
            Ok(finished) if matches!(finished.exit, Some(Exit::Code(0))) => None,
            Ok(finished) => Some(excerpt(&finished.stderr, 300).to_string()),
            Err(error) => Some(error.to_string()),
        };
        if let Some(supervisor) = &mut *self.supervisor.lock().await {
            supervisor.rescued_until = unsaved.last_change;
            supervisor.tell(&if fault.is_some() { Notice::Stranded } else { Notice::Rescued(unsaved.last_change) });
        }
        let fate = fault.map_or_default(|why| {
            format!(", though not all ({why}); the rest stays in {}", self.folders.home.display())
        });
        unsaved.warning() + &fate
    }

    /// Returns once every process of the run is dead.
    pub async fn close(&self) {
        if let Some(supervisor) = self.supervisor.lock().await.take() {
            supervisor.tell(&Notice::Closed);
            drop((supervisor.control, supervisor.notices));
            let _ = tokio::time::timeout(CLOSE_PATIENCE, supervisor.gone).await;
        }
    }

    async fn start(&self) -> io::Result<Supervisor> {
        let shared = self.shared.clone();
        if shared.host_paths.get().is_none() {
            let shared = shared.clone();
            pool::run(move || _ = shared.host_paths.get_or_init(HostPaths::find)).await?;
        }
        let policy = protocol::frame(&Policy::new(&shared, shared.host_paths.wait(), &self.folders))?;
        // A nursery that is being killed may still take the request.
        let (mut control, pulse, pid) = match fork_supervisor(&shared).await {
            Ok(forked) => forked,
            Err(_) => fork_supervisor(&shared).await?,
        };
        shared.supervisors().insert(pid);
        shared.any_started.store(true, Ordering::Release);
        let ((going, gone), (mut pulse, notices)) = (oneshot::channel(), pulse.into_split());
        tokio::spawn(async move {
            let _ = pulse.read_u8().await;
            shared.supervisors().remove(&pid);
            let _ = going.send(());
        });
        control.write_all(&policy).await?;
        Ok(Supervisor { control, notices, gone, rescued_until: Change::default(), doubt: String::new() })
    }
}

/// Its control socket, its pulse and its process id.
async fn fork_supervisor(shared: &Sandboxes) -> io::Result<(UnixStream, UnixStream, u32)> {
    let ((control, their_control), (mut pulse, their_pulse)) = (socket_pair()?, socket_pair()?);
    {
        let (mut slot, descriptors) = (shared.nursery.lock().await, [their_control.as_fd(), their_pulse.as_fd()]);
        let was_sent = match &*slot {
            Some(nursery) => send(&nursery.socket, &descriptors).await.is_ok(),
            None => false,
        };
        if !was_sent {
            send(&slot.insert(Nursery::start(shared)?).socket, &descriptors).await?;
        }
    }
    drop((their_control, their_pulse));
    let unborn = |_| io::Error::other("no process could be started for the sandbox");
    let pid = pulse.read_u32().await.map_err(unborn)?;
    Ok((control, pulse, pid))
}

pub(super) struct Nursery {
    socket: UnixStream,
    process: Child,
}

impl Nursery {
    fn start(shared: &Sandboxes) -> io::Result<Self> {
        let (socket, theirs) = socket_pair()?;
        let process = tokio::process::Command::new(crate::config::helper_program()?)
            .arg0("rhea")
            .arg(nursery::ARGUMENT)
            .env_clear()
            .envs(shared.environment.iter().cloned())
            .stdin(theirs)
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self { socket, process })
    }
}

/// Unless it is reaped, `time rhea run` misses the commands, and a container without an init keeps a zombie.
impl Drop for Nursery {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
        let began = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && began.elapsed() < NURSERY_PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

async fn send(socket: &UnixStream, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    socket.async_io(Interest::WRITABLE, || protocol::send_descriptors(socket, descriptors)).await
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
