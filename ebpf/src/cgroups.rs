//! Which cgroups are this node's containers.

use aya_ebpf::{helpers::bpf_probe_read_kernel_str_bytes, macros::map, maps::HashMap, maps::PerCpuArray};

use crate::{
    layout::{offset, read},
    output::recall,
    task::NODE_SCOPE,
};

/// The PID of each container's init, by cgroup ID. The agent sets the size.
#[map]
pub static CGROUPS: HashMap<u64, u32> = HashMap::with_max_entries(1, 0);

/// Room to measure a path. Only the length is used, so it does not matter what it holds.
#[map]
static PATH: PerCpuArray<[u8; 1024]> = PerCpuArray::with_max_entries(1, 0);

const MAX_DEPTH: u64 = 16;
const ID_LENGTH: usize = 64;
const SCOPE: [u8; 6] = *b".scope";

/// The address of a `cgroup`.
#[derive(Clone, Copy)]
pub struct Cgroup(pub u64);

impl Cgroup {
    #[inline(always)]
    pub fn id(self) -> Option<u64> {
        read(read(self.0, offset!(cgroup_kn))?, offset!(kernfs_node_id))
    }

    /// Cgroup v1 has many hierarchies, and their IDs overlap.
    #[inline(always)]
    pub fn is_in_followed_hierarchy(self) -> bool {
        let hierarchy =
            read(self.0, offset!(cgroup_root)).and_then(|root| read::<u32>(root, offset!(cgroup_root_hierarchy_id)));
        hierarchy == Some(NODE_SCOPE.load().hierarchy)
    }

    #[inline(always)]
    pub fn depth_below_node_root(self) -> Option<u64> {
        let root = NODE_SCOPE.load().root_cgroup;
        let mut ancestor = self;
        for depth in 1..=MAX_DEPTH {
            ancestor = ancestor.parent()?;
            if ancestor.id()? == root {
                return Some(depth);
            }
        }
        None
    }

    /// The ID and init of the container cgroup that this is, or is a child of: crun starts processes in a child.
    #[inline(always)]
    pub fn container(self) -> Option<(u64, u32)> {
        self.tracked().or_else(|| self.parent()?.tracked())
    }

    /// The ID of the container cgroup that this lies in, however deep. Too slow for every exec.
    #[inline(always)]
    pub fn enclosing_container(self) -> Option<u64> {
        let mut ancestor = self;
        for _ in 0..MAX_DEPTH {
            if let Some((id, _)) = ancestor.tracked() {
                return Some(id);
            }
            ancestor = ancestor.parent()?;
        }
        None
    }

    #[inline(always)]
    fn tracked(self) -> Option<(u64, u32)> {
        let id = self.id()?;
        recall(&CGROUPS, &id).map(|init| (id, *init))
    }

    #[inline(always)]
    fn parent(self) -> Option<Self> {
        read(self.0, offset!(css_parent)).filter(|parent| *parent != 0).map(Self)
    }
}

/// Every runtime ends a container's cgroup name with its ID, and systemd adds `.scope`. The agent checks the rest.
#[inline(always)]
pub fn ends_in_container_id(path: u64) -> Option<bool> {
    let scratch = PATH.get_ptr_mut(0)?;
    // SAFETY: the helper refuses a bad address and writes within the array.
    let len = unsafe { bpf_probe_read_kernel_str_bytes(path as *const u8, &mut *scratch) }.ok()?.len();
    let mut end = len;
    if read::<[u8; SCOPE.len()]>(path, len.checked_sub(SCOPE.len())? as u64)? == SCOPE {
        end -= SCOPE.len();
    }
    let id: [u8; ID_LENGTH] = read(path, end.checked_sub(ID_LENGTH)? as u64)?;
    Some(id.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}
