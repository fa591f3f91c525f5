//! The state folder: its format, and what its writer and its readers share. `docs/evidence.md` describes the format.

pub mod batches;
mod decoder;
mod names;
pub mod notes;
pub mod pasts;
pub mod segment;
pub mod stream;

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use plegwatch_engine::{Instant, snapshot::Inheritance};

use self::{notes::Note, segment::Segment};
use crate::disk::Health;

/// Half of it is for findings alone.
const QUEUED_NOTES: usize = 4096;

#[derive(Default)]
pub struct Archive {
    pub folder: PathBuf,
    pub health: Arc<Health>,
    /// The oldest first. `None` until this agent has the folder, which another may be using.
    pub segments: Mutex<Option<Vec<Segment>>>,
    /// From the folder's opening until the driver has given it to the engine, under the engine's lock.
    pub inheritance: Mutex<Option<Inheritance>>,
    /// They wait here for as long as the disk fails.
    pub unwritten: Mutex<Vec<Note>>,
    /// By the engine's clock: the newest segment's index lists the pods that have had news before this.
    pub news_noted_until: Mutex<Instant>,
}

impl Archive {
    /// Returns whether there was room.
    pub fn push(&self, note: Note) -> bool {
        let mut unwritten = self.unwritten.lock();
        let has_room = unwritten.len() < if note.finding().is_some() { QUEUED_NOTES } else { QUEUED_NOTES / 2 };
        unwritten.extend(has_room.then_some(note));
        has_room
    }

    /// Whether the engine is about to get the findings that the last run left open. Ask under the engine's lock.
    pub fn is_being_read(&self) -> bool {
        let is_opening = self.segments.lock().is_none() && self.health.trouble().is_none();
        is_opening || self.inheritance.lock().is_some()
    }

    pub fn segments(&self) -> Vec<Segment> {
        self.segments.lock().clone().unwrap_or_default()
    }

    /// `None` if there is no such segment any more.
    pub fn update<T>(&self, number: u64, change: impl FnOnce(&mut Segment) -> T) -> Option<T> {
        self.segments.lock().iter_mut().flatten().rfind(|segment| segment.number == number).map(change)
    }
}
