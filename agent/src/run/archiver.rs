//! `--state-dir`: writes the history and its index, a segment at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind},
    sync::Arc,
    time::Duration,
};

use plegwatch_engine::{Instant, PodUid, explain::KnownPod};
use plegwatch_recording::{self as recording, Position, Start};

use super::{
    folder::{self, Folder},
    spool::Destination,
};
use crate::{
    archive::{
        Archive,
        batches::Writer,
        notes::Note,
        segment::{Part, Segment},
    },
    clock,
    state::Agent,
};

/// A segment is the least that can be dropped or replayed, and each costs a snapshot.
const SMALLEST_SEGMENT_BYTES: u64 = 256 << 10;
const SNAPSHOTS_PER_SEGMENT: u64 = 10;
const FEWEST_SEGMENTS: u64 = 32;
const MOST_SEGMENTS: u64 = 1024;

/// A worker reads its pod's status every 90 s at the latest, and the history's window reaches back to the last time.
const HISTORY_WINDOW_LOG: u32 = 20;
const INDEX_WINDOW_LOG: u32 = 14;

const NOTE_TIME_EVERY: Duration = Duration::from_secs(10);
/// And as a segment begins. A pod that comes or goes has news, and is noted with that.
const NOTE_QUIET_PODS_EVERY: Duration = Duration::from_secs(60);

/// Ends that are younger may still wait for their reason.
const UNSETTLED: Duration = Duration::from_secs(15);

pub struct Archiver {
    agent: Arc<Agent>,
    archive: Arc<Archive>,
    folder: Folder,
    wanted_limit: u64,
    limit: u64,
    current: Option<Current>,
}

struct Current {
    number: u64,
    /// Of each [`Part`].
    files: [Writer; 2],
    size: u64,
    full_at: u64,
    /// As its index has them, each with whether it has had news.
    pods: BTreeMap<PodUid, (KnownPod, bool)>,
    time_due: Instant,
    quiet_pods_due: Instant,
}

impl Archiver {
    pub fn new(agent: &Arc<Agent>, archive: &Arc<Archive>, limit: u64) -> Self {
        let (agent, archive) = (Arc::clone(agent), Arc::clone(archive));
        Self { agent, archive, folder: Folder::default(), wanted_limit: limit, limit, current: None }
    }

    /// The index comes first, so that a kill leaves no history without one.
    fn create(&mut self, number: u64, start: &Start) -> io::Result<Current> {
        let inheritance = {
            let engine = self.agent.engine.lock();
            self.archive.unwritten.lock().retain(|note| !matches!(note, Note::Open(_)));
            engine.inheritance()
        };
        let begin = Note::Begin {
            plegwatch: env!("CARGO_PKG_VERSION").to_owned(),
            run: self.agent.started,
            position: start.position,
            at: clock::date(start.at),
            opened: inheritance.opened,
            open: inheritance.open.iter().map(|open| open.finding.uid.clone()).collect(),
        };
        let mut segment = Segment::new(number);
        let notes = [begin].into_iter().chain(inheritance.open.into_iter().map(|open| Note::Open(open.into())));
        let mut index = Writer::create(&Part::Index.path(&self.archive.folder, number), INDEX_WINDOW_LOG)?;
        let index_size = index.write(notes.inspect(|note| segment.note(note)).map(|note| note.line()))?;
        let mut history = Writer::create(&Part::History.path(&self.archive.folder, number), HISTORY_WINDOW_LOG)?;
        segment.sizes = [index_size, history.write([recording::json(&start.snapshot())])?];

        let size = segment.size();
        let usual = SMALLEST_SEGMENT_BYTES
            .max(size * SNAPSHOTS_PER_SEGMENT)
            .clamp(self.limit / MOST_SEGMENTS, self.limit / FEWEST_SEGMENTS);
        *self.archive.news_noted_until.lock() = start.at;
        self.folder.add(&self.archive, segment);
        let (full_at, (time_due, quiet_pods_due)) = (usual.max(size * 3), Default::default());
        Ok(Current { number, files: [index, history], size, full_at, pods: BTreeMap::new(), time_due, quiet_pods_due })
    }

