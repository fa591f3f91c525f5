//! Reading structs out of a kernel whose layout is known only at load time.

use aya_ebpf::helpers::{bpf_get_current_task, bpf_get_current_task_btf, bpf_probe_read_kernel};
use plegwatch_records::kernel::KernelLayout;

/// The agent sets it before loading. It is read-only, so the verifier takes each member for a constant.
#[unsafe(no_mangle)]
pub static KERNEL_LAYOUT: KernelLayout = plegwatch_records::zeroed();

/// One member of it. All of it would not fit on the stack.
macro_rules! offset {
    ($($member:ident).+) => {
        // SAFETY: it is a member of a static. The read is volatile, or the compiler would take it for zero.
        unsafe { (&raw const $crate::layout::KERNEL_LAYOUT.$($member).+).read_volatile() }
    };
}
pub(crate) use offset;

#[inline(always)]
pub fn read<T>(base: u64, offset: u64) -> Option<T> {
    // SAFETY: the helper refuses a bad address, and callers read only integers.
    unsafe { bpf_probe_read_kernel(base.wrapping_add(offset) as *const T) }.ok()
}

/// A way to [`read`], for what is read on every exec and exit.
pub trait Access {
    /// The address of the running task.
    fn current_task() -> u64;
    fn read<T>(base: u64, offset: u64) -> Option<T>;
}

/// Works on every kernel.
pub struct ByHelper;

/// Plain loads, which the verifier checks against the kernel's own BTF. It needs that, and Linux 5.11.
pub struct Direct;

impl Access for ByHelper {
    #[inline(always)]
    fn current_task() -> u64 {
        // SAFETY: the helper has no arguments and no preconditions.
        unsafe { bpf_get_current_task() }
    }

    #[inline(always)]
    fn read<T>(base: u64, offset: u64) -> Option<T> {
        read(base, offset)
    }
}

impl Access for Direct {
    #[inline(always)]
    fn current_task() -> u64 {
        // SAFETY: the helper has no arguments and no preconditions.
        unsafe { bpf_get_current_task_btf() as u64 }
    }

    #[inline(always)]
    fn read<T>(base: u64, offset: u64) -> Option<T> {
        // SAFETY: the verifier refuses a load that is not of a member of a known struct, and the kernel catches faults.
        (base != 0).then(|| unsafe { (base.wrapping_add(offset) as *const T).read_volatile() })
    }
}
