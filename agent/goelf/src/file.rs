//! Positional reads through a small cache. A mapping would count towards the caller's memory, and would raise SIGBUS
//! if the file shrank.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::Error;

const BLOCK_BYTES: usize = 4096;
const CACHED_BLOCKS: usize = 256;

pub(crate) struct CachedFile {
    file: File,
    len: u64,
    /// Each block has one slot that it may use.
    slots: Vec<Slot>,
}

#[derive(Clone, Default)]
struct Slot {
    start: Option<u64>,
    bytes: Vec<u8>,
}

impl CachedFile {
    pub(crate) fn new(file: File) -> Result<Self, Error> {
        let len = file.metadata()?.len();
        Ok(Self { file, len, slots: vec![Slot::default(); CACHED_BLOCKS] })
    }

    pub(crate) fn empty_cache(&mut self) {
        self.slots.fill_with(Slot::default);
    }

    /// Fails unless the file has `len` bytes at `offset`.
    pub(crate) fn require(&self, offset: u64, len: u64) -> Result<(), Error> {
        match offset.saturating_add(len) {
            needed_bytes if needed_bytes > self.len => Err(Error::Truncated { file_bytes: self.len, needed_bytes }),
            _ => Ok(()),
        }
    }

    pub(crate) fn read(&mut self, mut offset: u64, mut into: &mut [u8]) -> Result<(), Error> {
        self.require(offset, into.len() as u64)?;
        if into.len() >= BLOCK_BYTES {
            return Ok(self.file.read_exact_at(into, offset)?);
        }
        while !into.is_empty() {
            let cached = self.rest_of_block(offset)?;
            let count = cached.len().min(into.len());
            let (filled, rest) = into.split_at_mut(count);
            filled.copy_from_slice(&cached[..count]);
            offset += count as u64;
            into = rest;
        }
        Ok(())
    }

    pub(crate) fn array<const N: usize>(&mut self, offset: u64) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        self.require(offset, N as u64)?;
        // Nearly always within one block, where a copy of a known size is a single move.
        match self.rest_of_block(offset)?.first_chunk() {
            Some(whole) => bytes = *whole,
            None => self.read(offset, &mut bytes)?,
        }
        Ok(bytes)
    }

    pub(crate) fn u16(&mut self, offset: u64) -> Result<u16, Error> {
        self.array(offset).map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self, offset: u64) -> Result<u32, Error> {
        self.array(offset).map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self, offset: u64) -> Result<u64, Error> {
        self.array(offset).map(u64::from_le_bytes)
    }

    /// At least one byte, since `offset` is inside the file.
    #[expect(clippy::cast_possible_truncation, reason = "each value is first reduced to a small bound")]
    fn rest_of_block(&mut self, offset: u64) -> Result<&[u8], Error> {
        let (block, within) = (offset / BLOCK_BYTES as u64, offset % BLOCK_BYTES as u64);
        let start = offset - within;
        let slot = &mut self.slots[(block % CACHED_BLOCKS as u64) as usize];
        if slot.start != Some(start) {
            slot.start = None;
            slot.bytes.resize((self.len - start).min(BLOCK_BYTES as u64) as usize, 0);
            self.file.read_exact_at(&mut slot.bytes, start)?;
            slot.start = Some(start);
        }
        Ok(&slot.bytes[within as usize..])
    }
}
