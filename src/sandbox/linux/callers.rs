//! Telling a command's connection to the server from anyone else's.
//!
//! A command could hide a socket that it holds, so a caller is cleared only by evidence: it is on another
//! host, it is another user, or a process outside every sandbox holds its socket.

use std::{
    collections::HashSet,
    fs, io,
    net::{IpAddr, SocketAddr, UdpSocket},
    sync::atomic::{AtomicU32, Ordering},
};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, socket_with};

use super::{parent_of, processes};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u8 = 10;

struct Socket {
    user: u32,
    inode: u32,
}

pub fn is_outside(peer: SocketAddr, local: SocketAddr, supervisors: impl Fn() -> HashSet<u32>) -> io::Result<bool> {
    /// Clients tend to connect again and again.
    static LAST_CALLER: AtomicU32 = AtomicU32::new(0);

    // Only this host's own addresses can be bound.
    if UdpSocket::bind((peer.ip().to_canonical(), 0))
        .is_err_and(|error| error.kind() == io::ErrorKind::AddrNotAvailable)
    {
        return Ok(true);
    }
    // Taken first: a sandbox that has gone by now has closed its sockets, which then have no inode.
    let none_alive = supervisors().is_empty();
    let Some(socket) = find_socket(peer, local)?.filter(|socket| socket.inode != 0) else { return Ok(false) };
    if none_alive || socket.user != rustix::process::geteuid().as_raw() {
        return Ok(true);
    }
    let holder = Some(LAST_CALLER.load(Ordering::Relaxed)).filter(|pid| holds(*pid, &socket)).or_else(|| {
        let oldest_first: Vec<u32> = processes().collect();
        oldest_first.into_iter().rfind(|pid| holds(*pid, &socket))
    });
    Ok(holder.is_some_and(|holder| {
        LAST_CALLER.store(holder, Ordering::Relaxed);
        descends_from_none(holder, &supervisors())
    }))
}

fn holds(pid: u32, socket: &Socket) -> bool {
    let name = format!("socket:[{}]", socket.inode);
    let descriptors: Vec<_> = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().collect();
    descriptors.iter().rev().any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target.as_os_str() == &*name))
}

/// A chain that breaks, because a process in it has just exited, proves nothing.
fn descends_from_none(pid: u32, supervisors: &HashSet<u32>) -> bool {
    let chain = std::iter::successors(Some(pid), |pid| parent_of(*pid));
    chain.take_while(|pid| !supervisors.contains(pid)).any(|pid| pid == 0)
}

/// The caller's end of the connection, by an exact look-up as in sock_diag(7).
fn find_socket(peer: SocketAddr, local: SocketAddr) -> io::Result<Option<Socket>> {
    let padded = |address: SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let family = if peer.ip().to_canonical().is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let (any_state, any_interface, no_cookie) = ([0xFF; 4], [0; 4], [0xFF; 8]);
    let request = [
        // nlmsghdr
        &72u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        // inet_diag_req_v2
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &peer.port().to_be_bytes(),
        &local.port().to_be_bytes(),
        &padded(peer),
        &padded(local),
        &any_interface,
        &no_cookie,
    ];
    let kernel =
        socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    rustix::net::send(&kernel, &request.concat(), SendFlags::empty())?;
    let mut reply = [0; 1024];
    rustix::net::recv(&kernel, &mut reply, RecvFlags::empty())?;

    // After the 16 bytes of nlmsghdr comes inet_diag_msg. With no match the kernel may offer a listener.
    let (header, message) = reply.split_at(16);
    let field = |at: usize| u32::from_ne_bytes([message[at], message[at + 1], message[at + 2], message[at + 3]]);
    let found = header[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes() && message[1] != TCP_LISTEN;
    Ok(found.then(|| Socket { user: field(64), inode: field(68) }))
}
