//! A container that follows a script, and writes what it does to a journal that outlives it.
//!
//! A line of the journal is an event and the wall clock in nanoseconds.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, Write as _};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{hint, process, thread};

use crate::{greed, kernel};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Far above the limit of a container that is to be OOM-killed, and harmless to a host if there is none.
const GREED_BYTES: usize = 256 << 20;
const PROBES_A_FLAP: u32 = 4;

/// What one run does, from settings such as `serve=404,after=3000,exit=7`.
#[derive(Clone, Copy, Default)]
struct Run {
    server: Server,
    is_on_loopback: bool,
    spinning_threads: usize,
    inotify: Option<Inotify>,
    after: Duration,
    end: Option<End>,
    ignores_sigterm: bool,
    stops_in: Duration,
    stop_code: i32,
}

#[derive(Clone, Copy)]
enum End {
    Exit(i32),
    Fault,
    Oom,
    OutOfDescriptors,
}

#[derive(Clone, Copy)]
enum Inotify {
    NeedsOne,
    TakesAll,
}

#[derive(Clone, Copy, Default)]
enum Server {
    #[default]
    Well,
    /// It fails so many probes first.
    Late(u32),
    /// Each probe takes so much CPU time.
    Laborious(Duration),
    Flapping,
    NotFound,
    Silent,
    Closed,
}

impl Run {
    fn parse(settings: &str) -> Outcome<Self> {
        let mut run = Self::default();
        for setting in settings.split(',').filter(|setting| !setting.is_empty()) {
            match setting.split_once('=').unwrap_or((setting, "")) {
                ("serve", "flapping") => run.server = Server::Flapping,
                ("serve", "404") => run.server = Server::NotFound,
                ("serve", "silent") => run.server = Server::Silent,
                ("serve", "closed") => run.server = Server::Closed,
                ("work", ms) => run.server = Server::Laborious(Duration::from_millis(ms.parse()?)),
                ("loopback", "") => run.is_on_loopback = true,
                ("spin", threads) => run.spinning_threads = threads.parse()?,
                ("inotify", "one") => run.inotify = Some(Inotify::NeedsOne),
                ("inotify", "all") => run.inotify = Some(Inotify::TakesAll),
                ("descriptors", "") => run.end = Some(End::OutOfDescriptors),
                ("late", probes) => run.server = Server::Late(probes.parse()?),
                ("after", ms) => run.after = Duration::from_millis(ms.parse()?),
                ("exit", code) => run.end = Some(End::Exit(code.parse()?)),
                ("fault", "") => run.end = Some(End::Fault),
                ("oom", "") => run.end = Some(End::Oom),
                ("ignores-sigterm", "") => run.ignores_sigterm = true,
                ("stops-in", ms) => run.stops_in = Duration::from_millis(ms.parse()?),
                ("stop-code", code) => run.stop_code = code.parse()?,
                _ => return Err(format!("no such setting: {setting}").into()),
            }
        }
        Ok(run)
    }
}

/// Each start of the container takes the next of `runs`, and the last one repeats.
pub fn act(journal: &str, port: u16, runs: &[&str]) -> Outcome<()> {
    kernel::block_sigterm();
    let run = Run::parse(runs.get(count(journal, "start")).or(runs.last()).unwrap_or(&""))?;
    if !matches!(run.server, Server::Closed) {
        let address = if run.is_on_loopback { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        let (listener, journal) = (TcpListener::bind((address, port))?, journal.to_owned());
        thread::spawn(move || serve(&listener, run.server, &journal));
    }
    note(journal, "start")?;
    match run.inotify {
        Some(Inotify::NeedsOne) => kernel::take_inotify_instance()?,
        Some(Inotify::TakesAll) => greed::take_inotify_instances(),
        None => {}
    }
    greed::spin(run.spinning_threads);
    println!("started");
    if let Some(end) = run.end {
        let journal = journal.to_owned();
        thread::spawn(move || {
            thread::sleep(run.after);
            let _ = note(&journal, "end");
            match end {
                End::Exit(code) => process::exit(code),
                End::Fault => kernel::fault(),
                End::OutOfDescriptors => greed::run_out_of_descriptors(),
                End::Oom => drop(hint::black_box(vec![1_u8; GREED_BYTES])),
            }
        });
    }
    loop {
        kernel::wait_for_sigterm();
        note(journal, "sigterm")?;
        if !run.ignores_sigterm {
            thread::sleep(run.stops_in);
            note(journal, "stopped")?;
            process::exit(run.stop_code);
        }
    }
}

pub fn hook(journal: &str, name: &str, sleep: Duration) -> io::Result<()> {
    note(journal, name)?;
    thread::sleep(sleep);
    note(journal, &format!("{name}_done"))
}

/// A postStart hook that fails the first `times` that it is run.
pub fn failing_hook(journal: &str, times: usize) -> Outcome<()> {
    let earlier = count(journal, "failing_hook");
    note(journal, "failing_hook")?;
    // Until its start is noted, the container would not hear the SIGTERM that follows a failure.
    for _ in 0..500 {
        if count(journal, "start") > earlier {
            break;
        }
        thread::sleep(Duration::from_millis(20));
    }
    if earlier < times { Err("the script says so".into()) } else { Ok(()) }
}

fn serve(listener: &TcpListener, server: Server, journal: &str) {
    for (probe, stream) in (0..).zip(listener.incoming().flatten()) {
        let journal = journal.to_owned();
        thread::spawn(move || reply(stream, server, probe, &journal));
    }
}

/// `/pre_stop/MS` is a hook. Any other path is a probe.
fn reply(mut stream: TcpStream, server: Server, probe: u32, journal: &str) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let status = match (path.strip_prefix("/pre_stop/").and_then(|ms| ms.parse().ok()), server) {
        (Some(ms), _) => hook(journal, "pre_stop", Duration::from_millis(ms)).map(|()| 200)?,
        (_, Server::Late(failures)) if probe < failures => note(journal, "probe_failed").map(|()| 503)?,
        (_, Server::Late(failures)) if probe == failures => note(journal, "probe_passed").map(|()| 200)?,
        (_, Server::Flapping) if probe / PROBES_A_FLAP % 2 == 1 => 503,
        (_, Server::Laborious(cpu_time)) => {
            greed::work(cpu_time);
            200
        }
        (_, Server::NotFound) => 404,
        (_, Server::Silent) => return io::copy(&mut stream, &mut io::sink()).map(drop),
        _ => 200,
    };
    stream.write_all(format!("HTTP/1.0 {status} Scripted\r\nContent-Length: 0\r\n\r\n").as_bytes())
}

fn note(journal: &str, event: &str) -> io::Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_err(io::Error::other)?.as_nanos();
    File::options().create(true).append(true).open(journal)?.write_all(format!("{event} {now}\n").as_bytes())
}

fn count(journal: &str, event: &str) -> usize {
    fs::read_to_string(journal).unwrap_or_default().lines().filter(|line| line.split(' ').next() == Some(event)).count()
}
