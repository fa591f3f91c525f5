//! `/bin/workload` in the test image: a process whose true start, end and exit code are known.
//!
//! It uses the standard library alone, because the build script compiles it with a bare `rustc`.

mod actor;

use std::error::Error;
use std::io::{self, Read as _, Write as _};
use std::os::fd::AsFd as _;
use std::time::Duration;
use std::{env, fs, thread};

const USAGE: &str = "usage: workload timed SLEEP_MS CODE | leader-exits-first LEADER_CODE SLEEP_MS CODE | fault | \
                     deaf-fuse-server | act JOURNAL PORT RUN... | hook JOURNAL NAME SLEEP_MS | failing-hook JOURNAL TIMES";

fn main() -> Result<(), Box<dyn Error>> {
    let start = kernel::clocks();
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["timed", sleep_ms, code] => {
            let code = code.parse()?;
            println!("start {start}");
            thread::sleep(Duration::from_millis(sleep_ms.parse()?));
            println!("exit {}", kernel::clocks());
            std::process::exit(code)
        }
        ["leader-exits-first", leader_code, sleep_ms, code] => {
            let (leader_code, sleep, code) = (leader_code.parse()?, sleep_ms.parse()?, code.parse()?);
            println!("start {start}");
            thread::spawn(move || {
                while !leader_is_dead() {
                    thread::sleep(Duration::from_millis(1));
                }
                thread::sleep(Duration::from_millis(sleep));
                println!("exit {}", kernel::clocks());
                std::process::exit(code)
            });
            kernel::exit_thread(leader_code)
        }
        ["fault"] => kernel::fault(),
        ["act", journal, port, ref runs @ ..] => actor::act(journal, port.parse()?, runs),
        ["hook", journal, name, sleep_ms] => Ok(actor::hook(journal, name, Duration::from_millis(sleep_ms.parse()?))?),
        ["failing-hook", journal, times] => actor::failing_hook(journal, times.parse()?),
        ["deaf-fuse-server"] => {
            greet_fuse()?;
            loop {
                thread::park();
            }
        }
        _ => Err(USAGE.into()),
    }
}

/// Answers `FUSE_INIT` on the standard input, with protocol 7.22 and no features.
fn greet_fuse() -> io::Result<()> {
    let mut device = fs::File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut request = vec![0; 1 << 20];
    let length = device.read(&mut request)?;
    let unique = request[..length].get(8..16).ok_or(io::ErrorKind::UnexpectedEof)?;
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>();
    device.write_all(&[&words(&[40, 0]), unique, &words(&[7, 22, 0, 0, 0, 4096])].concat())
}

fn leader_is_dead() -> bool {
    fs::read_to_string("/proc/self/stat").is_ok_and(|stat| stat.contains(") Z "))
}

#[expect(
    unsafe_code,
    reason = "the standard library hides the monotonic clock's value, and cannot end one thread, wait for a signal or fault"
)]
mod kernel {
    use std::ffi::{c_int, c_long};
    use std::fmt;

    const CLOCK_REALTIME: c_int = 0;
    const CLOCK_MONOTONIC: c_int = 1;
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
        // SAFETY: `time` has the layout of the C library's timespec, and both clocks always exist.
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
}
