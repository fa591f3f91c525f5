//! The latest observations, compressed in memory. The oldest go a segment at a time, and each segment starts with the
//! engine's state, so what is left always replays to the findings that the agent has.

use std::{collections::VecDeque, sync::Arc};

use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec};
use plegwatch_engine::Engine;

use crate::{Node, line};

/// A snapshot costs as much as hundreds of observations, and a quarter of the history is not too much to drop at once.
const SEGMENTS_PER_LIMIT: usize = 4;
/// Text is compressed each time that it has grown to this part of the limit.
const BLOCKS_OF_TEXT_PER_LIMIT: usize = 4;
const FASTEST: u8 = 1;

#[derive(Clone)]
struct Packed {
    bytes: Arc<[u8]>,
    unpacked_len: usize,
}

impl Packed {
    fn of(text: &[u8]) -> Self {
        Self { bytes: compress_to_vec(text, FASTEST).into(), unpacked_len: text.len() }
    }
}

struct Segment {
    snapshot: Packed,
    blocks: Vec<Packed>,
}

impl Segment {
    fn starting_at(engine: &Engine) -> Self {
        Self { snapshot: Packed::of(&line::snapshot(engine)), blocks: Vec::new() }
    }

    fn size(&self) -> usize {
        self.snapshot.bytes.len() + self.blocks.iter().map(|block| block.bytes.len()).sum::<usize>()
    }
}

pub struct History {
    limit: usize,
    sealed: VecDeque<Segment>,
    open: Segment,
    lines: Vec<u8>,
}

impl History {
    /// Holds about `limit` bytes of compressed history, and a quarter as much again that is not compressed yet.
    pub fn new(limit: usize, engine: &Engine) -> Self {
        let lines = Vec::with_capacity(limit / BLOCKS_OF_TEXT_PER_LIMIT);
        Self { limit, sealed: VecDeque::new(), open: Segment::starting_at(engine), lines }
    }

    /// Adds the line of an observation that `engine` has not been given yet.
    pub fn push(&mut self, observation: &[u8], engine: &Engine) {
        if self.lines.len() + observation.len() > self.limit / BLOCKS_OF_TEXT_PER_LIMIT {
            self.open.blocks.push(Packed::of(&self.lines));
            self.lines.clear();
            if self.open.size() > self.limit / SEGMENTS_PER_LIMIT {
                self.sealed.push_back(std::mem::replace(&mut self.open, Segment::starting_at(engine)));
            }
            while !self.sealed.is_empty() && self.segments().map(Segment::size).sum::<usize>() > self.limit {
                self.sealed.pop_front();
            }
        }
        self.lines.extend(observation);
    }

    /// Cheap: the unpacking is left to whoever sends it.
    pub fn bundle(&self, node: &Node, engine: &Engine) -> Bundle {
        let snapshot = &self.sealed.front().unwrap_or(&self.open).snapshot;
        let blocks = self.segments().flat_map(|segment| &segment.blocks);
        Bundle {
            head: line::beginning(node),
            packed: [snapshot].into_iter().chain(blocks).cloned().collect(),
            tail: [&self.lines[..], &line::until(engine.now())].concat(),
        }
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.sealed.iter().chain([&self.open])
    }
}

pub struct Bundle {
    head: Vec<u8>,
    packed: Vec<Packed>,
    tail: Vec<u8>,
}

impl Bundle {
    pub fn size(&self) -> usize {
        self.head.len() + self.packed.iter().map(|packed| packed.unpacked_len).sum::<usize>() + self.tail.len()
    }

    /// Together they are a recording.
    pub fn into_chunks(self) -> impl Iterator<Item = Vec<u8>> {
        let unpacked = self.packed.into_iter().map(|packed| decompress_to_vec(&packed.bytes).unwrap_or_default());
        [self.head].into_iter().chain(unpacked).chain([self.tail])
    }
}