    fn write(&mut self, part: Part, lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> io::Result<()> {
        let current = self.current.as_mut().ok_or(ErrorKind::NotFound)?;
        if current.size > self.limit {
            return Err(io::Error::other("--state-mib is too small for this node: raise it"));
        }
        let size = current.files[part as usize].write(lines)?;
        let grow = |segment: &mut Segment| {
            segment.sizes[part as usize] = size;
            segment.size()
        };
        current.size = self.archive.update(current.number, grow).unwrap_or_default();
        // Room is left for the next write.
        folder::trim(&self.archive, self.limit - self.limit / FEWEST_SEGMENTS)
    }
}

impl Current {
    /// For those that the index does not have like this.
    fn notes_of(&mut self, pods: Vec<KnownPod>, have_news: bool) -> Vec<Note> {
        let note = |pod: KnownPod| {
            let noted = self.pods.get(&pod.uid);
            let had_news = noted.is_some_and(|(_, had_news)| *had_news);
            let is_alike = noted.is_some_and(|(noted, _)| {
                noted.present == pod.present && pod.containers.iter().all(|id| noted.containers.contains(id))
            });
            if is_alike && (had_news || !have_news) {
                return None;
            }
            let quiet = !had_news && !have_news;
            self.pods.insert(pod.uid.clone(), (pod.clone(), !quiet));
            let KnownPod { name, uid, containers, last_seen, .. } = pod;
            Some(Note::Pod { name, uid, containers, gone_at: last_seen, quiet })
        };
        pods.into_iter().filter_map(note).collect()
    }
}

impl Destination for Archiver {
    fn open(&mut self) -> io::Result<bool> {
        self.current = None;
        if self.archive.inheritance.lock().is_none() {
            for number in self.folder.open(&self.archive)? {
                self.agent.found_damaged(&Part::Index.path(&self.archive.folder, number));
            }
        }
        // On a disk of its own that is smaller than the limit, the folder would fill up and stay full.
        self.limit = self.wanted_limit.min(self.folder.capacity()? / 2);
        // A segment begins with what is open, which the engine does not know before it has inherited.
        Ok(self.archive.inheritance.lock().is_none())
    }

    fn begin(&mut self, start: &Start) -> io::Result<()> {
        let number = self.folder.next_number();
        self.current = Some(self.create(number, start).inspect_err(|_| _ = folder::remove(&self.archive, number))?);
        Ok(())
    }

    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.write(Part::History, recording::split(lines).map(recording::json))
    }

    fn caught_up(&mut self, end: Position, is_last: bool) -> io::Result<()> {
        let current = self.current.as_mut().ok_or(ErrorKind::NotFound)?;
        let (number, now) = (current.number, clock::now());
        let until = Note::Until { position: end, at: clock::date(now) };
        self.archive.update(number, |segment| segment.note(&until));

        let is_due = is_last || now >= current.quiet_pods_due;
        let since = *self.archive.news_noted_until.lock();
        let (with_news, all, noted_until) = {
            let engine = self.agent.engine.lock();
            (engine.pods_with_news(since), is_due.then(|| engine.current_pods()), engine.now())
        };
        let mut notes = current.notes_of(with_news, true);
        if let Some(all) = all {
            let known: BTreeSet<_> = all.iter().map(|pod| &pod.uid).collect();
            current.pods.retain(|uid, _| known.contains(uid));
            notes.extend(current.notes_of(all, false));
            current.quiet_pods_due = now + NOTE_QUIET_PODS_EVERY;
        }
        if is_last || now >= current.time_due {
            current.time_due = now + NOTE_TIME_EVERY;
            notes.push(until);
        }
        if is_last {
            let exits = self.agent.engine.lock().exits(None, Some(UNSETTLED), now);
            notes.extend(exits.into_iter().map(|exit| Note::Exit(exit.into())));
        }
        let queued = std::mem::take(&mut *self.archive.unwritten.lock());
        if !notes.is_empty() || !queued.is_empty() {
            if let Err(error) = self.write(Part::Index, notes.iter().chain(&queued).map(Note::line)) {
                self.archive.unwritten.lock().splice(..0, queued);
                return Err(error);
            }
            self.archive.update(number, |segment| notes.iter().chain(&queued).for_each(|note| segment.note(note)));
        }
        *self.archive.news_noted_until.lock() = noted_until;
        self.current.take_if(|_| is_last).into_iter().flat_map(|current| current.files).try_for_each(Writer::finish)
    }

    fn is_full(&self) -> bool {
        self.current.as_ref().is_some_and(|current| current.size >= current.full_at)
    }
}
