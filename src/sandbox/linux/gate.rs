//! Keeping commands from blocked addresses, which Landlock cannot name.
//!
//! Seccomp holds each `connect` until the supervisor has read its address. Another thread could change the address
//! after that, so Landlock denies commands all TCP connections, and the supervisor makes them from its own copy.

use std::{
    collections::HashSet,
    fs, io,
    net::SocketAddr,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    io::Errno,
    net::{SocketAddrAny, SocketType, addr::SocketAddrStorage, sockopt},
    process::{Pid, PidfdFlags, PidfdGetfdFlags, Signal, WaitOptions, pidfd_getfd, pidfd_open},
};
use seccompiler::{SeccompAction, SeccompCmpOp};

use super::filters::{self, when};
use crate::sandbox::{addresses::Blocked, protocol};

/// Each waits in a process of the supervisor's, which the run's limit on processes does not count.
const MAX_CONNECTING: usize = 1024;
const AF_SMC: i32 = 43;
const IPPROTO_SMC: i32 = 256;

/// Holds the calls of this thread and of all that it starts, for whoever has the descriptor.
pub fn install() -> io::Result<OwnedFd> {
    let equals = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    let opens_fast = |argument| when(argument, SeccompCmpOp::MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN);
    // All but the first reach a TCP port past `connect` or past Landlock. Programs that try them can do without.
    let held = vec![
        (libc::SYS_connect, vec![]),
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_socket, vec![equals(0, AF_SMC)?, equals(2, IPPROTO_SMC)?, equals(2, libc::IPPROTO_MPTCP)?]),
        (libc::SYS_sendto, vec![opens_fast(3)?]),
        (libc::SYS_sendmsg, vec![opens_fast(2)?]),
        (libc::SYS_sendmmsg, vec![opens_fast(3)?]),
    ];
    // The library has no action for a listener, so another stands in for it.
    let mut program = filters::compile(held, SeccompAction::Trace(0))?;
    for step in program.iter_mut().filter(|step| step.k == libc::SECCOMP_RET_TRACE) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
    // A call that a signal restarted would connect twice.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, and its steps have the kernel's layout.
    match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the call has just made this descriptor.
        listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) }),
    }
}

/// Whether this host lets a process read its child's memory, and take its descriptors. It must have one thread.
pub fn try_reaching_a_child() -> (bool, bool) {
    // SAFETY: the child only waits for its end.
    let child = match unsafe { libc::fork() } {
        // SAFETY: as above.
        0 => unsafe { libc::_exit(libc::pause()) },
        pid => Pid::from_raw(pid.max(0)),
    };
    let Some(child) = child else { return (false, false) };
    let id = child.as_raw_pid() as u32;
    let reached = (read_memory(id, &raw const id as u64, &mut [0]), descriptor_of(id, 0).is_some());
    let _ = rustix::process::kill_process(child, Signal::KILL);
    let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
    reached
}

/// The supervisor's end.
pub struct Gate {
    listener: OwnedFd,
    blocked: Blocked,
    connecting: HashSet<Pid>,
}

enum Verdict {
    Refuse(Errno),
    /// The kernel goes on with the call, under Landlock.
    Pass,
    Connect(OwnedFd, SocketAddrAny),
}

impl Gate {
    /// `None` if the launcher closes the line without having installed one.
    pub fn receive(line: &UnixStream, blocked: &Blocked) -> Option<Self> {
        let [listener] = protocol::receive_descriptors(line)?;
        Some(Self { listener, blocked: blocked.clone(), connecting: HashSet::new() })
    }

    pub fn forget(&mut self, ended: Pid) {
        self.connecting.remove(&ended);
    }

    /// Call it when the descriptor is readable, in a process with one thread.
    pub fn answer(&mut self) {
        // SAFETY: the structure is integers, which the kernel wants zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        if !self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
            return;
        }
        match self.judge(&call) {
            Verdict::Refuse(error) => self.reply(call.id, Err(error), 0),
            Verdict::Pass => self.reply(call.id, Ok(()), libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            // SAFETY: this process has one thread, so the child may do anything. It may block, as we must not.
            Verdict::Connect(socket, address) => match unsafe { libc::fork() } {
                -1 => self.reply(call.id, Err(Errno::AGAIN), 0),
                0 => {
                    self.reply(call.id, rustix::net::connect(socket, &address), 0);
                    // SAFETY: nothing of the supervisor's may be cleaned up here.
                    unsafe { libc::_exit(0) }
                }
                child => self.connecting.extend(Pid::from_raw(child)),
            },
        }
    }

    fn judge(&self, call: &libc::seccomp_notif) -> Verdict {
        if i64::from(call.data.nr) != libc::SYS_connect {
            return Verdict::Refuse(Errno::OPNOTSUPP);
        }
        let [descriptor, pointer, length, ..] = call.data.args;
        let Some(address) = address_in(call.pid, pointer, length as u32) else { return Verdict::Pass };
        let Ok(target) = SocketAddr::try_from(address.clone()) else { return Verdict::Pass };
        if self.blocked.holds(target) {
            return Verdict::Refuse(Errno::HOSTUNREACH);
        }
        let is_tcp = |socket: &OwnedFd| sockopt::socket_type(socket) == Ok(SocketType::STREAM);
        match descriptor_of(call.pid, descriptor as i32).filter(is_tcp) {
            None => Verdict::Pass,
            // Had the caller died, its id could be another process's by now.
            Some(_) if !self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id }) => Verdict::Pass,
            Some(_) if self.connecting.len() >= MAX_CONNECTING => Verdict::Refuse(Errno::AGAIN),
            Some(socket) => Verdict::Connect(socket, address),
        }
    }

    fn reply(&self, id: u64, result: Result<(), Errno>, flags: u32) {
        let error = result.err().map_or(0, |error| -error.raw_os_error());
        self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut libc::seccomp_notif_resp { id, val: 0, error, flags });
    }

    /// It fails if the caller has died meanwhile.
    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> bool {
        // SAFETY: each request is given the structure that seccomp_unotify(2) names for it.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), request, std::ptr::from_mut(argument)) == 0 }
    }
}

impl AsFd for Gate {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

/// With zeros after it, so that one that is too short for its family is still judged.
fn address_in(thread: u32, pointer: u64, length: u32) -> Option<SocketAddrAny> {
    let mut words = [0u64; size_of::<SocketAddrStorage>() / 8];
    // SAFETY: any bytes make valid words.
    let (_, bytes, _) = unsafe { words.align_to_mut::<u8>() };
    let size = bytes.len() as u32;
    read_memory(thread, pointer, bytes.get_mut(..length as usize)?).then_some(())?;
    // SAFETY: the words are as large and as aligned as any address.
    Some(unsafe { SocketAddrAny::read(words.as_ptr().cast(), size) })
}

fn read_memory(thread: u32, pointer: u64, into: &mut [u8]) -> bool {
    let here = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let there = libc::iovec { iov_base: pointer as *mut _, ..here };
    // SAFETY: only `into` is written, and the kernel checks the other address.
    unsafe { libc::process_vm_readv(thread as i32, &here, 1, &there, 1, 0) == into.len() as isize }
}

fn descriptor_of(thread: u32, descriptor: i32) -> Option<OwnedFd> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let process = status.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(b"Tgid:\t"))?;
    let process = pidfd_open(Pid::from_raw(str::from_utf8(process).ok()?.parse().ok()?)?, PidfdFlags::empty()).ok()?;
    pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()).ok()
}
