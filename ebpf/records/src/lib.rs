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
    const DELIVERY: Delivery;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// It wakes the agent, which may have to look at something before that is gone.
    Prompt,
    /// It has its own date, and waits for the agent's next reading.
    Lazy,
}

impl Delivery {
    pub const fn lazy_if(can_wait: bool) -> Self {
        if can_wait { Self::Lazy } else { Self::Prompt }
    }
}

macro_rules! records {
    ($($tag:literal $loss:ident $delivery:ident $record:ty,)*) => {
        $(impl Record for $record {
            const TAG: u64 = $tag;
            const LOSS: Counter = Counter::$loss;
            const DELIVERY: Delivery = Delivery::$delivery;
        })*
    };
}

records! {
    1 KernelRingFull Lazy kernel::CgroupCreated,
    2 KernelRingFull Lazy kernel::CgroupRemoved,
    3 KernelRingFull Prompt kernel::Started,
    4 KernelRingFull Prompt kernel::Exited,
    5 KernelRingFull Prompt kernel::OomKill,
    16 KubeletRingFull Lazy kubelet::CriEvent,
    17 KubeletRingFull Lazy kubelet::CacheWrite,
    18 KubeletRingFull Lazy kubelet::CacheRead,
    19 KubeletRingFull Lazy kubelet::CacheDelete,
    20 KubeletRingFull Lazy kubelet::CacheTick,
    21 KubeletRingFull Lazy kubelet::Relist,
    22 KubeletRingFull Lazy kubelet::SyncEnded,
    23 KubeletRingFull Lazy kubelet::Reconcile,
    24 KubeletRingFull Prompt kubelet::CallFailed,
    25 KubeletRingFull Prompt kubelet::Raised,
    26 KubeletRingFull Lazy kubelet::CallStep,
    27 KubeletRingFull Lazy kubelet::RequestEnded,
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
    /// No count: how far the agent had read when it was last woken, plus one.
    WokenAt,
}

impl Counter {
    pub const COUNT: u32 = Self::WokenAt as u32 + 1;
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
