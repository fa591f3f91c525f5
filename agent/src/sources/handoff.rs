//! Carries the ring's records from the thread that decodes them to the driver, with how far the ring has been read.

use std::{
    os::fd::OwnedFd,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::FutureExt as _;
use plegwatch_engine::{Instant, Observation};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::{
    sync::{Notify, mpsc},
    time::timeout,
};

/// A turn waits this long for records that are being read. After that it goes no further than those before them.
const PATIENCE: Duration = Duration::from_millis(250);

pub struct Reading {
    pub observations: Vec<Observation>,
    /// No record from before this is left in the ring.
    pub until: Instant,
    /// It stopped at its bound.
    pub has_more: bool,
}

#[derive(Default)]
struct Shared {
    ring: OnceLock<OwnedFd>,
    readings_begun: AtomicU64,
    wanted: Notify,
}

pub struct Sender {
    shared: Arc<Shared>,
    readings: mpsc::Sender<Reading>,
}

pub struct Receiver {
    shared: Arc<Shared>,
    readings: mpsc::Receiver<Reading>,
    taken: u64,
    observations: Vec<Observation>,
    until: Instant,
    has_more: bool,
}

/// It holds one reading, so while the driver rests the reader does too.
pub fn channel() -> (Sender, Receiver) {
    let (shared, (sender, readings)) = (Arc::<Shared>::default(), mpsc::channel(1));
    let (taken, observations, until, has_more) = Default::default();
    (
        Sender { shared: Arc::clone(&shared), readings: sender },
        Receiver { shared, readings, taken, observations, until, has_more },
    )
}

impl Sender {
    /// `ring` is readable for as long as it holds a record.
    pub fn connect(&self, ring: OwnedFd) {
        _ = self.shared.ring.set(ring);
    }

    /// Returns when the driver is waiting for a reading.
    pub async fn wanted(&self) {
        self.shared.wanted.notified().await;
    }

    /// Reads only once there is room. Returns whether the driver still listens.
    pub async fn send(&self, read: impl FnOnce() -> Reading) -> bool {
        let Ok(room) = self.readings.reserve().await else { return false };
        // This reading meets any wish so far.
        self.wanted().now_or_never();
        self.shared.readings_begun.fetch_add(1, Ordering::SeqCst);
        room.send(read());
        true
    }
}

impl Receiver {
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Returns when there is something to drain.
    pub async fn wait(&mut self) {
        if !self.has_more {
            self.receive().await;
        }
    }

    /// Returns the time before which no record is left unread.
    pub async fn drain(&mut self, now: Instant, batch: &mut Vec<Observation>) -> Instant {
        if let Ok(reading) = self.readings.try_recv() {
            self.take(reading);
        }
        let is_full = self.has_more && !self.observations.is_empty();
        let mut is_all_taken = self.is_all_taken();
        if !is_full && !is_all_taken {
            if self.shared.readings_begun.load(Ordering::SeqCst) == self.taken {
                self.shared.wanted.notify_one();
            }
            _ = timeout(PATIENCE, self.receive()).await;
            is_all_taken = self.is_all_taken();
        }
        if is_all_taken {
            self.until = self.until.max(now);
        }
        batch.append(&mut std::mem::take(&mut self.observations));
        self.until
    }

    /// The ring is looked at first: a record that has left it belongs to a reading that was begun before.
    fn is_all_taken(&self) -> bool {
        let holds_records = self.shared.ring.get().is_some_and(|ring| {
            poll(&mut [PollFd::new(ring, PollFlags::IN)], Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
        });
        !holds_records && self.shared.readings_begun.load(Ordering::SeqCst) == self.taken
    }

    async fn receive(&mut self) {
        match self.readings.recv().await {
            Some(reading) => self.take(reading),
            None => std::future::pending().await,
        }
    }

    fn take(&mut self, reading: Reading) {
        self.taken += 1;
        self.observations.extend(reading.observations);
        (self.until, self.has_more) = (self.until.max(reading.until), reading.has_more);
    }
}
