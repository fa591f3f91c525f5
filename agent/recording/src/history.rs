//! The latest observations, compressed in memory. The oldest go a segment at a time, and each segment starts with the
//! engine's state, so what is left always replays to the findings that the agent has.
//!
//! It is also the queue of whoever writes to a disk. A writer remembers its [`Position`], and asks for what follows.

use std::{collections::VecDeque, sync::Arc};

use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec};
use plegwatch_engine::{Engine, Instant};

use crate::line;

/// A snapshot costs as much as hundreds of observations, and a quarter of the history is not too much to drop at once.
const SEGMENTS_PER_LIMIT: usize = 4;
/// Text is compressed each time that it has grown to this part of the limit.
const BLOCKS_OF_TEXT_PER_LIMIT: usize = 4;
const FASTEST: u8 = 1;

/// How many lines one run of the agent has recorded before some point.
pub type Position = u64;

#[derive(Clone)]
struct Packed(Arc<[u8]>);

impl Packed {
    fn of(text: &[u8]) -> Self {
        Self(compress_to_vec(text, FASTEST).into())
    }

    fn text(&self) -> Vec<u8> {
        decompress_to_vec(&self.0).unwrap_or_default()
    }
}

/// A point from which a recording can begin.
#[derive(Clone)]
pub struct Start {
    pub position: Position,
    pub at: Instant,
    snapshot: Packed,
}

impl Start {
    fn of(engine: &Engine, position: Position) -> Self {
        Self { position, at: engine.now(), snapshot: Packed::of(&line::snapshot(engine)) }
    }

    /// Its line.
    pub fn snapshot(&self) -> Vec<u8> {
        self.snapshot.text()
    }
}

#[derive(Clone)]
struct Block {
    start: Position,
    end: Position,
    lines: Packed,
}

struct Segment {
    start: Start,
    blocks: Vec<Block>,
}

impl Segment {
    fn size(&self) -> usize {
        self.start.snapshot.0.len() + self.blocks.iter().map(|block| block.lines.0.len()).sum::<usize>()
    }
}

pub struct History {
    limit: usize,
    sealed: VecDeque<Segment>,
    open: Segment,
    /// The lines that are not compressed yet, and where each of them begins.
    lines: Vec<u8>,
    offsets: Vec<usize>,
    end: Position,
}

impl History {
    /// Holds about `limit` bytes of compressed history, and a quarter as much again that is not compressed yet.
    pub fn new(limit: usize, engine: &Engine) -> Self {
        let lines = Vec::with_capacity(limit / BLOCKS_OF_TEXT_PER_LIMIT);
        let open = Segment { start: Start::of(engine, 0), blocks: Vec::new() };
        Self { limit, sealed: VecDeque::new(), open, lines, offsets: Vec::new(), end: 0 }
    }

    /// Adds the line of an observation that `engine` has not been given yet.
    pub fn push(&mut self, observation: &[u8], engine: &Engine) {
        if self.lines.len() + observation.len() > self.limit / BLOCKS_OF_TEXT_PER_LIMIT {
            self.open.blocks.push(Block { start: self.packed_until(), end: self.end, lines: Packed::of(&self.lines) });
            self.lines.clear();
            self.offsets.clear();
            if self.open.size() > self.limit / SEGMENTS_PER_LIMIT {
                let next = Segment { start: self.start_now(engine), blocks: Vec::new() };
                self.sealed.push_back(std::mem::replace(&mut self.open, next));
            }
            while !self.sealed.is_empty() && self.segments().map(Segment::size).sum::<usize>() > self.limit {
                self.sealed.pop_front();
            }
        }
        self.offsets.push(self.lines.len());
        self.lines.extend(observation);
        self.end += 1;
    }

    pub fn heap_bytes(&self) -> usize {
        let unpacked = self.lines.capacity() + self.offsets.capacity() * size_of::<usize>();
        unpacked + self.segments().map(Segment::size).sum::<usize>()
    }

    pub fn end(&self) -> Position {
        self.end
    }

    pub fn oldest(&self) -> &Start {
        &self.sealed.front().unwrap_or(&self.open).start
    }

    /// The oldest first.
    pub fn starts(&self) -> impl Iterator<Item = &Start> {
        self.segments().map(|segment| &segment.start)
    }

    /// `engine` must have been given every observation.
    pub fn start_now(&self, engine: &Engine) -> Start {
        Start::of(engine, self.end)
    }

    /// The lines from `position` on, or from the oldest if that is later, in pieces of whole lines. Cheap: the
    /// unpacking is left to whoever reads them.
    pub fn since(&self, position: Position) -> impl Iterator<Item = Vec<u8>> + Send + use<> {
        let blocks = self.segments().flat_map(|segment| &segment.blocks);
        let blocks: Vec<_> = blocks.filter(|block| block.end > position).cloned().collect();
        let skipped = usize::try_from(position.saturating_sub(self.packed_until())).unwrap_or(usize::MAX);
        let tail = self.offsets.get(skipped).map(|offset| self.lines[*offset..].to_vec());
        let unpack = move |block: Block| {
            let skipped = usize::try_from(position.saturating_sub(block.start)).unwrap_or(usize::MAX);
            let mut text = block.lines.text();
            text.drain(..line::split(&text).take(skipped).map(<[u8]>::len).sum::<usize>());
            text
        };
        blocks.into_iter().map(unpack).chain(tail)
    }

    fn packed_until(&self) -> Position {
        self.end - self.offsets.len() as Position
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.sealed.iter().chain([&self.open])
    }
}
