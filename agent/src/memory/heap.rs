//! The allocator. Left alone, glibc would keep what the start-up, a listing or a burst of pods once needed.

use std::alloc::System;

use cap::Cap;

#[global_allocator]
static COUNTED: Cap<System> = Cap::new(System, usize::MAX);

#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the standard library cannot ask the allocator for this")]
pub(super) fn trim() {
    // SAFETY: the function has no preconditions.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(target_env = "gnu"))]
pub(super) fn trim() {}

/// glibc would give each thread an arena, and what one has freed is of no use to another. These threads mostly sleep.
/// It would also raise its threshold for large blocks as they are freed, and then keep them.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the standard library cannot ask the allocator for this")]
pub fn configure() {
    for (setting, value) in [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 128 << 10)] {
        // SAFETY: the function has no preconditions.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn configure() {}

/// Unlike resident memory, this shows a leak of a few bytes at a time. glibc's own figure would not, since it includes
/// the freed blocks that it keeps for each thread.
pub fn bytes_in_use() -> usize {
    COUNTED.allocated()
}
