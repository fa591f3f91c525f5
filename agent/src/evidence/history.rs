//! One recording out of the segments on disk and the history in memory, streamed a batch at a time.

use std::{
    io::{self, ErrorKind, Read},
    iter,
    path::PathBuf,
    time::Duration,
};

use plegwatch_engine::PodName;
use plegwatch_recording::{self as recording, Excerpt, Position};
use plegwatch_wire::Reach;

use super::{Evidence, Window, add_cut, left_out, window};
use crate::{
    archive::{
        batches,
        notes::Note,
        segment::{self, Part, Period, Segment},
        stream::Stream,
    },
    disk::TimedFile,
};

/// A full folder is over 600 MiB of text, which takes long to send or replay. A replay takes up to 1 GiB.
const TEXT_UNASKED: u64 = 128 << 20;
const TEXT_ASKED: u64 = 640 << 20;

/// About how much smaller text is on disk.
const COMPRESSION: u64 = 10;

pub type Pieces = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + Send>;

/// How a recording gets from its segments to the present.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// With all that is in memory, which takes the place of the segments that it covers.
    Memory,
    /// The last segment is the open one, and memory has the rest of it.
    OpenSegment,
    /// With the engine's state alone.
    Snapshot,
}

/// A segment as far as it has been found readable.
struct Piece {
    number: u64,
    path: PathBuf,
    period: Period,
    text_bytes: u64,
}

