//! Gives freed memory back to the kernel. glibc would keep what the start-up, a listing or a burst of pods once needed.

use std::time::Duration;

const TRIM_EVERY: Duration = Duration::from_secs(60);

/// Never returns. The first trim is at once.
pub async fn keep_trimmed() {
    loop {
        trim();
        tokio::time::sleep(TRIM_EVERY).await;
    }
}

#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the standard library cannot ask the allocator for this")]
fn trim() {
    // SAFETY: this is glibc's signature, and the function has no preconditions.
    unsafe extern "C" {
        safe fn malloc_trim(keep_bytes: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(target_env = "gnu"))]
fn trim() {}

/// glibc would give each thread an arena, and what one has freed is of no use to another. These threads mostly sleep.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the standard library cannot ask the allocator for this")]
pub fn share_one_arena() {
    use std::ffi::c_int;
    const M_ARENA_MAX: c_int = -8;
    // SAFETY: this is glibc's signature, and the function has no preconditions.
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
    mallopt(M_ARENA_MAX, 1);
}

#[cfg(not(target_env = "gnu"))]
pub fn share_one_arena() {}
