//! What the agent knows of the past, in memory and in the state folder, and how far back that reaches.

mod history;
mod index;
mod news;
mod reach;
mod tallies;

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use plegwatch_wire::Reach;

use self::reach::Window;
pub use self::reach::add_cut;
use crate::{
    archive::{
        Archive,
        notes::{self, Note},
        segment::{Part, Segment},
    },
    clock,
    disk::{self, TimedFile},
    state::Agent,
};

/// Within the deadline of a request, with a read that times out on top.
const SCAN_DEADLINE: Duration = Duration::from_secs(4);

/// After a kill, a segment goes on for up to this long beyond the last time that its index has.
const UNNOTED: Duration = Duration::from_secs(11);

/// Each method takes the engine's lock, and all but `reach` may wait a few seconds for the disk. If that hangs, the
/// answer is what memory has, and its reach says so.
pub struct Evidence<'a> {
    agent: &'a Agent,
    archive: Option<&'a Archive>,
}

impl Agent {
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence { agent: self, archive: self.archive.get().map(AsRef::as_ref) }
    }
}

fn window(since: Option<Duration>) -> Window {
    Window { from: since.map(|since| clock::wall() - since), until: None }
}

fn left_out(error: &io::Error) -> String {
    format!("What the state folder holds is left out, at least in part: {error}.")
}

impl Evidence<'_> {
    pub fn reach(&self) -> Reach {
        self.reach_within(Window::default())
    }

    fn segments(&self) -> Vec<Segment> {
        self.archive.map(Archive::segments).unwrap_or_default()
    }

    fn segments_within(&self, window: Window) -> Vec<Segment> {
        let window = Window { from: window.from.map(|from| from - UNNOTED), ..window };
        let mut segments = self.segments();
        segments.retain(|segment| segment.period.is_some_and(|period| window.overlaps(period.from, period.until)));
        segments
    }

    /// Fails while the disk is known to hang, so that no thread is lost to it.
    fn path(&self, segment: &Segment, part: Part) -> io::Result<Option<PathBuf>> {
        match self.archive {
            Some(archive) if archive.health.is_hung() => Err(disk::hung()),
            archive => Ok(archive.map(|archive| part.path(&archive.folder, segment.number))),
        }
    }

    /// Hands over what [`notes::read`] finds in each segment, the newest first. Returns a sentence if it gives up.
    fn scan(
        &self,
        window: Window,
        kinds: &[&str],
        text: &str,
        take: impl FnMut(&Segment, Vec<Note>),
    ) -> Option<String> {
        self.scan_in(&self.segments_within(window), kinds, text, take)
    }

    fn scan_in(
        &self,
        segments: &[Segment],
        kinds: &[&str],
        text: &str,
        mut take: impl FnMut(&Segment, Vec<Note>),
    ) -> Option<String> {
        self.scan_until(segments, kinds, text, |segment, notes| {
            take(segment, notes);
            false
        })
    }

    /// `take` returns whether it has had enough.
    fn scan_until(
        &self,
        segments: &[Segment],
        kinds: &[&str],
        text: &str,
        mut take: impl FnMut(&Segment, Vec<Note>) -> bool,
    ) -> Option<String> {
        let deadline = clock::now() + SCAN_DEADLINE;
        for segment in segments.iter().rev() {
            if clock::now() > deadline {
                return Some(left_out(&io::Error::other("reading it takes too long")));
            }
            match self.notes_in(segment, kinds, text).map(|notes| take(segment, notes)) {
                Err(error) => return Some(left_out(&error)),
                Ok(true) => break,
                Ok(false) => {}
            }
        }
        None
    }

    /// Fails only if the disk hangs.
    fn notes_in(&self, segment: &Segment, kinds: &[&str], text: &str) -> io::Result<Vec<Note>> {
        let mut found = Vec::new();
        if let Some(path) = self.path(segment, Part::Index)? {
            match notes::read(TimedFile::open(path.clone()), kinds, text, |note| found.push(note)) {
                Err(error) if error.kind() == ErrorKind::TimedOut => return Err(error),
                Err(_) => self.note_damage(segment, &path),
                Ok(()) => {}
            }
        }
        Ok(found)
    }

    /// A segment that has just been dropped for its age is not damaged.
    fn note_damage(&self, segment: &Segment, path: &Path) {
        let mark = |segment: &mut Segment| std::mem::replace(&mut segment.is_damaged, true);
        if self.archive.and_then(|archive| archive.update(segment.number, mark)) == Some(false) {
            self.agent.found_damaged(path);
        }
    }
}
