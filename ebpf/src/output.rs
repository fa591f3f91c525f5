//! The way up to the agent, and the count of what did not get there.

use aya_ebpf::{
    bindings::{BPF_RB_AVAIL_DATA, BPF_RB_CONS_POS, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP, BPF_RB_RING_SIZE},
    helpers::bpf_ktime_get_ns,
    macros::map,
    maps::{HashMap, PerCpuArray, RingBuf},
};
use plegwatch_records::{Counter, Delivery, Header, Record};

/// The agent sets the size when it loads the programs.
#[map]
static RING: RingBuf = RingBuf::with_byte_size(0, 0);

#[map]
static COUNTERS: PerCpuArray<u64> = PerCpuArray::with_max_entries(Counter::COUNT, 0);

/// Lazy records wake the agent too, once they fill more than one such part.
const LAZY_PART_OF_RING: u64 = 8;

#[repr(C)]
struct Framed<R, Tail> {
    header: Header,
    record: R,
    tail: Tail,
}

#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper has no arguments and no preconditions.
    unsafe { bpf_ktime_get_ns() }
}

#[inline(always)]
pub fn count(counter: Counter) {
    if let Some(slot) = COUNTERS.get_ptr_mut(counter as u32) {
        // A uprobe can be preempted by another program on its CPU, so even a per-CPU add must be atomic.
        // SAFETY: the map's values are aligned, and outlive the program.
        unsafe { core::intrinsics::atomic_xadd::<u64, u64, { core::intrinsics::AtomicOrdering::Relaxed }>(slot, 1) };
    }
}

/// Sends one record, which `fill` writes in place: most are too large for the stack.
#[inline(always)]
pub fn send<R: Record>(fill: impl FnOnce(&mut R)) {
    send_as(R::DELIVERY, fill);
}

#[inline(always)]
pub fn send_as<R: Record>(delivery: Delivery, fill: impl FnOnce(&mut R)) {
    deliver(delivery, |record, (): &mut ()| fill(record));
}

#[inline(always)]
pub fn send_with_tail<R: Record, Tail: 'static>(fill: impl FnOnce(&mut R, &mut Tail)) {
    deliver(R::DELIVERY, fill);
}

#[inline(always)]
fn deliver<R: Record, Tail: 'static>(delivery: Delivery, fill: impl FnOnce(&mut R, &mut Tail)) {
    count(Counter::Produced);
    let Some(mut entry) = RING.reserve::<Framed<R, Tail>>(0) else {
        return count(R::LOSS);
    };
    // SAFETY: the ring's pages start zeroed and then hold old records, and records are valid for any bits.
    let framed = unsafe { entry.assume_init_mut() };
    framed.header = Header { tag: R::TAG, monotonic_ns: now() };
    fill(&mut framed.record, &mut framed.tail);
    let is_due = delivery == Delivery::Prompt
        || RING.query(BPF_RB_AVAIL_DATA.into()) > RING.query(BPF_RB_RING_SIZE.into()) / LAZY_PART_OF_RING;
    entry.submit(if is_due && is_first_since_read() { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP }.into());
}

/// One wake-up serves until the agent has read on. The kernel's own rule would give none behind a lazy record.
#[inline(always)]
fn is_first_since_read() -> bool {
    let read_until = RING.query(BPF_RB_CONS_POS.into()) + 1;
    // SAFETY: the map's values are aligned, and outlive the program. A race costs one wake-up too many.
    COUNTERS.get_ptr_mut(Counter::WokenAt as u32).is_none_or(|slot| unsafe { slot.replace(read_until) } != read_until)
}

/// Inserts into a map, and counts a full one as a loss.
#[inline(always)]
pub fn remember<K, V>(map: &HashMap<K, V>, key: &K, value: &V, loss: Counter) {
    if map.insert(key, value, 0).is_err() {
        count(loss);
    }
}

#[inline(always)]
pub fn recall<'a, K, V>(map: &'a HashMap<K, V>, key: &K) -> Option<&'a V> {
    // SAFETY: the maps are preallocated, so the memory stays valid, and any bits are a valid value.
    unsafe { map.get(key) }
}

/// Removes an entry. Of several callers at once, only one is told that it was there.
#[inline(always)]
pub fn forget<K, V>(map: &HashMap<K, V>, key: &K) -> bool {
    map.remove(key).is_ok()
}
