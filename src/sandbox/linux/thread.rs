//! Looking into a thread of a command while the gate holds it.

use std::{fs, os::fd::OwnedFd};

use rustix::{
    net::{SocketAddrAny, addr::SocketAddrStorage},
    process::{Pid, PidfdFlags, PidfdGetfdFlags, Signal, WaitOptions, pidfd_getfd, pidfd_open},
};

pub struct Thread(pub u32);

/// Whether this host lets a process read its child's memory, and take its descriptors. It must have one thread.
pub fn try_reaching_a_child() -> (bool, bool) {
    // SAFETY: the child only waits for its end.
    let child = match unsafe { libc::fork() } {
        // SAFETY: as above.
        0 => unsafe { libc::_exit(libc::pause()) },
        pid => Pid::from_raw(pid.max(0)),
    };
    let Some(child) = child else { return (false, false) };
    let thread = Thread(child.as_raw_pid() as u32);
    let reached = (thread.read(&raw const child as u64, &mut [0]), thread.descriptor(0).is_some());
    let _ = rustix::process::kill_process(child, Signal::KILL);
    let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
    reached
}

impl Thread {
    /// With zeros after it, so that one that is too short for its family is still judged.
    pub fn address_at(&self, pointer: u64, length: u32) -> Option<SocketAddrAny> {
        let mut words = [0u64; size_of::<SocketAddrStorage>() / 8];
        // SAFETY: any bytes make valid words.
        let (_, bytes, _) = unsafe { words.align_to_mut::<u8>() };
        let size = bytes.len() as u32;
        self.read(pointer, bytes.get_mut(..length as usize)?).then_some(())?;
        // SAFETY: the words are as large and as aligned as any address.
        Some(unsafe { SocketAddrAny::read(words.as_ptr().cast(), size) })
    }

    fn read(&self, pointer: u64, into: &mut [u8]) -> bool {
        let here = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let there = libc::iovec { iov_base: pointer as *mut _, ..here };
        // SAFETY: only `into` is written, and the kernel checks the other address.
        unsafe { libc::process_vm_readv(self.0 as i32, &here, 1, &there, 1, 0) == into.len() as isize }
    }

    pub fn descriptor(&self, number: i32) -> Option<OwnedFd> {
        let open = |id: u64, flags| pidfd_open(Pid::from_raw(id as i32)?, PidfdFlags::from_bits_retain(flags)).ok();
        // Before Linux 6.9 only a whole process can be opened.
        let process = || self.status(["Tgid"], 10).and_then(|[process]| open(process, 0));
        pidfd_getfd(open(self.0.into(), libc::PIDFD_THREAD).or_else(process)?, number, PidfdGetfdFlags::empty()).ok()
    }

    /// One that would interrupt a call.
    pub fn has_a_signal(&self) -> bool {
        self.status(["SigPnd", "ShdPnd", "SigBlk"], 16)
            .is_some_and(|[own, shared, blocked]| (own | shared) & !blocked != 0)
    }

    fn status<const N: usize>(&self, names: [&str; N], radix: u32) -> Option<[u64; N]> {
        let status = fs::read(format!("/proc/{}/status", self.0)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"));
        let numbers = names.into_iter().map(|name| u64::from_str_radix(field(name)?, radix).ok());
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}
