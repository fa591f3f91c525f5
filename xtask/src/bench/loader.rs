//! What the agent saves by keeping the kernel's BTF from aya's loader.

use aya::EbpfLoader;

use super::{HEAP, Report};

pub fn measure() {
    let before = HEAP.allocated();
    let loader = EbpfLoader::new();
    let held = HEAP.allocated().saturating_sub(before) as f64 / f64::from(1 << 20);
    drop(loader);
    Report::note(&format!("left to itself, aya's loader holds {held:.1} MiB of this kernel's BTF"));
}
