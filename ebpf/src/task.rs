//! Reading tasks out of a kernel whose layout is known only at load time.

use aya_ebpf::{
    Global,
    helpers::{bpf_get_current_task, bpf_probe_read_kernel},
};
use plegwatch_records::kernel::{KernelLayout, NodeScope};

use crate::cgroups::Cgroup;

#[unsafe(no_mangle)]
pub static KERNEL_LAYOUT: Global<KernelLayout> = Global::new(plegwatch_records::zeroed());

#[unsafe(no_mangle)]
pub static NODE_SCOPE: Global<NodeScope> = Global::new(plegwatch_records::zeroed());

/// One member of [`KERNEL_LAYOUT`]: `Global::load` would copy them all to the stack.
macro_rules! offset {
    ($member:ident) => {{
        let layout = (&raw const $crate::task::KERNEL_LAYOUT).cast::<plegwatch_records::kernel::KernelLayout>();
        // SAFETY: `Global` is transparent. The read is volatile because the loader replaces the value.
        unsafe { (&raw const (*layout).$member).read_volatile() }
    }};
}
pub(crate) use offset;

/// `SIGNAL_GROUP_EXIT`
const GROUP_EXIT: u32 = 0x4;
const MAX_PID_NAMESPACE_DEPTH: u64 = 8;

#[inline(always)]
pub fn read<T>(base: u64, offset: u64) -> Option<T> {
    // SAFETY: the helper refuses a bad address, and callers read only integers.
    unsafe { bpf_probe_read_kernel(base.wrapping_add(offset) as *const T) }.ok()
}

/// The address of a `task_struct`.
#[derive(Clone, Copy)]
pub struct Task(pub u64);

impl Task {
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the helper has no arguments and no preconditions.
        Self(unsafe { bpf_get_current_task() })
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        read(self.0, offset!(task_real_parent)).map(Self)
    }

    #[inline(always)]
    pub fn mount_namespace(self) -> Option<u64> {
        read(self.namespaces()?, offset!(nsproxy_mnt_ns))
    }

    /// True of nearly every process, and never of a container's init. It reads the two tasks and no map.
    #[inline(always)]
    pub fn inherited_its_namespaces(self) -> Option<bool> {
        Some(self.namespaces()? == self.parent()?.namespaces()?)
    }

    #[inline(always)]
    pub fn cgroup(self) -> Option<Cgroup> {
        let followed = read(read(self.0, offset!(task_cgroups))?, offset!(css_set_followed))?;
        read(followed, offset!(css_cgroup)).map(Cgroup)
    }

    /// The process's ID in the agent's PID namespace, where it has one.
    #[inline(always)]
    pub fn pid(self) -> Option<u32> {
        let pid = read(self.leader()?, offset!(task_thread_pid))?;
        let deepest: u32 = read(pid, offset!(pid_level))?;
        let wanted = NODE_SCOPE.load().pid_namespace;
        for level in 0..MAX_PID_NAMESPACE_DEPTH {
            if level > u64::from(deepest) {
                break;
            }
            let upid = pid + offset!(pid_numbers) + level * offset!(upid_size);
            if read::<u32>(read(upid, offset!(upid_ns))?, offset!(pid_namespace_inum))? == wanted {
                return read(upid, offset!(upid_nr));
            }
        }
        None
    }

    /// The process's name, which its threads need not share.
    #[inline(always)]
    pub fn name(self) -> Option<[u8; 16]> {
        read(self.leader()?, offset!(task_comm))
    }

    /// Whether every thread of the process has begun to exit. The leader's own exit says nothing.
    #[inline(always)]
    pub fn is_last_thread(self) -> Option<bool> {
        Some(read::<u32>(self.signal()?, offset!(signal_live))? == 0)
    }

    /// What `wait` will report: the group's code where one was set, else the leader's.
    #[inline(always)]
    pub fn wait_status(self) -> Option<u32> {
        let signal = self.signal()?;
        if read::<u32>(signal, offset!(signal_flags))? & GROUP_EXIT != 0 {
            read(signal, offset!(signal_group_exit_code))
        } else {
            read(self.leader()?, offset!(task_exit_code))
        }
    }

    /// Only a plain fork shares this `nsproxy`: `setns` and `unshare` make a new one.
    #[inline(always)]
    fn namespaces(self) -> Option<u64> {
        read(self.0, offset!(task_nsproxy))
    }

    #[inline(always)]
    fn leader(self) -> Option<u64> {
        read(self.0, offset!(task_group_leader))
    }

    #[inline(always)]
    fn signal(self) -> Option<u64> {
        read(self.0, offset!(task_signal))
    }
}
