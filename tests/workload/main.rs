//! `/bin/workload` in the test image: a process whose true start, end and exit code are known.
//!
//! It uses the standard library alone, because the build script compiles it with a bare `rustc`.

use std::error::Error;
use std::time::Duration;
use std::{env, fs, thread};

const USAGE: &str = "usage: workload timed SLEEP_MS CODE | workload leader-exits-first LEADER_CODE SLEEP_MS CODE";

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
        _ => Err(USAGE.into()),
    }
}

fn leader_is_dead() -> bool {
    fs::read_to_string("/proc/self/stat").is_ok_and(|stat| stat.contains(") Z "))
}

#[expect(unsafe_code, reason = "the standard library hides the monotonic clock's value and cannot end one thread")]
mod kernel {
    use std::ffi::{c_int, c_long};
    use std::fmt;

    const CLOCK_REALTIME: c_int = 0;
    const CLOCK_MONOTONIC: c_int = 1;
    const SYS_EXIT: c_long = if cfg!(target_arch = "x86_64") { 60 } else { 93 };

    #[repr(C)]
    #[derive(Default)]
    struct Timespec {
        seconds: c_long,
        nanoseconds: c_long,
    }

    unsafe extern "C" {
        fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int;
        fn syscall(number: c_long, ...) -> c_long;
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

    pub fn exit_thread(code: c_long) -> ! {
        loop {
            // SAFETY: the calling thread holds no lock, and no other thread borrows from its stack.
            unsafe { syscall(SYS_EXIT, code) };
        }
    }
}