impl Evidence<'_> {
    /// A recording of the time that was asked for. With `pods`, it has no others but under made-up names.
    pub fn bundle(
        &self,
        pods: &[PodName],
        since: Option<Duration>,
    ) -> Result<(Box<dyn Read>, Reach), recording::Error> {
        let from = window(since).from;
        let excerpt = match (pods, from) {
            ([], None) => None,
            ([], from) => Some(Excerpt::of_node(from)),
            _ => Some(Excerpt::of_pods(pods, from, self.history(pods, since).0)?),
        };
        let (history, mut reach) = self.history(pods, since);
        reach.since = reach.since.max(from.map(|from| from.to_string()));
        let Some(excerpt) = excerpt else { return Ok((Box::new(history), reach)) };
        let pieces = excerpt.cut(history)?.map(|piece| piece.map_err(io::Error::other));
        Ok((Box::new(Stream::of(pieces)), reach))
    }

    /// A recording that ends now, in whole segments. With `pods`, it leaves out those that none of them is in.
    pub fn history(&self, pods: &[PodName], since: Option<Duration>) -> (Stream<Pieces>, Reach) {
        let (mut window, mut problem) = (window(since), None);
        let mut segments = self.segments_within(window);
        if !pods.is_empty() {
            (segments, problem) = self.segments_of(pods, &mut window);
        }
        self.recording_of(&segments, Ending::Memory, window, since, problem)
    }

    /// `problem` is what has been left out already.
    pub(super) fn recording_of(
        &self,
        segments: &[Segment],
        ending: Ending,
        window: Window,
        since: Option<Duration>,
        mut problem: Option<String>,
    ) -> (Stream<Pieces>, Reach) {
        let budget = if since.is_some() { TEXT_ASKED } else { TEXT_UNASKED };
        let (mut pieces, mut text_bytes) = (Vec::new(), 0);
        for segment in segment::by_worth(segments, budget / 2 / COMPRESSION) {
            if text_bytes >= budget {
                let remedy = if since.is_some() { "Name a pod" } else { "Ask with --since" };
                let until = segment.period.map(|period| period.until).unwrap_or_default();
                problem = Some(format!("Much of what is kept before {until} is left out for its size. {remedy}."));
                break;
            }
            match self.measure(segment) {
                Ok(piece) => pieces.extend(piece.inspect(|piece| text_bytes += piece.text_bytes)),
                Err(error) => {
                    problem = Some(left_out(&error));
                    break;
                }
            }
        }
        pieces.sort_by_key(|piece| piece.number);
        let mut reach = self.reach_within(window);
        add_cut(&mut reach, problem);
        (Stream::of(self.join(pieces, ending)), reach)
    }

    /// Also narrows the window to the pods' lives, where that is known.
    fn segments_of(&self, pods: &[PodName], window: &mut Window) -> (Vec<Segment>, Option<String>) {
        let mut segments = Vec::new();
        let in_every_note = if let [pod] = pods { &pod.name } else { &pods[0].namespace };
        let problem = self.scan(*window, &["pod"], &format!("\"{in_every_note}\""), |segment, notes| {
            let has_it = notes.iter().any(|note| matches!(note, Note::Pod { name, .. } if pods.contains(name)));
            segments.splice(..0, has_it.then(|| segment.clone()));
        });
        *window = self.narrowed(*window, pods, segments.first(), segments.last());
        (segments, problem)
    }

    /// To the time from `first` to `last`, or until now if one of the pods is still there.
    pub(super) fn narrowed(
        &self,
        window: Window,
        pods: &[PodName],
        first: Option<&Segment>,
        last: Option<&Segment>,
    ) -> Window {
        let is_current = self.agent.engine.lock().current_pods().iter().any(|known| pods.contains(&known.name));
        let period = |segment: Option<&Segment>| segment?.period;
        Window {
            from: window.from.max(period(first).map(|first| first.from)),
            until: period(last).map(|last| last.until).filter(|_| !is_current),
        }
    }

    /// Reads it through, since an answer says what it lacks before it begins. Fails only if the disk hangs.
    fn measure(&self, segment: &Segment) -> io::Result<Option<Piece>> {
        let (Some(noted), Some(path)) = (segment.period, self.path(segment, Part::History)?) else { return Ok(None) };
        let (mut lines, mut text_bytes) = (0, 0);
        for batch in batches::read(TimedFile::open(path.clone())) {
            match batch {
                Ok(batch) if !segment.is_foreign || recording::split(&batch).all(recording::is_understood) => {
                    lines += recording::split(&batch).count() as Position;
                    text_bytes += batch.len() as u64;
                }
                Err(error) if error.kind() == ErrorKind::TimedOut => return Err(error),
                _ => break,
            }
        }
        // The first line is the snapshot.
        let end = noted.start.saturating_add(lines.saturating_sub(1));
        if end < noted.end {
            self.note_damage(segment, &path);
        }
        Ok((lines > 0).then_some(Piece { number: segment.number, path, period: Period { end, ..noted }, text_bytes }))
    }

    /// A snapshot is left out where the lines before it lead up to it, and so is a line that would come twice.
    fn join(&self, mut pieces: Vec<Piece>, ending: Ending) -> Pieces {
        let head = recording::beginning(&self.agent.node.lock());
        let (engine, history) = (self.agent.engine.lock(), self.agent.history.lock());
        let (run, oldest) = (self.agent.started, history.oldest().clone());
        if ending == Ending::Memory {
            pieces.retain(|piece| piece.period.run != run || piece.period.start < oldest.position);
        }
        let reached = pieces.last().map(|last| last.period).filter(|last| last.run == run).map(|last| last.end);
        let (start, position) = match reached.filter(|end| *end >= oldest.position) {
            _ if ending == Ending::Snapshot => (Some(history.start_now(&engine)), history.end()),
            Some(reached) => (None, reached),
            None => (Some(oldest), 0),
        };
        let snapshot = start.into_iter().map(|start| start.snapshot());
        let memory = snapshot.chain(history.since(position)).chain([recording::until(engine.now())]);

        let mut earlier: Option<Period> = None;
        let disk = pieces.into_iter().flat_map(move |Piece { path, period, .. }| {
            let earlier = earlier.replace(period).filter(|earlier| period.follows(earlier));
            let skipped = earlier.map_or(0, |earlier| earlier.end - period.start + 1);
            lines_of(path, skipped..period.end - period.start + 1)
        });
        Box::new(iter::once(Ok(head)).chain(disk).chain(memory.map(Ok)))
    }
}

/// As a recording has them. It is an error if the file has fewer.
fn lines_of(path: PathBuf, wanted: std::ops::Range<u64>) -> impl Iterator<Item = io::Result<Vec<u8>>> + Send {
    let (mut batches, mut number) = (batches::read(TimedFile::open(path)), 0);
    iter::from_fn(move || {
        if number >= wanted.end {
            return None;
        }
        let batch = batches.next().unwrap_or_else(|| Err(io::Error::other("a file of the state folder has shrunk")));
        Some(batch.map(|batch| {
            let mut lines = Vec::new();
            for json in recording::split(&batch) {
                if wanted.contains(&number) {
                    recording::push(&mut lines, json);
                }
                number += 1;
            }
            lines
        }))
    })
}
