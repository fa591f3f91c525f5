//! The tracepoint programs' side of the exchange.

use bytemuck::{Pod, Zeroable};

use crate::Text;

/// Byte offsets into the running kernel's structs, from its BTF. Named `struct_member`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KernelLayout {
    pub task_cg_list: u64,
    pub task_cgroups: u64,
    pub task_comm: u64,
    pub task_exit_code: u64,
    pub task_group_leader: u64,
    pub task_nsproxy: u64,
    pub task_real_parent: u64,
    pub task_signal: u64,
    pub task_start_boottime: u64,
    pub task_thread_pid: u64,
    pub nsproxy_mnt_ns: u64,
    pub signal_flags: u64,
    pub signal_group_exit_code: u64,
    pub signal_live: u64,
    pub pid_level: u64,
    pub pid_numbers: u64,
    pub upid_size: u64,
    pub upid_nr: u64,
    pub upid_ns: u64,
    pub pid_namespace_inum: u64,
    /// On cgroup v2 this leads to the task's cgroup; on v1 to its state in the followed controller.
    pub css_set_followed: u64,
    pub css_set_tasks: u64,
    pub css_cgroup: u64,
    /// A cgroup begins with its own state, so a pointer to one is a pointer to the other.
    pub css_parent: u64,
    pub cgroup_kn: u64,
    pub cgroup_root: u64,
    pub cgroup_root_hierarchy_id: u64,
    pub kernfs_node_id: u64,
    pub kernfs_node_name: u64,
    pub memory: MemoryLayout,
    pub descriptors: DescriptorLayout,
    pub inotify: InotifyLayout,
    pub pids: PidsLayout,
}

/// Like the next two, all zero where this kernel's is not understood.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct DescriptorLayout {
    pub signal_open_files_limit: u64,
    pub task_files: u64,
    pub files_fdt: u64,
    pub fdtable_max_fds: u64,
    pub fdtable_open_fds: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct InotifyLayout {
    pub task_cred: u64,
    pub cred_ucounts: u64,
    pub ucounts_uid: u64,
    pub ucounts_ns: u64,
    /// Of the instances, after which come the watches.
    pub ucounts_used: u64,
    pub user_namespace_max: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PidsLayout {
    /// Leads to the task's `pids_cgroup`, which begins with its state.
    pub css_set_pids: u64,
    pub pids_cgroup_refused: u64,
}

/// The same for the memory controller. All zero where this kernel's is not understood.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MemoryLayout {
    /// Leads to the task's `mem_cgroup`, which begins with its state.
    pub css_set_memory: u64,
    pub memcg_usage: u64,
    pub memcg_max: u64,
    pub memcg_own_ooms: u64,
    pub memcg_vmstats: u64,
    /// Not an offset: 1 where `vmstats` points to the statistics, and 0 where it holds them.
    pub vmstats_is_pointer: u64,
    pub vmstats_lru_lists: u64,
    pub vmstats_slab: u64,
    pub vmstats_anon: u64,
    pub vmstats_file: u64,
    pub vmstats_shmem: u64,
}

/// Which part of the machine is this node.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct NodeScope {
    /// The ID of the cgroup that the node sees as its root.
    pub root_cgroup: u64,
    pub hierarchy: u32,
    /// The inode of the agent's PID namespace: every PID in a record or a map is as seen from there.
    pub pid_namespace: u32,
}

/// In the `CGROUPS` map: the next exec that fits the rule is the container's start.
pub const NOT_STARTED: u32 = 0;
pub const STARTED: u32 = 1;

/// `USER_HZ`, which is the same on every supported CPU.
pub const TICKS_PER_SECOND: u64 = 100;

/// One process, which a later one with the same PID cannot be taken for.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ProcessKey {
    pub pid: u64,
    /// Since boot, as `/proc/PID/stat` gives it.
    pub start_ticks: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CgroupCreated {
    pub cgroup: u64,
    /// How many of the path's last components lie below the node's root.
    pub depth: u64,
    pub path: Text<1024>,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CgroupRemoved {
    pub cgroup: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Started {
    pub cgroup: u64,
    pub init: ProcessKey,
    /// All zero if init's parent is no shim.
    pub shim: ProcessKey,
}

/// Of an init, a shim or a daemon.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Exited {
    pub process: ProcessKey,
    pub name: [u8; 16],
    /// As `wait` reports it.
    pub wait_status: u64,
    /// All zero if it was sent none.
    pub last_signal: SignalSent,
    pub limits: LimitsAtExit,
}

/// What goes with a process, and cannot be read afterwards. Zero is unknown.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct LimitsAtExit {
    pub max_descriptors: u64,
    /// A bit for each of the last 32 below that limit, set if it is open.
    pub last_descriptors: u32,
    pub user: u32,
    /// The user's instances and watches.
    pub inotify: [u64; 2],
    pub max_inotify: [u64; 2],
    /// In its cgroup, at any cgroup's limit on PIDs.
    pub forks_refused: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SignalSent {
    pub signal: u32,
    /// Zero if the kernel sent it, in which case the sender is merely whoever was running.
    pub by_process: u32,
    /// Zero for a process outside the node's PID namespace.
    pub sender_pid: u32,
    /// Unless zero, the sender is in the target's cgroup.
    pub is_from_inside: u32,
    pub sender_name: [u8; 16],
    pub at_ns: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct OomKill {
    /// Of the victim's container. Zero for a process that is watched, and so known wherever it is.
    pub cgroup: u64,
    pub victim: ProcessKey,
    pub name: [u8; 16],
    /// How many of `levels` are filled.
    pub depth: u64,
    /// The victim's memory cgroup, and then those above it.
    pub levels: [MemoryCgroup; 12],
}

/// A memory cgroup at the moment of an OOM kill.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MemoryCgroup {
    /// Ends at a zero byte.
    pub name: [u8; 96],
    pub usage_pages: u64,
    pub max_pages: u64,
    /// How often its own limit has called the OOM killer.
    pub own_ooms: u64,
    pub lru_pages: [i64; 5],
    pub slab_bytes: [i64; 2],
    pub anon_pages: i64,
    /// Shared memory included.
    pub file_pages: i64,
    pub shmem_pages: i64,
}
