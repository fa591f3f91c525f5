//! Which cgroups are this node's containers.

use aya_ebpf::{Global, helpers::bpf_probe_read_kernel_str_bytes, macros::map, maps::HashMap, maps::PerCpuArray};
use plegwatch_records::kernel::NodeScope;

use crate::{
    layout::{offset, read},
    output::recall,
};

#[unsafe(no_mangle)]
pub static NODE_SCOPE: Global<NodeScope> = Global::new(plegwatch_records::zeroed());

/// Whether each container has started, by cgroup ID. The agent sets the size.
#[map]
pub static CGROUPS: HashMap<u64, u32> = HashMap::with_max_entries(1, 0);

/// Room to measure a path. Only the length is used, so it does not matter what it holds.
#[map]
static PATH: PerCpuArray<[u8; 1024]> = PerCpuArray::with_max_entries(1, 0);

const MAX_DEPTH: u64 = 16;
const ID_LENGTH: usize = 64;
const SCOPE: [u8; 6] = *b".scope";
const TOP_BITS: u64 = u64::from_ne_bytes([0x80; 8]);

/// The address of a `cgroup`.
#[derive(Clone, Copy)]
pub struct Cgroup(pub u64);

impl Cgroup {
    #[inline(always)]
    pub fn id(self) -> Option<u64> {
        read(read(self.0, offset!(cgroup_kn))?, offset!(kernfs_node_id))
    }

    /// The address of its name.
    #[inline(always)]
    pub fn name(self) -> Option<u64> {
        read(read(self.0, offset!(cgroup_kn))?, offset!(kernfs_node_name))
    }

    /// Cgroup v1 has many hierarchies, and their IDs overlap.
    #[inline(always)]
    pub fn is_in_followed_hierarchy(self) -> bool {
        let hierarchy =
            read(self.0, offset!(cgroup_root)).and_then(|root| read::<u32>(root, offset!(cgroup_root_hierarchy_id)));
        hierarchy == Some(NODE_SCOPE.load().hierarchy)
    }

    /// `None` inside a container too, where cgroups are the workload's own business. The root itself may lie in one.
    #[inline(always)]
    pub fn depth_below_node_root(self) -> Option<u64> {
        let root = NODE_SCOPE.load().root_cgroup;
        let mut ancestor = self;
        for depth in 1..=MAX_DEPTH {
            ancestor = ancestor.parent()?;
            if ancestor.id()? == root {
                return Some(depth);
            }
            if ends_in_container_id(ancestor.name()?) == Some(true) {
                break;
            }
        }
        None
    }

    /// The ID and state of the container cgroup that this is, or is a child of: crun starts processes in a child.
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
        recall(&CGROUPS, &id).map(|state| (id, *state))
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
    let id: [u64; ID_LENGTH / 8] = read(path, end.checked_sub(ID_LENGTH)? as u64)?;
    Some(id.iter().fold(TOP_BITS, |all, word| all & hex_digits(*word)) == TOP_BITS)
}

/// Sets the top bit of each byte that is a lower-case hexadecimal digit. It has no branch for the verifier to follow.
#[inline(always)]
fn hex_digits(word: u64) -> u64 {
    let at_least = |low: u8| (word | TOP_BITS).wrapping_sub(u64::from_ne_bytes([low; 8]));
    (at_least(b'0') & !at_least(b'9' + 1) | at_least(b'a') & !at_least(b'f' + 1)) & !word
}
