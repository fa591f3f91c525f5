//! What the standard library hides or lacks.
#![expect(unsafe_code, reason = "these are calls into the C library")]

use std::ffi::{c_int, c_long};
use std::time::Duration;
use std::{fmt, io};

const CLOCK_REALTIME: c_int = 0;
const CLOCK_MONOTONIC: c_int = 1;
const CLOCK_THREAD_CPUTIME_ID: c_int = 3;
const RLIMIT_NOFILE: c_int = 7;
const SYS_EXIT: c_long = if cfg!(target_arch = "x86_64") { 60 } else { 93 };

const SIG_BLOCK: c_int = 0;
const SIGTERM: c_int = 15;

/// The C library's `sigset_t`.
type SignalSet = [u64; 16];
const ONLY_SIGTERM: SignalSet = {
    let mut set = [0; 16];
    set[0] = 1 << (SIGTERM - 1);
    set
};

#[repr(C)]
#[derive(Default)]
struct Timespec {
    seconds: c_long,
    nanoseconds: c_long,
}

unsafe extern "C" {
    fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    fn sigprocmask(how: c_int, set: &SignalSet, old: Option<&mut SignalSet>) -> c_int;
    fn setrlimit(resource: c_int, limits: &[u64; 2]) -> c_int;
    fn inotify_init1(flags: c_int) -> c_int;
    fn sigwait(set: &SignalSet, signal: &mut c_int) -> c_int;
}

pub struct Clocks {
    monotonic_ns: c_long,
    realtime_ns: c_long,
}

impl fmt::Display for Clocks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.monotonic_ns, self.realtime_ns)
    }
}

pub fn clocks() -> Clocks {
    Clocks { monotonic_ns: now_ns(CLOCK_MONOTONIC), realtime_ns: now_ns(CLOCK_REALTIME) }
}

fn now_ns(clock: c_int) -> c_long {
    let mut time = Timespec::default();
    // SAFETY: `time` has the layout of the C library's timespec, and these clocks always exist.
    unsafe { clock_gettime(clock, &mut time) };
    time.seconds * 1_000_000_000 + time.nanoseconds
}

/// Keeps SIGTERM for [`wait_for_sigterm`], in this thread and those that it starts.
pub fn block_sigterm() {
    // SAFETY: the set has the size of the C library's, and the old set may be null.
    unsafe { sigprocmask(SIG_BLOCK, &ONLY_SIGTERM, None) };
}

pub fn wait_for_sigterm() {
    // SAFETY: the set has the size of the C library's, and the signal's number is written to a live integer.
    unsafe { sigwait(&ONLY_SIGTERM, &mut 0) };
}

/// Dies of SIGSEGV.
pub fn fault() -> ! {
    loop {
        // SAFETY: no Rust object lies in the first page, and the write ends the process.
        unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(0) };
    }
}

pub fn exit_thread(code: c_long) -> ! {
    loop {
        // SAFETY: the calling thread holds no lock, and no other thread borrows from its stack.
        unsafe { syscall(SYS_EXIT, code) };
    }
}

pub fn cpu_time_of_thread() -> Duration {
    Duration::from_nanos(now_ns(CLOCK_THREAD_CPUTIME_ID).unsigned_abs())
}

pub fn limit_open_files(most: u64) -> io::Result<()> {
    // SAFETY: two words are the C library's rlimit.
    checked(unsafe { setrlimit(RLIMIT_NOFILE, &[most, most]) })
}

/// It stays open until the process ends.
pub fn take_inotify_instance() -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    checked(unsafe { inotify_init1(0) })
}

fn checked(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
