//! The memory of a running program. It changes while it is read, so nothing in it is trusted.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// Addresses here are the process's own, with its load bias.
pub trait Memory {
    /// `None` unless all of it could be read.
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()>;

    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    /// The Go string with this pointer and length, unless it is longer than `max_bytes`.
    fn string(&self, [pointer, len]: [u64; 2], max_bytes: usize) -> Option<String> {
        let mut bytes = vec![0; usize::try_from(len).ok().filter(|len| *len <= max_bytes)?];
        self.read(pointer, &mut bytes)?;
        String::from_utf8(bytes).ok()
    }
}

/// `/proc/PID/mem`, which is read without stopping the process.
impl Memory for File {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.read_exact_at(into, address).ok()
    }
}

/// A copy of a program's memory that starts at address zero.
impl Memory for Vec<u8> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        into.copy_from_slice(self.get(usize::try_from(address).ok()?..)?.get(..into.len())?);
        Some(())
    }
}

/// The word at `offset` of bytes that have been read.
pub(crate) fn word_in(bytes: &[u8], offset: u64) -> Option<u64> {
    bytes.get(usize::try_from(offset).ok()?..)?.first_chunk().copied().map(u64::from_le_bytes)
}
