//! The latest observations, compressed in memory. The oldest go a segment at a time, and each segment starts with the
//! engine's state, so what is left always replays to the findings that the agent has.

use std::{collections::VecDeque, sync::Arc};

use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec};
use plegwatch_engine::Engine;

use crate::{Node, line};

/// Few enough segments that their checkpoints cost little, and enough that dropping one loses little.
const SEGMENTS_OF_TEXT_PER_LIMIT: usize = 4;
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
    checkpoint: Packed,
    lines: Packed,
}

pub struct History {
    limit: usize,
    sealed: VecDeque<Segment>,
    checkpoint: Packed,
    lines: Vec<u8>,
}

impl History {
    /// Holds about `limit` bytes of compressed history, and a quarter as much again that is not compressed yet.
    pub fn new(limit: usize, engine: &Engine) -> Self {
        let checkpoint = Packed::of(&line::checkpoint(engine));
        Self {
            limit,
            sealed: VecDeque::new(),
            checkpoint,
            lines: Vec::with_capacity(limit / SEGMENTS_OF_TEXT_PER_LIMIT),
        }
    }

    /// Adds the line of an observation that `engine` has not been given yet.
    pub fn push(&mut self, observation: &[u8], engine: &Engine) {
        if self.lines.len() + observation.len() > self.limit / SEGMENTS_OF_TEXT_PER_LIMIT {
            let checkpoint = std::mem::replace(&mut self.checkpoint, Packed::of(&line::checkpoint(engine)));
            self.sealed.push_back(Segment { checkpoint, lines: Packed::of(&self.lines) });
            self.lines.clear();
            let size = |segment: &Segment| segment.checkpoint.bytes.len() + segment.lines.bytes.len();
            while self.sealed.iter().map(size).sum::<usize>() > self.limit {
                self.sealed.pop_front();
            }
        }
        self.lines.extend(observation);
    }

    /// Cheap: the unpacking is left to whoever sends it.
    pub fn bundle(&self, node: &Node, engine: &Engine) -> Bundle {
        let checkpoint = self.sealed.front().map_or(&self.checkpoint, |oldest| &oldest.checkpoint);
        Bundle {
            head: line::beginning(node),
            packed: [checkpoint].into_iter().chain(self.sealed.iter().map(|segment| &segment.lines)).cloned().collect(),
            tail: [&self.lines[..], &line::until(engine.now())].concat(),
        }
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
