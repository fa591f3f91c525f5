//! The kernel programs. They only read, and need nothing newer than Linux 5.10.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![expect(internal_features, reason = "the BPF target offers its atomic add only as an intrinsic")]
#![expect(unsafe_code, reason = "this crate is the kernel boundary")]

mod calls;
mod cgroups;
mod go;
mod heartbeat;
mod layout;
mod lifecycle;
mod limits;
mod oom;
mod output;
mod pleg;
mod pod_cache;
mod reasons;
mod signals;
mod status_manager;
mod task;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// Never linked in: the verifier would refuse the loop, so a path that can panic fails every test.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
