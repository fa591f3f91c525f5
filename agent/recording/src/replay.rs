//! Reads a recording through the same engine that wrote it.

use std::{io::BufRead, time::Duration};

use plegwatch_engine::{
    Engine, Finding, Instant, Observation, Output, WallTime, snapshot::Snapshot, timeline::Timelines,
};

use crate::{
    Node,
    entries::{Entries, Error},
    findings::Findings,
    line::Entry,
};

/// The engine does work for all the time that passes, and a running agent notes the time every minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Default)]
pub struct Replay {
    pub node: Node,
    /// As it was at the end.
    pub engine: Engine,
    findings: Findings,
    pub timelines: Timelines,
    skips_timelines: bool,
    pub observations: u64,
    /// The last line was incomplete, as after a crash, and was left out.
    pub cut_short: bool,
    /// Goes up with each snapshot, and each change of a finding.
    pub(crate) changes: u64,
    began: Option<Instant>,
    /// The same by the wall clock of the first agent, where another follows. A reboot may lie between them.
    began_on: Option<WallTime>,
}

impl Replay {
    pub fn of(recording: impl BufRead) -> Result<Self, Error> {
        Self::default().read(recording)
    }

    /// For timelines that are [`Timelines::limited`].
    pub fn with_timelines(timelines: Timelines, recording: impl BufRead) -> Result<Self, Error> {
        Self { timelines, ..Self::default() }.read(recording)
    }

    /// Its memory grows only with the number of findings.
    pub fn without_timelines(recording: impl BufRead) -> Result<Self, Error> {
        Self::bare().read(recording)
    }

    pub(crate) fn bare() -> Self {
        Self { skips_timelines: true, ..Self::default() }
    }

    /// Every finding, oldest first. Those of an agent that was restarted are numbered on from the ones before.
    pub fn findings(&self) -> Vec<&Finding> {
        self.findings.all()
    }

    /// When its first observation was made, and when it ends.
    pub fn period(&self) -> (WallTime, WallTime) {
        let end = self.engine.now();
        (self.began_on.unwrap_or(self.engine.date(self.began.unwrap_or(end))), self.engine.date(end))
    }

    fn read(mut self, recording: impl BufRead) -> Result<Self, Error> {
        let mut entries = Entries::of(recording)?;
        for entry in &mut entries {
            let (number, entry) = entry?;
            self.apply(number, entry)?;
        }
        self.cut_short = entries.cut_short;
        self.began.map(|_| self).ok_or(Error::Empty)
    }

    pub(crate) fn apply(&mut self, number: u64, entry: Entry) -> Result<(), Error> {
        let corrupt = |what| Error::corrupt(number, &what);
        match entry {
            Entry::Node(node) => self.node = node,
            Entry::Snapshot(snapshot) => self.resume_from(*snapshot),
            Entry::Checkpoint(checkpoint) => {
                let snapshot = Snapshot::from_format_1(&checkpoint, &self.node.name);
                self.resume_from(snapshot.map_err(|error| Error::corrupt(number, &error))?);
            }
            Entry::Until(now) => self.advance(now).map_err(corrupt)?,
            Entry::Observation { at, seen, event } => {
                self.advance(seen.unwrap_or(at).max(at)).map_err(corrupt)?;
                let observation = Observation { at, event };
                self.engine.observe(&observation);
                if !self.skips_timelines {
                    self.timelines.observe(&observation, &self.engine);
                }
                self.note_findings();
                self.observations += 1;
            }
        }
        Ok(())
    }

    fn resume_from(&mut self, snapshot: Snapshot) {
        let ended = self.engine.date(self.engine.now());
        if self.observations > 0 {
            self.began_on = Some(self.period().0);
        }
        self.engine = Engine::restore(snapshot);
        self.changes += 1;
        self.findings.resume(&ended.to_string(), &self.engine.findings());
        self.began.get_or_insert(self.engine.now());
        if !self.skips_timelines {
            self.timelines.start_from(&self.engine);
        }
        self.note_findings();
    }

    fn advance(&mut self, to: Instant) -> Result<(), &'static str> {
        self.began.ok_or("no snapshot comes before it")?;
        if to - self.engine.now() > LONGEST_SILENCE {
            return Err("its time is over a week after the line before");
        }
        // A deadline at a time, so that each finding gets its own time on the timeline.
        while let Some(due) = self.engine.next_deadline().filter(|due| *due <= to) {
            self.engine.advance(due);
            self.note_findings();
        }
        self.engine.advance(to);
        Ok(())
    }

    fn note_findings(&mut self) {
        for output in self.engine.take_outputs() {
            match output {
                Output::Finding(change, finding) => {
                    self.changes += 1;
                    let finding = self.findings.note(&finding);
                    if !self.skips_timelines {
                        self.timelines.finding(change, finding, &self.engine);
                    }
                }
                Output::Ended(exit) if !self.skips_timelines => self.timelines.ended(&exit, &self.engine),
                _ => {}
            }
        }
    }
}
