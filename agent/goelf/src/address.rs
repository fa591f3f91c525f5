//! The two ways to name a byte of an executable. Mixing them up is how a probe lands in the wrong place.

use std::fmt;

/// A virtual address as the linker assigned it, without a process's load bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    /// Saturates: no segment holds the last address, so an overflow fails at the read that follows.
    pub(crate) fn plus(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }

    /// The address of element `index` of an array that starts here.
    pub(crate) fn element(self, index: u64, element_bytes: u64) -> Self {
        self.plus(index.saturating_mul(element_bytes))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// A position in the file, as a uprobe takes it. Only this crate can make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub(crate) u64);

impl FileOffset {
    pub fn get(self) -> u64 {
        self.0
    }
}
