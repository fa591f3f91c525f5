//! Reading registers and values out of the probed Go program.

use aya_ebpf::{
    EbpfContext as _, helpers::generated::bpf_probe_read_user, macros::map, maps::Array, programs::ProbeContext,
};
use plegwatch_records::{Text, kubelet::KubeletLayout};

use crate::layout::read;

/// A map and not a global, so that the programs outlive a kubelet upgrade without being loaded again.
#[map]
static KUBELET_LAYOUT: Array<KubeletLayout> = Array::with_max_entries(1, 0);

#[inline(always)]
pub fn calls_are_reported() -> bool {
    KUBELET_LAYOUT.get(0).is_some_and(|layout| layout.reports_calls != 0)
}

/// A goroutine stopped at a probe.
#[derive(Clone, Copy)]
pub struct Call {
    registers: u64,
    pub layout: &'static KubeletLayout,
}

impl Call {
    #[inline(always)]
    pub fn handle(ctx: &ProbeContext, handler: impl FnOnce(Self) -> Option<()>) -> u32 {
        if let Some(layout) = KUBELET_LAYOUT.get(0) {
            handler(Self { registers: ctx.as_ptr() as u64, layout });
        }
        0
    }

    /// An argument word at a function's entry, or a result word at its return.
    #[inline(always)]
    pub fn word(self, index: u64) -> Option<u64> {
        self.register(*self.layout.registers.arguments.get(usize::try_from(index).ok()?)?)
    }

    /// A `bool` result fills only the low byte of its register.
    #[inline(always)]
    pub fn returned_true(self) -> Option<bool> {
        Some(self.word(0)? & 0xff != 0)
    }

    /// Pairs an entry with its return: goroutines change threads, and their stacks move.
    #[inline(always)]
    pub fn goroutine(self) -> Option<u64> {
        self.register(self.layout.registers.goroutine)
    }

    #[inline(always)]
    pub fn stack_pointer(self) -> Option<u64> {
        self.register(self.layout.registers.stack_pointer)
    }

    #[inline(always)]
    pub fn instruction_pointer(self) -> Option<u64> {
        self.register(self.layout.registers.instruction_pointer)
    }

    /// The mask changes no real offset, and shows the verifier that it is small.
    #[inline(always)]
    fn register(self, offset: u64) -> Option<u64> {
        read(self.registers, offset & 0x1f8)
    }

    /// The string whose pointer is argument word `index`, zero-padded so that it can be a key.
    #[inline(always)]
    pub fn string(self, index: u64) -> Option<Text<64>> {
        let mut text = Text { len: 0, bytes: [0; 64] };
        if copy_bytes(&mut text, [self.word(index)?, self.word(index + 1)?]) != 0 {
            text.len = u64::MAX;
        }
        Some(text)
    }
}

/// Not zero on failure. Callers OR these together, since a branch for each read would swamp the verifier.
pub type Failed = u64;

#[inline(always)]
pub fn copy<T>(into: &mut T, from: u64) -> Failed {
    #[expect(clippy::cast_possible_truncation, reason = "records are far smaller than 4 GiB")]
    let size = size_of::<T>() as u32;
    // SAFETY: `into` has that size, callers pass only plain data, and the helper refuses a bad address.
    unsafe { bpf_probe_read_user((&raw mut *into).cast(), size, from as *const _) }.cast_unsigned()
}

/// Copies the Go string whose header lies at `from`.
#[inline(always)]
pub fn copy_string<const N: usize>(into: &mut Text<N>, from: u64) -> Failed {
    let mut header = [0; 2];
    copy(&mut header, from) | copy_bytes(into, header)
}

/// [`copy_string`], for a string that can be done without.
#[inline(always)]
pub fn copy_string_or_nothing<const N: usize>(into: &mut Text<N>, from: u64) {
    if copy_string(into, from) != 0 {
        into.len = 0;
    }
}

/// Zero if it cannot be read, so that whatever is read through it fails too.
#[inline(always)]
pub fn pointer_at(address: u64) -> u64 {
    let mut pointer = 0;
    copy(&mut pointer, address);
    pointer
}

#[inline(always)]
fn copy_bytes<const N: usize>(into: &mut Text<N>, [pointer, len]: [u64; 2]) -> Failed {
    into.len = len;
    #[expect(clippy::cast_possible_truncation, reason = "at most N, which is small")]
    let size = len.min(N as u64) as u32;
    // SAFETY: at most N bytes go into an array of N, and the helper refuses a bad address.
    unsafe { bpf_probe_read_user(into.bytes.as_mut_ptr().cast(), size, pointer as *const _) }.cast_unsigned()
}
