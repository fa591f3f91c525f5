//! What is in a container's cgroup right now.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use plegwatch_engine::Pid;

use crate::sources::procfs::{self, Stat};

/// A workload decides how many child cgroups and processes it has, so the walk has bounds.
const MAX_CGROUPS: usize = 256;
const MAX_PROCESSES: usize = 4096;

pub fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// The processes of a cgroup and of those below it. Zombies are not listed.
pub fn members(cgroup: &Path) -> BTreeSet<Pid> {
    let mut members = BTreeSet::new();
    let mut unread = vec![cgroup.to_owned()];
    for _ in 0..MAX_CGROUPS {
        let Some(folder) = unread.pop() else { break };
        let listing = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
        members.extend(listing.lines().filter_map(|pid| pid.parse().ok().map(Pid)).take(MAX_PROCESSES - members.len()));
        unread.extend(subfolders(&folder).take(MAX_CGROUPS));
    }
    members
}

/// The tracepoints' rule for a start, applied afterwards. Probes and `kubectl exec` fit it too, but are younger.
pub fn find_init(members: &BTreeSet<Pid>) -> Option<Pid> {
    let fits = |pid: Pid| {
        let stat = Stat::of(pid).filter(|stat| stat.has_executed() && !members.contains(&stat.parent))?;
        // A leader that has exited before its threads has no namespaces left.
        let own = procfs::pids_in(format!("/proc/{pid}/task")).find_map(|thread| procfs::namespace(thread, "mnt"))?;
        (procfs::namespace(stat.parent, "mnt")? != own).then_some((stat.started, pid))
    };
    members.iter().copied().filter_map(fits).min().map(|(_, pid)| pid)
}

/// A zombie is charged to its cgroup until it is reaped.
pub fn holds_only_zombies(cgroup: &Path) -> bool {
    let charged = fs::read_to_string(cgroup.join("pids.current")).is_ok_and(|count| count.trim() != "0");
    charged && members(cgroup).is_empty()
}
