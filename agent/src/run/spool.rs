//! A thread that copies the history from memory to a disk. The driver never waits for it: a disk that is slow only
//! falls behind, and loses what has left memory by the time that it catches up. One that fails is tried again.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::Duration,
};

use plegwatch_engine::Instant;
use plegwatch_metrics::catalogue::DISK_ERRORS;
use plegwatch_recording::{self as recording, Position, Start};
use tracing::{info, warn};

use crate::{
    clock,
    disk::{self, Health},
    state::{Agent, Stage},
};

/// A kill loses this much. Each write costs a wake-up, and some bytes that compression cannot save.
const WRITE_EVERY: Duration = Duration::from_millis(750);
/// For as long as there is nothing but relists, syncs and heartbeats.
const WRITE_ROUTINE_EVERY: Duration = Duration::from_secs(10);
const READY_POLL: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(4);

/// After an error, the next calls are `open` and `begin`.
pub trait Destination: Send + 'static {
    /// Makes ready for `begin`, and returns whether it is.
    fn open(&mut self) -> io::Result<bool>;
    fn begin(&mut self, start: &Start) -> io::Result<()>;
    /// Whole lines.
    fn append(&mut self, lines: &[u8]) -> io::Result<()>;
    /// All up to `end` has been appended. With `is_last`, nothing follows but perhaps a `begin`.
    fn caught_up(&mut self, _end: Position, _is_last: bool) -> io::Result<()> {
        Ok(())
    }
    /// It wants to begin another file.
    fn is_full(&self) -> bool;
}

/// Dropping it has the rest written.
pub struct Spool {
    report: Report,
    hurry: SyncSender<()>,
    news: SyncSender<()>,
    finished: Receiver<()>,
}

impl Spool {
    /// `name` completes "cannot write …".
    pub fn start(name: String, health: Arc<Health>, agent: &Arc<Agent>, to: impl Destination) -> io::Result<Self> {
        let report = Report { name, health, agent: Arc::clone(agent) };
        let ((hurry, hurried), (done, finished)) = (mpsc::sync_channel(1), mpsc::channel());
        let (news, heard) = mpsc::sync_channel(1);
        let copier = Copier::new(Arc::clone(agent), to);
        let own = report.clone();
        thread::Builder::new().name("disk".into()).spawn(move || {
            copier.run(&own, &hurried, &heard);
            drop(done);
        })?;
        Ok(Self { report, hurry, news, finished })
    }

    pub fn hurry(&self) {
        _ = self.hurry.try_send(());
        self.has_news();
    }

    /// Something is to be written that is not routine.
    pub fn has_news(&self) {
        _ = self.news.try_send(());
    }

    pub fn check(&self, now: Instant) {
        if self.report.health.note_hang(now) {
            self.report.failure(&disk::hung());
        }
    }

    /// What it returns is disconnected once all is written.
    pub fn finish(self) -> Receiver<()> {
        self.finished
    }
}

#[derive(Clone)]
struct Report {
    name: String,
    health: Arc<Health>,
    agent: Arc<Agent>,
}

impl Report {
    fn failure(&self, error: &io::Error) {
        self.agent.metrics.add(&DISK_ERRORS, &[], 1.0);
        if self.health.set_trouble(Some(error.to_string())) {
            warn!("cannot write {}: {error}. The agent goes on, and writes again once that is mended", self.name);
        }
    }

    fn success(&self) {
        if self.health.set_trouble(None) {
            info!("writing {} again", self.name);
        }
    }
}

pub struct Copier<D> {
    agent: Arc<Agent>,
    to: D,
    position: Position,
    has_begun: bool,
}

impl<D: Destination> Copier<D> {
    pub fn new(agent: Arc<Agent>, to: D) -> Self {
        Self { agent, to, position: 0, has_begun: false }
    }

    fn run(mut self, report: &Report, hurried: &Receiver<()>, news: &Receiver<()>) {
        let (mut retry, mut is_last) = (WRITE_EVERY, false);
        loop {
            let began = clock::now();
            let outcome = report.health.at_work(|| self.turn(is_last));
            match &outcome {
                Ok(false) => {}
                Ok(true) => report.success(),
                Err(error) => report.failure(error),
            }
            if is_last {
                return;
            }
            let pause = match outcome {
                Ok(false) => READY_POLL,
                Ok(true) => {
                    retry = WRITE_EVERY;
                    _ = news.recv_timeout(WRITE_ROUTINE_EVERY);
                    began + WRITE_EVERY - clock::now()
                }
                Err(_) => {
                    retry = LONGEST_RETRY.min(retry * 2);
                    retry
                }
            };
            is_last = hurried.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected);
            // The next turn writes that too.
            _ = news.try_recv();
        }
    }

    /// Returns whether the destination was ready.
    pub fn turn(&mut self, is_last: bool) -> io::Result<bool> {
        let mut outcome = self.copy(is_last);
        if outcome.is_ok() && self.has_begun && self.to.is_full() {
            outcome = self.copy(is_last);
        }
        self.has_begun &= outcome.is_ok();
        outcome
    }

    fn copy(&mut self, is_last: bool) -> io::Result<bool> {
        let (lines, next) = loop {
            if !self.has_begun && !self.resume()? {
                return Ok(false);
            }
            let engine = (self.to.is_full() && !is_last).then(|| self.agent.engine.lock());
            let history = self.agent.history.lock();
            self.has_begun = history.oldest().position <= self.position;
            if self.has_begun {
                break (history.since(self.position), engine.map(|engine| history.start_now(&engine)));
            }
        };
        for piece in lines {
            self.to.append(&piece)?;
            self.position += recording::split(&piece).count() as Position;
        }
        self.to.caught_up(self.position, is_last || next.is_some())?;
        next.map_or(Ok(()), |start| self.to.begin(&start))?;
        Ok(true)
    }

    /// Begins at the first snapshot that repeats no line.
    fn resume(&mut self) -> io::Result<bool> {
        if !self.to.open()? {
            return Ok(false);
        }
        let start = {
            let (engine, history) = (self.agent.engine.lock(), self.agent.history.lock());
            let kept = history.starts().find(|start| start.position >= self.position).cloned();
            kept.unwrap_or_else(|| history.start_now(&engine))
        };
        self.to.begin(&start)?;
        self.agent.lost(Stage::History, start.position - self.position);
        self.position = start.position;
        Ok(true)
    }
}
