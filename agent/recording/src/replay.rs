//! Reads a recording through the same engine that wrote it.

use std::{
    io::{self, BufRead, Read as _},
    time::Duration,
};

use plegwatch_engine::{
    Engine, Finding, Instant, Observation, Output, WallTime, snapshot::Snapshot, timeline::Timelines,
};

use crate::{
    Node,
    findings::Findings,
    line::{self, Entry, MAGIC, VERSION},
};

pub const MAX_RECORDING_BYTES: u64 = 1 << 30;

/// Above the snapshot of a full engine.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The engine does work for all the time that passes, and a running agent notes the time every minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a plegwatch recording: make one with `plegwatch bundle` or `plegwatch run --record`")]
    NotARecording,
    #[error("it is compressed: unpack it first, or pipe it into `plegwatch replay -`")]
    Compressed,
    #[error("it was saved as UTF-16, as PowerShell's `>` does: convert it to UTF-8")]
    Utf16,
    #[error("it is in format {version}, and this plegwatch reads up to format {VERSION}: upgrade plegwatch")]
    Newer { version: u64 },
    #[error("it is larger than 1 GiB, which no agent writes")]
    Oversized,
    #[error("line {line} is corrupt ({what}): copy the file again, or replay the lines before it with `head`")]
    Corrupt { line: u64, what: String },
    #[error("it ends before anything was recorded")]
    Empty,
}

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
        Self { skips_timelines: true, ..Self::default() }.read(recording)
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
        let mut recording = recording.take(MAX_RECORDING_BYTES + 1);
        let mut text = Vec::new();
        recording.by_ref().take(64).read_until(b'\n', &mut text)?;
        check_version(&text)?;
        for number in 2.. {
            text.clear();
            let corrupt = |what: &str| Error::Corrupt { line: number, what: what.to_owned() };
            let len = recording.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut text)? as u64;
            if recording.limit() == 0 {
                return Err(Error::Oversized);
            }
            match line::verify(&text) {
                Some(json) => {
                    let entry = serde_json::from_slice(json)
                        .map_err(|error| corrupt(&format!("{:.200}", error.to_string())))?;
                    self.apply(entry).map_err(|what| corrupt(&what))?;
                }
                None if len == MAX_LINE_BYTES => return Err(corrupt("it is longer than 64 MiB")),
                None if text.ends_with(b"\n") && text.trim_ascii().is_empty() => {}
                // `cat FILE.1 FILE` is a recording too, even where a crash has cut the first short.
                None if text.ends_with(b"\n") => {
                    let start = text.windows(MAGIC.len()).rposition(line::is_recording).unwrap_or(0);
                    match check_version(&text[start..]) {
                        Ok(()) => self.cut_short |= start > 0,
                        Err(newer @ Error::Newer { .. }) => return Err(newer),
                        Err(_) => return Err(corrupt("its checksum does not match")),
                    }
                }
                None => {
                    self.cut_short |= len > 0;
                    break;
                }
            }
        }
        self.began.map(|_| self).ok_or(Error::Empty)
    }

    fn apply(&mut self, entry: Entry) -> Result<(), String> {
        match entry {
            Entry::Node(node) => self.node = node,
            Entry::Snapshot(snapshot) => self.resume_from(*snapshot),
            Entry::Checkpoint(checkpoint) => {
                let snapshot = Snapshot::from_format_1(&checkpoint, &self.node.name);
                self.resume_from(snapshot.map_err(|error| format!("{:.200}", error.to_string()))?);
            }
            Entry::Until(now) => self.advance(now)?,
            Entry::Observation { at, seen, event } => {
                self.advance(seen.unwrap_or(at).max(at))?;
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

fn check_version(first_line: &[u8]) -> Result<(), Error> {
    // gzip, zstd, xz and zip.
    let archives: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX", b"PK\x03\x04"];
    if archives.iter().any(|magic| first_line.starts_with(magic)) {
        return Err(Error::Compressed);
    }
    if first_line.starts_with(b"\xff\xfe") {
        return Err(Error::Utf16);
    }
    let text = String::from_utf8_lossy(first_line);
    match text.trim_start_matches('\u{feff}').strip_prefix(MAGIC).and_then(|version| version.trim_end().parse().ok()) {
        Some(1..=VERSION) => Ok(()),
        Some(version) if version > VERSION => Err(Error::Newer { version }),
        _ => Err(Error::NotARecording),
    }
}
