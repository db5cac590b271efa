//! Where commands may connect. Loopback addresses stand in for the blocked ones.
#![cfg(target_os = "linux")]

use std::net::TcpListener;

use crate::support::*;

/// One port on two addresses, of which the second is blocked.
fn two_hosts() -> (Rhea, u16, [TcpListener; 2]) {
    let open = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = open.local_addr().unwrap().port();
    let blocked = TcpListener::bind(("127.0.0.2", port)).unwrap();
    blocked.set_nonblocking(true).unwrap();
    (setup().flags("--block-address 127.0.0.2").start(), port, [open, blocked])
}

fn python(rhea: &Rhea, script: &str) -> String {
    rhea.put("script.py", script);
    rhea.result(bash("python3 script.py"))
}

#[test]
fn a_blocked_address_is_refused_however_it_is_spelt() {
    let (rhea, port, [_open, blocked]) = two_hosts();
    let script = format!(
        "import errno, socket
def attempt(host, timeout):
    try:
        socket.create_connection((host, {port}), timeout).close()
        return 'ok'
    except OSError as error:
        return errno.errorcode[error.errno]
print([attempt(host, timeout) for host in ['127.0.0.1', '127.0.0.2', '2130706434', '127.0.0.3'] for timeout in [None, 5]])
try: socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.2', {port}))
except OSError as error: print('fast open', error.errno == errno.EOPNOTSUPP)"
    );
    let result = python(&rhea, &script);
    let (refused, closed) = (["'EHOSTUNREACH'"; 4].join(", "), "'ECONNREFUSED', 'ECONNREFUSED'");
    has(&result, &format!("['ok', 'ok', {refused}, {closed}]\nfast open True"));
    has(&rhea.result(bash(&format!("exec 3<>/dev/tcp/127.0.0.2/{port}"))), "--block-address");
    assert!(blocked.accept().is_err());
}

#[test]
fn threads_orphans_and_other_sockets_connect_as_ever() {
    let (rhea, port, _listeners) = two_hosts();
    let script = format!(
        "import asyncio, concurrent.futures, os, socket, time
def connect(_): return socket.create_connection(('127.0.0.1', {port})).getpeername()[1]
print('threads', set(concurrent.futures.ThreadPoolExecutor(8).map(connect, range(50))) == {{{port}}})
asyncio.run(asyncio.open_connection('127.0.0.1', {port}))
own = socket.socket(socket.AF_UNIX); own.bind('own'); own.listen(); socket.socket(socket.AF_UNIX).connect('own')
socket.socket(type=socket.SOCK_DGRAM).connect(('127.0.0.1', {port}))
done, tell = os.pipe()
if os.fork() == 0:
    if os.fork() == 0: time.sleep(0.2); os.write(tell, str(connect(0)).encode())
    os._exit(0)
os.close(tell)
print('orphan', os.read(done, 9) == b'{port}')"
    );
    has(&python(&rhea, &script), "threads True\norphan True");
    let after_a_new_launcher =
        rhea.results([bash("kill -9 $PPID"), bash("python3 -c 'print(6*7)'; rm own; python3 script.py")]);
    has(&after_a_new_launcher[1], "orphan True");
}

#[test]
fn a_connection_that_hangs_holds_up_no_other() {
    let (rhea, port, _listeners) = two_hosts();
    let script = format!(
        "import socket, threading, time
full = socket.create_server(('127.0.0.1', 0), backlog=0)
for _ in range(4): threading.Thread(target=socket.socket().connect, args=[full.getsockname()], daemon=True).start()
time.sleep(0.3)
socket.create_connection(('127.0.0.1', {port}))
print('waiting', threading.active_count() > 1)"
    );
    has(&python(&rhea, &script), "waiting True");
}

#[test]
fn a_waiting_connection_heeds_signals_and_its_time_limit() {
    let (rhea, _, _listeners) = two_hosts();
    let script = "import signal, socket, struct
full = socket.create_server(('127.0.0.1', 0), backlog=0)
first = socket.create_connection(full.getsockname())
def ring(*_): raise TimeoutError
signal.signal(signal.SIGALRM, ring); signal.setitimer(signal.ITIMER_REAL, 0.2)
try: socket.socket().connect(full.getsockname())
except TimeoutError as error: print('rang', error.errno)
brief = socket.socket(); brief.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack('ll', 0, 100000))
print(brief.connect_ex(full.getsockname()))";
    has(&python(&rhea, script), &format!("rang None\n{}", libc::EINPROGRESS));
}

#[test]
fn a_waiting_connection_goes_on_after_a_signal_that_restarts_calls() {
    let (rhea, _, _listeners) = two_hosts();
    let script = "import socket, subprocess, time
full = socket.create_server(('127.0.0.1', 0), backlog=0)
first = socket.create_connection(full.getsockname())
shell = subprocess.Popen(['bash', '-c', 'sleep .2 & exec 3<>/dev/tcp/%s/%d' % full.getsockname()])
time.sleep(0.7); full.accept()
print('ended', shell.wait())";
    has(&python(&rhea, script), "ended 0");
}

#[test]
fn a_cloud_gets_the_guard_unasked() {
    let filters = |it: Setup| it.start().result(bash("grep Seccomp_filters /proc/self/status"));
    let in_a_cloud = || setup().env("AWS_EXECUTION_ENV", "AWS_ECS_FARGATE");
    let (guarded, open) =
        (filters(setup().flags("--block-address 127.0.0.2")), filters(in_a_cloud().flags("--allow-cloud-metadata")));
    assert!(filters(in_a_cloud()) == guarded && guarded != open);
}

#[test]
fn a_rule_that_cannot_hold_is_refused() {
    has(&setup().flags("--block-address 10.0.0.0/8 --sandbox off").refusal().1, "need the sandbox");
    has(&setup().flags("--block-address ::ffff:127.0.0.2/128").refusal().1, "IPv4");
    has(&setup().flags("--block-address example.org").refusal().1, "expected an IP address");
}
