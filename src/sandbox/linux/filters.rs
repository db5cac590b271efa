//! Seccomp filters, for the sockets that Landlock does not cover.

use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// x86-64 has a second set of system call numbers, with this bit set.
const X32: i64 = 0x4000_0000;
/// In that set, `sendmsg` and `sendmmsg` have numbers of their own.
const X32_NUMBERS: [(i64, i64); 2] = [(libc::SYS_sendmsg, 518), (libc::SYS_sendmmsg, 538)];

pub fn cut_network() -> io::Result<()> {
    refuse_sockets(SeccompCmpOp::Ne, libc::ENETDOWN)
}

/// A connected pair can still be made.
pub fn cut_unix_sockets() -> io::Result<()> {
    refuse_sockets(SeccompCmpOp::Eq, libc::EACCES)
}

/// Those whose family compares so with `AF_UNIX`.
fn refuse_sockets(comparison: SeccompCmpOp, error: i32) -> io::Result<()> {
    // io_uring can make sockets without the `socket` call.
    let denied =
        vec![(libc::SYS_socket, vec![when(0, comparison, libc::AF_UNIX)?]), (libc::SYS_io_uring_setup, vec![])];
    seccompiler::apply_filter(&compile(denied, SeccompAction::Errno(error as u32))?).map_err(io::Error::other)
}

pub fn when(argument: u8, comparison: SeccompCmpOp, value: i32) -> io::Result<SeccompRule> {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64);
    condition.and_then(|condition| SeccompRule::new(vec![condition])).map_err(io::Error::other)
}

/// A call without rules always matches. A program for another architecture is killed.
pub fn compile(calls: Vec<(i64, Vec<SeccompRule>)>, action: SeccompAction) -> io::Result<BpfProgram> {
    let in_x32 = |call| X32 | X32_NUMBERS.iter().find(|(usual, _)| *usual == call).map_or(call, |(_, own)| *own);
    let calls = calls.into_iter().flat_map(|(call, rules)| [(in_x32(call), rules.clone()), (call, rules)]).collect();
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    SeccompFilter::new(calls, SeccompAction::Allow, action, architecture)
        .and_then(BpfProgram::try_from)
        .map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use std::{
        net::TcpListener,
        os::unix::net::{UnixDatagram, UnixStream},
    };

    /// The filter holds for one thread. No host that needs it can be had through the wire.
    #[test]
    fn without_unix_sockets_pairs_and_the_network_still_work() {
        let confined = std::thread::spawn(|| {
            super::cut_unix_sockets().unwrap();
            [UnixDatagram::unbound().is_ok(), UnixStream::pair().is_ok(), TcpListener::bind("127.0.0.1:0").is_ok()]
        });
        assert_eq!(confined.join().unwrap(), [false, true, true]);
    }
}
