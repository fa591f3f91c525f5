//! `--record FILE`: writes every observation to disk, within a size limit, without ever making the driver wait.
//!
//! When `FILE` has taken half the limit it becomes `FILE.1`. So does a recording that is there at the start, which
//! may be the evidence of a crash.

use std::{
    fs::{self, File, OpenOptions},
    io::{ErrorKind, Read as _, Write as _},
    os::unix::fs::OpenOptionsExt as _,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, SyncSender, TrySendError},
    thread,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use plegwatch_engine::{Engine, Instant};
use plegwatch_recording::{self as recording, Node};
use tracing::warn;

use crate::state::{Agent, Stage};

const QUEUED_LINES: usize = 4096;
const FLUSH_DEADLINE: Duration = Duration::from_secs(2);

/// After the disk fell behind. A snapshot is too dear to make for every observation.
const RESUME_AFTER: Duration = Duration::from_secs(5);

enum Message {
    NewFile(Vec<u8>),
    Lines(Vec<u8>),
}

pub struct Recorder {
    queue: SyncSender<Message>,
    finished: Receiver<()>,
    file_limit: usize,
    written: usize,
    node: Node,
    /// Lines were dropped then, so nothing counts before the next snapshot.
    interrupted: Option<Instant>,
}

fn previous(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

impl Recorder {
    pub fn start(path: &Path, limit: usize, agent: &Agent) -> Result<Self> {
        let cannot = format!("cannot record to {}", path.display());
        let node = agent.node.lock().clone();
        let start = [recording::beginning(&node), recording::snapshot(&agent.engine.lock())].concat();
        let mut file = new_file(path, &start).context(cannot.clone())?;
        let (queue, messages) = mpsc::sync_channel(QUEUED_LINES);
        let (done, finished) = mpsc::channel();
        let path = path.to_owned();
        thread::Builder::new().name("record".into()).spawn(move || {
            let written = messages.iter().try_for_each(|message| match message {
                Message::NewFile(start) => new_file(&path, &start).map(|next| file = next),
                Message::Lines(lines) => Ok(file.write_all(&lines)?),
            });
            if let Err(error) = written {
                warn!("{cannot}: {error:#}. Recording has stopped; `plegwatch bundle` still works");
            }
            drop(done);
        })?;
        Ok(Self { queue, finished, file_limit: limit / 2, written: start.len(), node, interrupted: None })
    }

    /// Adds a line that comes after `engine`'s present state.
    pub fn push(&mut self, line: Vec<u8>, engine: &Engine, agent: &Agent) {
        if self.interrupted.is_some_and(|at| engine.now() < at + RESUME_AFTER) {
            return agent.lost(Stage::History, 1);
        }
        let mut lines = if self.interrupted.is_some() { recording::snapshot(engine) } else { Vec::new() };
        let node = agent.node.lock();
        if *node != self.node || self.interrupted.is_some() {
            self.node = node.clone();
            lines.extend(recording::node(&node));
        }
        drop(node);
        lines.extend(&line);
        let (size, message) = if self.written + lines.len() <= self.file_limit {
            (self.written + lines.len(), Message::Lines(lines))
        } else {
            let start = [recording::beginning(&self.node), recording::snapshot(engine), line].concat();
            (start.len(), Message::NewFile(start))
        };
        // With little more than a snapshot in each file, there would be a new file for every few lines.
        let too_small = matches!(message, Message::NewFile(_)) && size > self.file_limit / 2;
        self.interrupted = match if too_small { Err(TrySendError::Full(message)) } else { self.queue.try_send(message) }
        {
            Ok(()) => {
                self.written = size;
                None
            }
            Err(_) => {
                if too_small && self.interrupted.is_none() {
                    warn!(
                        "--record-mib is too small for this node, so recording has paused: raise it to {} or more",
                        (size >> 17) + 1
                    );
                }
                agent.lost(Stage::History, 1);
                Some(engine.now())
            }
        };
    }

    /// Waits a moment for what is queued to reach the file.
    pub fn finish(self) {
        drop(self.queue);
        _ = self.finished.recv_timeout(FLUSH_DEADLINE);
    }
}

fn new_file(path: &Path, start: &[u8]) -> Result<File> {
    if holds_recording(path)? {
        holds_recording(&previous(path))?;
        fs::rename(path, previous(path))?;
    }
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(start)?;
    Ok(file)
}

/// Fails on anything that must not be overwritten.
fn holds_recording(path: &Path) -> Result<bool> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        found => found?,
    };
    let mut start = Vec::new();
    if metadata.is_file() {
        File::open(path)?.take(64).read_to_end(&mut start)?;
    }
    let ours = metadata.is_file() && (start.is_empty() || recording::is_recording(&start));
    ensure!(ours, "{} exists and is not a recording: move it, or choose another name", path.display());
    Ok(!start.is_empty())
}

#[cfg(test)]
mod tests {
    use plegwatch_recording::Replay;

    use super::*;

    fn record(path: &Path, limit: usize, seconds: u64) -> Result<Instant> {
        let agent = Agent::new(Duration::from_secs(60), 1 << 20);
        let mut recorder = Recorder::start(path, limit, &agent)?;
        let mut engine = agent.engine.lock();
        for _ in 0..seconds {
            let next = engine.now() + Duration::from_secs(1);
            recorder.push(recording::until(next), &engine, &agent);
            engine.advance(next);
        }
        drop(recorder.queue);
        recorder.finished.recv().unwrap_err();
        Ok(engine.now())
    }

    #[test]
    fn the_files_stay_within_the_limit_and_each_replays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("node.pwr");
        let end = record(&path, 16_000, 2000).unwrap();
        let [older, newer] = [previous(&path), path].map(|file| fs::read(file).unwrap());
        assert!(older.len() > 7000 && older.len() + newer.len() <= 16_000, "{} and {}", older.len(), newer.len());
        assert!(Replay::of(&older[..]).unwrap().engine.now() < end);
        assert_eq!(Replay::of(&newer[..]).unwrap().engine.now(), end);
        assert_eq!(Replay::of(&[older, newer].concat()[..]).unwrap().engine.now(), end);
    }

    #[test]
    fn an_earlier_recording_is_kept_and_another_file_is_never_touched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("node.pwr");
        record(&path, 1 << 20, 3).unwrap();
        let earlier = fs::read(&path).unwrap();
        record(&path, 1 << 20, 1).unwrap();
        assert_eq!(fs::read(previous(&path)).unwrap(), earlier);

        fs::write(&path, "notes").unwrap();
        assert!(format!("{:#}", record(&path, 1 << 20, 1).unwrap_err()).contains("is not a recording"));
        assert_eq!(fs::read(&path).unwrap(), b"notes");
    }
}
