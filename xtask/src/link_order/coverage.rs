//! Which functions a process calls. Each gets a breakpoint, which is taken out at its first hit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Instant;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

const BREAKPOINT: u8 = 0xcc;
/// Where `struct user` has the instruction pointer.
const RIP: ptrace::AddressType = std::ptr::without_provenance_mut(128);

/// Returns when it first reached each of `offsets` in its program. It needs a thread that has no child process.
pub fn until_it_ends(pid: u32, offsets: &[u64]) -> Result<BTreeMap<u64, Instant>> {
    seize_threads(pid)?;
    let (base, memory) = (load_address(pid)?, File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?);
    let mut originals = BTreeMap::new();
    for address in offsets.iter().map(|offset| base + offset) {
        memory.read_exact_at(originals.entry(address).or_insert([0]), address)?;
        memory.write_all_at(&[BREAKPOINT], address)?;
    }
    let mut reached = BTreeMap::new();
    loop {
        let (thread, signal) = match waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
            Err(Errno::ECHILD) => return Ok(reached),
            Ok(WaitStatus::Stopped(thread, Signal::SIGTRAP)) => {
                let address = ptrace::read_user(thread, RIP)? - 1;
                let original = originals.get(&address.cast_unsigned()).context("a trap at no breakpoint")?;
                memory.write_all_at(original, address.cast_unsigned())?;
                ptrace::write_user(thread, RIP, address)?;
                reached.entry(address.cast_unsigned() - base).or_insert_with(Instant::now);
                (thread, None)
            }
            Ok(WaitStatus::Stopped(thread, signal)) => (thread, Some(signal)),
            Ok(WaitStatus::PtraceEvent(thread, ..)) => (thread, None),
            other => {
                other?;
                continue;
            }
        };
        // It may have been killed meanwhile.
        _ = ptrace::cont(thread, signal);
    }
}

/// A thread that has not been seized yet can start another, so it goes on until none is left.
fn seize_threads(pid: u32) -> Result<()> {
    loop {
        let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
        let threads = threads.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
        let options = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_EXITKILL;
        if threads.filter(|thread| ptrace::seize(*thread, options).is_ok()).count() == 0 {
            return Ok(());
        }
    }
}

fn load_address(pid: u32) -> Result<u64> {
    let (program, maps) =
        (fs::read_link(format!("/proc/{pid}/exe"))?, fs::read_to_string(format!("/proc/{pid}/maps"))?);
    let first = maps.lines().find(|line| line.ends_with(&*program.to_string_lossy()));
    let (start, _) = first.and_then(|line| line.split_once('-')).context("its program is not mapped")?;
    Ok(u64::from_str_radix(start, 16)?)
}
