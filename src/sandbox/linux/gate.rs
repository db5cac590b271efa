//! Keeping commands from blocked addresses, which Landlock cannot name.
//!
//! Seccomp holds each `connect` until the supervisor has read its address. Another thread could change the address
//! after that, so Landlock denies commands all TCP connections, and the supervisor makes them from its own copy.

use std::{
    io,
    net::SocketAddr,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    fs::{OFlags, fcntl_getfl, fcntl_setfl},
    io::Errno,
    net::{SocketAddrAny, SocketType, sockopt},
};
use seccompiler::{SeccompAction, SeccompCmpOp};

use super::{
    filters::{self, when},
    thread::Thread,
};
use crate::sandbox::{addresses::Blocked, protocol};

/// How soon a waiting call learns of a signal or of its time limit.
const TICK: Duration = Duration::from_millis(20);
/// The kernel turns this into `EINTR`, or makes the call again, as the signal's handler asks.
const ERESTARTSYS: i32 = 512;
const AF_SMC: i32 = 43;
const IPPROTO_SMC: i32 = 256;
/// The kernel then switches straight to the supervisor, which leaves a signal less time to cut the call short.
const SYNC_WAKE_UP: libc::c_ulong = 1;
/// From Linux 7.4: a call that a signal cuts short before the supervisor has seen it is made again.
const RESTART_BEFORE_RECV: libc::c_ulong = 1 << 6;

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
    let listen = |flags: libc::c_ulong| {
        // SAFETY: the program outlives the call, and its steps have the kernel's layout.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the call has just made this descriptor.
            listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) }),
        }
    };
    listen(flags | RESTART_BEFORE_RECV).or_else(|_| listen(flags))
}

/// The supervisor's end.
pub struct Gate {
    listener: OwnedFd,
    blocked: Blocked,
    waiting: Vec<Connection>,
    last_tick: Instant,
}

/// A call on a blocking socket waits here, since the supervisor must not.
struct Connection {
    call: u64,
    caller: Thread,
    socket: OwnedFd,
    address: SocketAddrAny,
    /// From `SO_SNDTIMEO`.
    deadline: Option<Instant>,
    had_a_signal: bool,
}

impl Connection {
    /// One that lasts from tick to tick, since one that is meant for another thread is soon taken.
    fn meets_a_signal(&mut self) -> bool {
        std::mem::replace(&mut self.had_a_signal, self.caller.has_a_signal()) && self.had_a_signal
    }
}

enum Verdict {
    Refuse(Errno),
    /// The kernel goes on with the call, under Landlock.
    Pass,
    Connect(Connection),
}

impl Gate {
    /// `None` if the launcher closes the line without having installed one.
    pub fn receive(line: &UnixStream, blocked: &Blocked) -> Option<Self> {
        let [listener] = protocol::receive_descriptors(line)?;
        // SAFETY: this request takes a number.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        extern "C" fn interrupt(_: libc::c_int) {}
        // SAFETY: the handler does nothing. Without `SA_RESTART` it ends the call that it interrupts.
        unsafe {
            let action = libc::sigaction { sa_sigaction: interrupt as *const () as usize, ..std::mem::zeroed() };
            libc::sigaction(libc::SIGALRM, &action, std::ptr::null_mut());
        }
        Some(Self { listener, blocked: blocked.clone(), waiting: Vec::new(), last_tick: Instant::now() })
    }

    /// What to wait for, and how long at most if a call is waiting.
    pub fn interests(&self) -> (Vec<PollFd<'_>>, Option<Timespec>) {
        let sockets = self.waiting.iter().map(|connection| PollFd::new(&connection.socket, PollFlags::OUT));
        let all = [PollFd::new(&self.listener, PollFlags::IN)].into_iter().chain(sockets).collect();
        (all, TICK.try_into().ok().filter(|_| !self.waiting.is_empty()))
    }

    /// Takes the events of `interests`, in their order. Returns whether any process is left behind the gate.
    pub fn attend(&mut self, events: &[PollFlags]) -> bool {
        let is_a_tick = self.last_tick.elapsed() >= TICK;
        if is_a_tick {
            self.last_tick = Instant::now();
        }
        for (mut connection, event) in std::mem::take(&mut self.waiting).into_iter().zip(&events[1..]) {
            match event.is_empty() {
                false => self.advance(connection),
                true if !is_a_tick => self.waiting.push(connection),
                true if !self.is_awaited(connection.call) => {}
                // As in the kernel, the connection goes on after these.
                true if connection.meets_a_signal() => {
                    let error =
                        if connection.deadline.is_some() { Errno::INTR } else { Errno::from_raw_os_error(ERESTARTSYS) };
                    self.reply(connection.call, Err(error), 0)
                }
                true if connection.deadline.is_some_and(|end| end <= self.last_tick) => {
                    self.reply(connection.call, Err(Errno::INPROGRESS), 0)
                }
                true => self.waiting.push(connection),
            }
        }
        if events[0].contains(PollFlags::IN) {
            self.take_a_call();
        }
        !events[0].contains(PollFlags::HUP)
    }

    fn take_a_call(&mut self) {
        // SAFETY: the structure is integers, which the kernel wants zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        if self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
            match self.judge(&call) {
                Verdict::Refuse(error) => self.reply(call.id, Err(error), 0),
                Verdict::Pass => self.reply(call.id, Ok(()), libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                Verdict::Connect(connection) => self.advance(connection),
            }
        }
    }

    fn judge(&self, call: &libc::seccomp_notif) -> Verdict {
        if i64::from(call.data.nr) != libc::SYS_connect {
            return Verdict::Refuse(Errno::OPNOTSUPP);
        }
        let (caller, [descriptor, pointer, length, ..]) = (Thread(call.pid), call.data.args);
        let Some(address) = caller.address_at(pointer, length as u32) else { return Verdict::Pass };
        let Ok(target) = SocketAddr::try_from(address.clone()) else { return Verdict::Pass };
        if self.blocked.holds(target) {
            return Verdict::Refuse(Errno::HOSTUNREACH);
        }
        let is_tcp = |socket: &OwnedFd| sockopt::socket_type(socket) == Ok(SocketType::STREAM);
        // Had the caller died, its id could be another process's by now.
        let Some(socket) = caller.descriptor(descriptor as i32).filter(|it| is_tcp(it) && self.is_awaited(call.id))
        else {
            return Verdict::Pass;
        };
        let patience = sockopt::socket_timeout(&socket, sockopt::Timeout::Send).ok().flatten();
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
        Verdict::Connect(Connection { call: call.id, caller, socket, address, deadline, had_a_signal: false })
    }

    /// Begins the connection, or gives its result.
    fn advance(&mut self, connection: Connection) {
        let Connection { socket, address, .. } = &connection;
        let flags = fcntl_getfl(socket).unwrap_or(OFlags::NONBLOCK);
        let _ = fcntl_setfl(socket, flags | OFlags::NONBLOCK);
        // SAFETY: it only sets a timer. The command shares those flags, and could make the call block after all.
        unsafe { libc::alarm(1) };
        let result = rustix::net::connect(socket, address);
        // SAFETY: as above.
        unsafe { libc::alarm(0) };
        let _ = fcntl_setfl(socket, flags);
        match result {
            Err(Errno::INPROGRESS | Errno::ALREADY) if !flags.contains(OFlags::NONBLOCK) => {
                self.waiting.push(connection)
            }
            result => self.reply(connection.call, result, 0),
        }
    }

    fn is_awaited(&self, mut call: u64) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut call)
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
