//! From `--host` and `--port` to a socket.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 4096;

pub fn address(host: &str, port: u16) -> Result<SocketAddr> {
    let found = (host.trim_matches(['[', ']']), port).to_socket_addrs().with_context(|| format!("--host {host}"))?;
    // Clients are told 127.0.0.1 more often than ::1.
    found.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("--host {host} has no address"))
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit this.
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}; choose another --port or --host"))
}
