//! What the kernel programs and the agent exchange: layouts go down, records come up.
//!
//! Everything here is plain bytes without padding. Raw integers get their units in the agent's decoders.
#![no_std]

pub mod kernel;
pub mod kubelet;

pub use bytemuck::zeroed;
use bytemuck::{Pod, Zeroable};

/// Starts every record in the ring buffer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub tag: u64,
    pub monotonic_ns: u64,
}

/// A type that travels through the ring buffer, behind a [`Header`] that holds its tag.
pub trait Record: Pod {
    const TAG: u64;
    /// Which counter grows when the ring buffer has no room for it.
    const LOSS: Counter;
}

macro_rules! records {
    ($($tag:literal $loss:ident $record:ty,)*) => {
        $(impl Record for $record {
            const TAG: u64 = $tag;
            const LOSS: Counter = Counter::$loss;
        })*
    };
}

records! {
    1 KernelRingFull kernel::CgroupCreated,
    2 KernelRingFull kernel::CgroupRemoved,
    3 KernelRingFull kernel::Started,
    4 KernelRingFull kernel::Exited,
    5 KernelRingFull kernel::OomKill,
    16 KubeletRingFull kubelet::CriEvent,
    17 KubeletRingFull kubelet::CacheWrite,
    18 KubeletRingFull kubelet::CacheRead,
    19 KubeletRingFull kubelet::CacheDelete,
    20 KubeletRingFull kubelet::CacheTick,
    21 KubeletRingFull kubelet::Relist,
    22 KubeletRingFull kubelet::SyncEnded,
    23 KubeletRingFull kubelet::Reconcile,
    24 KubeletRingFull kubelet::CallFailed,
    25 KubeletRingFull kubelet::Raised,
    26 KubeletRingFull kubelet::CallStep,
    27 KubeletRingFull kubelet::RequestEnded,
}

/// Indexes of the per-CPU `COUNTERS` map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Counter {
    /// Records that the programs tried to send, whether or not they fitted.
    Produced,
    KernelRingFull,
    KernelMapFull,
    KubeletRingFull,
    KubeletMapFull,
}

impl Counter {
    pub const COUNT: u32 = Self::KubeletMapFull as u32 + 1;
}

/// A string copied out of another program's memory. A `len` above `N` marks a failed or cut-off copy.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Text<const N: usize> {
    pub len: u64,
    pub bytes: [u8; N],
}

macro_rules! plain_text {
    ($($capacity:literal)*) => {$(
        const _: () = assert!(size_of::<Text<$capacity>>() == 8 + $capacity);
        #[expect(unsafe_code, reason = "the derive cannot rule out padding in a generic struct")]
        // SAFETY: an integer and bytes, for which zeroes are valid.
        unsafe impl Zeroable for Text<$capacity> {}
        #[expect(unsafe_code, reason = "the derive cannot rule out padding in a generic struct")]
        // SAFETY: any bits are valid, and the assertion above rules out padding.
        unsafe impl Pod for Text<$capacity> {}
    )*};
}

plain_text!(64 256 1024);

impl<const N: usize> Text<N> {
    /// As much of the string as fitted.
    pub fn start(&self) -> &[u8] {
        usize::try_from(self.len).ok().and_then(|len| self.bytes.get(..len)).unwrap_or(&self.bytes)
    }

    /// The whole string, if it was copied whole.
    pub fn get(&self) -> Option<&str> {
        let len = usize::try_from(self.len).ok()?;
        core::str::from_utf8(self.bytes.get(..len)?).ok()
    }
}
