//! What the programs ask of a task.

use plegwatch_records::kernel::{ProcessKey, TICKS_PER_SECOND};

use crate::{
    cgroups::{Cgroup, NODE_SCOPE},
    layout::{Access, ByHelper, offset, read},
};

/// `SIGNAL_GROUP_EXIT`
const GROUP_EXIT: u32 = 0x4;
const MAX_PID_NAMESPACE_DEPTH: u64 = 8;

/// The address of a `task_struct`.
#[derive(Clone, Copy)]
pub struct Task(pub u64);

impl Task {
    #[inline(always)]
    pub fn current() -> Self {
        Self(ByHelper::current_task())
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        read(self.0, offset!(task_real_parent)).map(Self)
    }

    #[inline(always)]
    pub fn mount_namespace(self) -> Option<u64> {
        read(read(self.0, offset!(task_nsproxy))?, offset!(nsproxy_mnt_ns))
    }

    /// True of nearly every process, and never of a container's init: only a plain fork shares the `nsproxy`.
    #[inline(always)]
    pub fn inherited_its_namespaces<A: Access>(self) -> Option<bool> {
        let parent = A::read(self.0, offset!(task_real_parent))?;
        Some(A::read::<u64>(self.0, offset!(task_nsproxy))? == A::read(parent, offset!(task_nsproxy))?)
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

    #[inline(always)]
    pub fn key(self) -> Option<ProcessKey> {
        Some(ProcessKey { pid: self.pid()?.into(), start_ticks: self.start_ns()? / (1_000_000_000 / TICKS_PER_SECOND) })
    }

    /// Whether an older process is in the same cgroups and mount namespace. Tasks are listed in the order of joining.
    #[inline(always)]
    pub fn has_older_neighbour(self) -> Option<bool> {
        let list = read::<u64>(self.0, offset!(task_cgroups))? + offset!(css_set_tasks);
        let link = read(list, 0).filter(|link: &u64| *link != list)?;
        let first = Self(link - offset!(task_cg_list));
        Some(first.start_ns()? < self.start_ns()? && first.mount_namespace()? == self.mount_namespace()?)
    }

    /// Whether its name begins like `containerd-shim` or `conmon`.
    #[inline(always)]
    pub fn may_be_shim(self) -> Option<bool> {
        let start: u32 = read(self.leader()?, offset!(task_comm))?;
        Some(start == u32::from_ne_bytes(*b"cont") || start == u32::from_ne_bytes(*b"conm"))
    }

    /// Whether its name begins like a shim's or a daemon's.
    #[inline(always)]
    pub fn may_be_of_the_node<A: Access>(self) -> Option<bool> {
        let start: u32 = A::read(A::read(self.0, offset!(task_group_leader))?, offset!(task_comm))?;
        Some(matches!(&start.to_ne_bytes(), b"cont" | b"conm" | b"crio" | b"kube" | b"k3s-"))
    }

    /// Whether it is called like the kubelet or the runtime, and is in the agent's own PID namespace.
    #[inline(always)]
    pub fn may_be_daemon(self) -> Option<bool> {
        let is_named = matches!(
            self.name()?,
            [b'k', b'u', b'b', b'e', b'l', ..]
                | [b'k', b'3', b's', b'-', ..]
                | [b'c', b'r', b'i', b'o', 0, ..]
                | [b'c', b'o', b'n', b't', .., b'r', b'd', 0, _, _, _, _, _]
        );
        let pid = read(self.leader().filter(|_| is_named)?, offset!(task_thread_pid))?;
        let deepest: u32 = read(pid, offset!(pid_level))?;
        let upid = pid + offset!(pid_numbers) + u64::from(deepest) * offset!(upid_size);
        Some(
            read::<u32>(read(upid, offset!(upid_ns))?, offset!(pid_namespace_inum))? == NODE_SCOPE.load().pid_namespace,
        )
    }

    #[inline(always)]
    pub fn is_same_process(self, other: Self) -> Option<bool> {
        Some(self.leader()? == other.leader()?)
    }

    /// The process's name, which its threads need not share.
    #[inline(always)]
    pub fn name(self) -> Option<[u8; 16]> {
        read(self.leader()?, offset!(task_comm))
    }

    /// Whether every thread of the process has begun to exit. The leader's own exit says nothing.
    #[inline(always)]
    pub fn is_last_thread<A: Access>(self) -> Option<bool> {
        Some(A::read::<u32>(A::read(self.0, offset!(task_signal))?, offset!(signal_live))? == 0)
    }

    /// What `wait` will report: the group's code where one was set, else the leader's.
    #[inline(always)]
    pub fn wait_status(self) -> Option<u32> {
        let signal = read(self.0, offset!(task_signal))?;
        if read::<u32>(signal, offset!(signal_flags))? & GROUP_EXIT != 0 {
            read(signal, offset!(signal_group_exit_code))
        } else {
            read(self.leader()?, offset!(task_exit_code))
        }
    }

    #[inline(always)]
    fn start_ns(self) -> Option<u64> {
        read(self.leader()?, offset!(task_start_boottime))
    }

    #[inline(always)]
    fn leader(self) -> Option<u64> {
        read(self.0, offset!(task_group_leader))
    }
}
