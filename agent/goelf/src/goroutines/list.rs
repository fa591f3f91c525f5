//! `runtime.allgs`, the slice of every goroutine. No symbol names it, so it is recognised by what it holds.

use super::layout::Descriptor;
use super::{Goroutine, GoroutineLayout};
use crate::Memory;
use crate::memory::word_in;

/// It counts ended goroutines too, so it is as long as the most that ever ran at once. A full node has 2,000.
const MAX_GOROUTINES: u64 = 100_000;
/// A kubelet has less than one megabyte.
const MAX_BSS_BYTES: u64 = 16 << 20;
const CHUNK_BYTES: u64 = 32 << 10;
/// Of Go's heap.
const PAGE_BYTES: u64 = 8 << 10;
const HEADER_BYTES: u64 = 24;
const MAIN_GOROUTINE: u64 = 1;

/// The address of the slice whose first element is the main goroutine.
pub(super) fn find(memory: &impl Memory, layout: &GoroutineLayout, load_bias: u64) -> Option<u64> {
    let start = layout.bss.start.0.wrapping_add(load_bias);
    let len = layout.bss.end.0.checked_sub(layout.bss.start.0)?.min(MAX_BSS_BYTES);
    let leads_to_main = |array| {
        let first = memory.word(array).and_then(|address| Descriptor::read(memory, layout, address));
        first.is_some_and(|first| first.goroutine.id == MAIN_GOROUTINE && first.points_to_itself)
    };
    for chunk in (0..len.div_ceil(CHUNK_BYTES)).map(|index| index * CHUNK_BYTES) {
        // Chunks overlap, so that no header is cut.
        let mut bytes = vec![0; usize::try_from((len - chunk).min(CHUNK_BYTES + HEADER_BYTES)).ok()?];
        let address = start.checked_add(chunk)?;
        memory.read(address, &mut bytes)?;
        let mut offsets = (0..bytes.len() as u64).step_by(8);
        if let Some(offset) = offsets.find(|at| slice(&bytes, *at).is_some_and(|(array, _)| leads_to_main(array))) {
            return address.checked_add(offset);
        }
    }
    None
}

pub(super) fn read(memory: &impl Memory, layout: &GoroutineLayout, header: u64) -> Option<Vec<Goroutine>> {
    let read_header = || {
        let mut bytes = [0; 24];
        memory.read(header, &mut bytes).and_then(|()| slice(&bytes, 0))
    };
    let (array, len) = read_header()?;
    let mut pointers = vec![0; usize::try_from(len * 8).ok()?];
    memory.read(array, &mut pointers)?;
    // An array that the list has outgrown is garbage.
    read_header().filter(|(still, _)| *still == array)?;
    let mut addresses: Vec<_> = pointers.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    addresses.sort_unstable();
    let (mut goroutines, mut bytes) = (Vec::new(), Vec::new());
    // Most lie side by side, and a read costs about the same for a page as for a word.
    for neighbours in addresses.chunk_by(|one, next| one / PAGE_BYTES == next / PAGE_BYTES) {
        let offset = |address: &u64| usize::try_from(address - neighbours[0]).ok();
        bytes.resize(offset(neighbours.last()?)? + layout.descriptor_bytes()?, 0);
        memory.read(neighbours[0], &mut bytes)?;
        for address in neighbours {
            let descriptor = Descriptor::of(bytes.get(offset(address)?..)?, layout, *address)?;
            if descriptor.points_to_itself && !descriptor.has_ended() {
                goroutines.push(descriptor.goroutine);
            }
        }
    }
    goroutines.sort_unstable_by_key(|goroutine| goroutine.id);
    Some(goroutines)
}

/// The array and length of what may be the list's header.
fn slice(bytes: &[u8], at: u64) -> Option<(u64, u64)> {
    let len = word_in(bytes, at + 8).filter(|len| (1..=MAX_GOROUTINES).contains(len))?;
    let (array, capacity) = (word_in(bytes, at)?, word_in(bytes, at + 16)?);
    (array != 0 && array % 8 == 0 && (len..=4 * MAX_GOROUTINES).contains(&capacity)).then_some((array, len))
}
