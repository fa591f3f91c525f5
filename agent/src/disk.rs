//! Disks fill up and hang. This is how the rest of the agent learns of that without waiting for one.

use std::{
    fs::{File, OpenOptions},
    io::{self, Cursor, ErrorKind, Read},
    os::unix::fs::{MetadataExt as _, OpenOptionsExt as _},
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use plegwatch_engine::Instant;
use rustix::fs::{Advice, OFlags};

use crate::clock;

const HUNG_AFTER: Duration = Duration::from_secs(5);
const READ_PATIENCE: Duration = Duration::from_secs(3);
const READ_BYTES: u64 = 128 << 10;

/// A hung disk keeps each thread that has touched it.
const MAX_READERS: usize = 16;

/// With less room than this, no file is begun.
const LEAST_FREE_BYTES: u64 = 256 << 10;

/// How a writer is doing.
#[derive(Default)]
pub struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    /// While the writer is at work: when that counts as a hang, or as one more.
    overdue_at: Option<Instant>,
    is_hung: bool,
    trouble: Option<String>,
}

impl Health {
    pub fn at_work<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.lock().overdue_at = Some(clock::now() + HUNG_AFTER);
        let outcome = work();
        let mut state = self.0.lock();
        (state.overdue_at, state.is_hung) = (None, false);
        outcome
    }

    /// The disk has answered, so work that is merely long is no hang.
    pub fn moved_on(&self, now: Instant) {
        self.0.lock().overdue_at.iter_mut().for_each(|at| *at = now + HUNG_AFTER);
    }

    /// True every few seconds of a hang, which the writer cannot report by itself.
    pub fn note_hang(&self, now: Instant) -> bool {
        let mut state = self.0.lock();
        let is_overdue = state.overdue_at.is_some_and(|at| now > at);
        if is_overdue {
            (state.overdue_at, state.is_hung) = (Some(now + HUNG_AFTER), true);
        }
        is_overdue
    }

    pub fn is_hung(&self) -> bool {
        self.0.lock().is_hung
    }

    pub fn trouble(&self) -> Option<String> {
        self.0.lock().trouble.clone()
    }

    /// Returns whether that is news.
    pub fn set_trouble(&self, trouble: Option<String>) -> bool {
        std::mem::replace(&mut self.0.lock().trouble, trouble.clone()) != trouble
    }
}

pub fn hung() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "the disk does not answer")
}

/// For files that only their owner may read. Neither a link nor a pipe can stand in for one.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed());
    options
}

/// The lock ends with the process, however that ends.
pub fn lock(file: &File) -> io::Result<()> {
    file.try_lock().map_err(|error| match io::Error::from(error) {
        taken if taken.kind() == ErrorKind::WouldBlock => io::Error::other("another agent is using it"),
        other => other,
    })
}

/// False once it has been removed, replaced or mounted over.
pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: io::Result<std::fs::Metadata>| metadata.ok().map(|file| (file.dev(), file.ino()));
    identity(file.metadata()).is_some_and(|own| Some(own) == identity(path.metadata()))
}

/// Fails if it has been removed, since writing to it would then succeed in vain.
pub fn size(file: &File) -> io::Result<u64> {
    let metadata = file.metadata()?;
    if metadata.nlink() == 0 { Err(io::Error::other("its file was removed")) } else { Ok(metadata.len()) }
}

/// The size of the file's disk. Fails if that is full.
pub fn capacity(file: &File) -> io::Result<u64> {
    match rustix::fs::fstatvfs(file)? {
        disk if disk.f_blocks == 0 => Ok(u64::MAX),
        disk if disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES => Err(rustix::io::Errno::NOSPC.into()),
        disk => Ok(disk.f_blocks.saturating_mul(disk.f_frsize)),
    }
}

/// Cached pages count as the memory of the agent's pod.
pub fn uncache(file: &File) {
    _ = rustix::fs::fadvise(file, 0, None, Advice::DontNeed);
}

/// A file that another thread reads, so that a read can time out.
pub struct TimedFile {
    pieces: Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

impl TimedFile {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        static READERS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
        let reader = Arc::clone(&READERS);
        if Arc::strong_count(&reader) > MAX_READERS + 1 {
            return Err(hung());
        }
        let (send, pieces) = mpsc::sync_channel(1);
        thread::Builder::new().name("disk-read".into()).spawn(move || {
            let read = private().read(true).open(path).and_then(|file| {
                let mut piece = Vec::new();
                while (&file).take(READ_BYTES).read_to_end(&mut piece)? > 0
                    && send.send(Ok(std::mem::take(&mut piece))).is_ok()
                {}
                uncache(&file);
                Ok(())
            });
            drop(reader);
            _ = read.map_err(|error| send.send(Err(error)));
        })?;
        Ok(Self { pieces, piece: Cursor::default() })
    }
}

impl Read for TimedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            match self.pieces.recv_timeout(READ_PATIENCE) {
                Ok(piece) => self.piece = Cursor::new(piece?),
                Err(RecvTimeoutError::Timeout) => return Err(hung()),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.piece.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_work_is_a_hang_only_once_it_stops_moving() {
        let (health, second) = (Health::default(), Duration::from_secs(1));
        health.at_work(|| {
            let later = clock::now() + HUNG_AFTER * 10;
            health.moved_on(later);
            assert!(!health.note_hang(later + second));
            assert!(health.note_hang(later + HUNG_AFTER + second));
        });
    }
}
