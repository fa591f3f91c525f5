//! A recording cut down to a time, and to some pods.

use std::io::BufRead;

use plegwatch_engine::{Engine, Instant, PodName, Selection, WallTime};

use crate::{
    Node,
    entries::{Entries, Error},
    line::{self, Entry},
    replay::Replay,
};

/// What to keep. The default is everything.
#[derive(Default)]
pub struct Excerpt {
    from: Option<WallTime>,
    pods: Vec<PodName>,
    selection: Option<Selection>,
}

impl Excerpt {
    pub fn of_node(from: Option<WallTime>) -> Self {
        Self { from, ..Self::default() }
    }

    /// Reads the recording through, to learn what these pods' verdicts rest on.
    pub fn of_pods(pods: &[PodName], from: Option<WallTime>, recording: impl BufRead) -> Result<Self, Error> {
        let (mut selection, mut replay, mut surveyed) = (Selection::of(pods), Replay::bare(), None);
        for entry in Entries::of(recording)? {
            let (number, entry) = entry?;
            if let Entry::Observation { event, .. } = &entry {
                selection.note(event, &replay.engine);
            }
            replay.apply(number, entry)?;
            let is_within = from.is_none_or(|from| replay.engine.date(replay.engine.now()) >= from);
            if is_within && surveyed.replace(replay.changes) != Some(replay.changes) {
                selection.survey(&replay.engine);
            }
        }
        selection.survey(&replay.engine);
        Ok(Self { from, pods: pods.to_vec(), selection: Some(selection) })
    }

    /// The new recording, in pieces of whole lines.
    pub fn cut<R: BufRead>(mut self, recording: R) -> Result<impl Iterator<Item = Result<Vec<u8>, Error>>, Error> {
        let (mut replay, mut has_begun) = (Replay::bare(), false);
        Ok(Entries::of(recording)?.map(move |entry| {
            let (number, entry) = entry?;
            let mut lines = Vec::new();
            if !has_begun && let Some(start) = self.start_before(&entry, &replay) {
                replay.apply(number, Entry::Until(start))?;
                lines = [line::beginning(&self.node(replay.node.clone())), self.snapshot(&replay.engine)].concat();
                has_begun = true;
            }
            if has_begun {
                lines.extend(self.line(number, entry, &mut replay)?);
            } else {
                replay.apply(number, entry)?;
            }
            Ok(lines)
        }))
    }

    /// Where the excerpt begins, if `entry` is within it.
    fn start_before(&self, entry: &Entry, replay: &Replay) -> Option<Instant> {
        let (Entry::Observation { at, .. } | Entry::Until(at)) = entry else { return None };
        let (engine, now) = (&replay.engine, replay.engine.now());
        let early_by = self.from.map_or(0, |from| from.as_nanos() - engine.date(now).as_nanos());
        let start = now + std::time::Duration::from_nanos(u64::try_from(early_by.max(0)).ok()?);
        (start <= now.max(*at)).then_some(start)
    }

    fn line(&mut self, number: u64, mut entry: Entry, replay: &mut Replay) -> Result<Vec<u8>, Error> {
        match (&mut entry, &mut self.selection) {
            (Entry::Node(node), _) => node.only_pods.clone_from(&self.pods),
            (Entry::Observation { at, seen, event }, Some(selection)) => {
                replay.apply(number, Entry::Observation { at: *at, seen: *seen, event: event.clone() })?;
                if !selection.narrow(event, &replay.engine) {
                    return Ok(Vec::new());
                }
            }
            (Entry::Snapshot(_) | Entry::Checkpoint(_), _) => {
                replay.apply(number, entry)?;
                return Ok(self.snapshot(&replay.engine));
            }
            (Entry::Observation { .. } | Entry::Until(_), _) => {}
        }
        Ok(line::encode(&entry))
    }

    fn node(&self, node: Node) -> Node {
        Node { only_pods: self.pods.clone(), ..node }
    }

    fn snapshot(&mut self, engine: &Engine) -> Vec<u8> {
        let from = self.from.map(|from| from.to_string()).unwrap_or_default();
        match &mut self.selection {
            Some(selection) => line::encode(&<Entry>::Snapshot(Box::new(selection.snapshot(engine, &from)))),
            None => line::snapshot(engine),
        }
    }
}
