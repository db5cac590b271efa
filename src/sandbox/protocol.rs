//! What the server and a sandbox say to each other.
//!
//! The nursery gets one byte for each run, with two descriptors attached: its *control* socket, and its *pulse*,
//! on which the supervisor sends its process id, the server sends `Notice`s, and which closes when the supervisor exits.
//!
//! The control socket carries the policy, then one byte for each command with four descriptors attached:
//! the command's own *line* and its three standard streams. On the line the server sends a `Command` and
//! later signal numbers, and gets an `Exit`. Closing the line early kills the command.

use std::{
    io::{self, IoSlice, IoSliceMut, Read},
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
};

use rustix::{
    cmsg_space,
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::home::Change;

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub words: Vec<String>,
    pub folder: PathBuf,
    /// Its streams are a terminal, which becomes its controlling one.
    pub terminal: bool,
}

impl Command {
    /// Linux allows 128 KiB for one word.
    pub const MAX_BYTES: usize = 130_000;
}

/// What the supervisor needs to know about the run's home once the server has hung up, or died.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// What had changed by then has been copied to the workspace.
    Rescued(Change),
    /// Something could not be, or may have been missed, so the home must stay.
    Stranded,
    /// The run has ended in good order.
    Closed,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    NotStarted(String),
    /// The launcher went away first, and the supervisor has killed everything.
    Lost,
}

/// As a shell would give it.
impl std::fmt::Display for Exit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "{code}"),
            Self::Signal(signal) => write!(formatter, "{} (killed by signal {signal})", 128 + signal),
            Self::NotStarted(why) => write!(formatter, "127 (it could not be started: {why})"),
            Self::Lost => formatter.write_str("137 (a command killed its own sandbox, and with it every job)"),
        }
    }
}

pub fn frame(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(value)?;
    Ok([&json.len().to_ne_bytes()[..], &json].concat())
}

pub fn read_frame<T: DeserializeOwned>(mut source: impl Read) -> io::Result<T> {
    let mut length = 0usize.to_ne_bytes();
    source.read_exact(&mut length)?;
    let mut json = vec![0; usize::from_ne_bytes(length)];
    source.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

pub fn send_descriptors(control: impl AsFd, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(4))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
    rustix::net::sendmsg(control, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

/// `None` once the server has hung up.
pub fn receive_descriptors<const N: usize>(control: impl AsFd) -> Option<[OwnedFd; N]> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(4))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        rustix::net::recvmsg(&control, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RecvFlags::empty())
    })
    .ok()?;
    let RecvAncillaryMessage::ScmRights(descriptors) = ancillary.drain().next()? else { return None };
    let descriptors = descriptors.inspect(|descriptor| _ = fcntl_setfd(descriptor, FdFlags::CLOEXEC));
    descriptors.collect::<Vec<_>>().try_into().ok()
}
