//! `/bin/workload` in the test image: a process whose true start, end and exit code are known.
//!
//! It uses the standard library alone, because the build script compiles it with a bare `rustc`.

mod actor;
mod greed;
mod kernel;

use std::error::Error;
use std::io::{self, Read as _, Write as _};
use std::net::Shutdown;
use std::os::fd::AsFd as _;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;
use std::{env, fs, thread};

const USAGE: &str = "usage: workload timed SLEEP_MS CODE | leader-exits-first LEADER_CODE SLEEP_MS CODE | fault | \
                     deaf-fuse-server | act JOURNAL PORT RUN... | hook JOURNAL NAME SLEEP_MS | failing-hook JOURNAL TIMES | \
                     make-files FOLDER THOUSANDS | relay SOCKET SERVER";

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
        ["make-files", folder, thousands] => Ok(greed::make_files(folder, thousands.parse()?)?),
        ["relay", socket, server] => Ok(relay(socket, server)?),
        ["deaf-fuse-server"] => {
            greet_fuse()?;
            loop {
                thread::park();
            }
        }
        _ => Err(USAGE.into()),
    }
}

/// Makes this process the one that listens at a Unix socket, for a server that is elsewhere.
fn relay(socket: &str, server: &str) -> io::Result<()> {
    for client in UnixListener::bind(socket)?.incoming() {
        let (client, server) = (client?, UnixStream::connect(server)?);
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
        }
    }
    Ok(())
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
