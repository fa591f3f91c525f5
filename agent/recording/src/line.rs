//! A recording is a line that names its version, then lines of `CRC32 JSON`.

use std::io::BufRead as _;

use plegwatch_engine::{Engine, Event, Instant, Observation, snapshot::Snapshot};
use serde::{Deserialize, Serialize};

use crate::Node;

pub const MAGIC: &str = "plegwatch recording ";
pub const VERSION: u64 = 2;
const CHECKSUM_DIGITS: usize = 8;

/// Generic only so that writing can borrow what reading owns.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry<N = Node, E = Event> {
    Node(N),
    /// The engine's state, from which a replay starts or resumes.
    Snapshot(Box<Snapshot>),
    /// The same in format 1, which is only read.
    Checkpoint(serde_json::Value),
    Observation {
        at: Instant,
        /// The engine's time when it arrived, if that was later.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seen: Option<Instant>,
        event: E,
    },
    /// Nothing else was observed up to this time.
    Until(Instant),
}

type Borrowed<'a> = Entry<&'a Node, &'a Event>;

pub fn encode(entry: &Entry<impl Serialize, impl Serialize>) -> Vec<u8> {
    let mut line = Vec::with_capacity(256);
    line.extend([b' '; CHECKSUM_DIGITS + 1]);
    // Only a map whose keys are not strings could fail, and the replay tests would show that.
    _ = serde_json::to_writer(&mut line, entry);
    let (checksum, json) = line.split_at_mut(CHECKSUM_DIGITS + 1);
    checksum.copy_from_slice(format!("{:08x} ", crc32fast::hash(json)).as_bytes());
    line.push(b'\n');
    line
}

/// The JSON of a line, if its checksum is right.
pub fn verify(line: &[u8]) -> Option<&[u8]> {
    let (checksum, rest) = line.trim_ascii_end().split_at_checked(CHECKSUM_DIGITS)?;
    let json = rest.strip_prefix(b" ")?;
    (checksum == format!("{:08x}", crc32fast::hash(json)).as_bytes()).then_some(json)
}

/// Adds the line that holds `json`, which ends in a newline.
pub fn push(recording: &mut Vec<u8>, json: &[u8]) {
    recording.extend(format!("{:08x} ", crc32fast::hash(json.trim_ascii_end())).as_bytes());
    recording.extend(json);
}

/// A line of this agent's own without its checksum.
pub fn json(line: &[u8]) -> &[u8] {
    line.get(CHECKSUM_DIGITS + 1..).unwrap_or_default()
}

/// A later release may have written something that this one does not know.
pub fn is_understood(json: &[u8]) -> bool {
    serde_json::from_slice::<Entry>(json).is_ok()
}

/// Each line with its newline.
pub fn split(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let whole = text;
        text.skip_until(b'\n').ok().filter(|len| *len > 0).map(|len| &whole[..len])
    })
}

/// The lines that every recording starts with. A [`snapshot`] must follow.
pub fn beginning(of: &Node) -> Vec<u8> {
    [format!("{MAGIC}{VERSION}\n").into_bytes(), node(of)].concat()
}

pub fn is_recording(first_bytes: &[u8]) -> bool {
    first_bytes.starts_with(MAGIC.as_bytes())
}

pub fn node(node: &Node) -> Vec<u8> {
    encode(&Borrowed::Node(node))
}

pub fn snapshot(engine: &Engine) -> Vec<u8> {
    encode(&Borrowed::Snapshot(Box::new(engine.snapshot())))
}

/// For an observation that `engine` is about to be given.
pub fn observation(Observation { at, event }: &Observation, engine: &Engine) -> Vec<u8> {
    encode(&Borrowed::Observation { at: *at, seen: Some(engine.now()).filter(|now| now > at), event })
}

pub fn until(now: Instant) -> Vec<u8> {
    encode(&Borrowed::Until(now))
}
