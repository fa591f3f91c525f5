//! The tracepoint programs' side of the exchange.

use bytemuck::{Pod, Zeroable};

use crate::Text;

/// Byte offsets into the running kernel's structs, from its BTF. Named `struct_member`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KernelLayout {
    pub task_cgroups: u64,
    pub task_comm: u64,
    pub task_exit_code: u64,
    pub task_group_leader: u64,
    pub task_nsproxy: u64,
    pub task_real_parent: u64,
    pub task_signal: u64,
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
    pub css_cgroup: u64,
    /// A cgroup begins with its own state, so a pointer to one is a pointer to the other.
    pub css_parent: u64,
    pub cgroup_kn: u64,
    pub cgroup_root: u64,
    pub cgroup_root_hierarchy_id: u64,
    pub kernfs_node_id: u64,
}

impl KernelLayout {
    /// What the compiled programs hold in place of the member that lies this many bytes into the layout.
    pub const fn placeholder(member: usize) -> usize {
        0x7e57_0000 + member
    }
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

/// In the `CGROUPS` map, in place of the PID of a container's init: the next exec that fits the rule is its start.
pub const NOT_STARTED: u32 = 0;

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
    pub pid: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Exited {
    pub cgroup: u64,
    /// As `wait` reports it.
    pub wait_status: u64,
    /// All zero if it was sent none.
    pub last_signal: SignalSent,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SignalSent {
    pub signal: u32,
    /// Zero if the kernel sent it, in which case the sender is merely whoever was running.
    pub by_process: u32,
    /// Zero for a process outside the node's PID namespace.
    pub sender_pid: u64,
    pub sender_name: [u8; 16],
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct OomKill {
    pub cgroup: u64,
    pub pid: u64,
    pub name: [u8; 16],
}
