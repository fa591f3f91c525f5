//! Finds the shims that no container's start has shown: those older than the agent, or with no container.

use std::io;

use plegwatch_engine::{Pid, PodUid};

use super::{Tracker, bundles::Store, process_names, programs::Role};
use crate::sources::procfs::{ProcessId, Stat};

impl Tracker {
    pub(super) fn find_shims(&self) -> io::Result<()> {
        for pid in self.procfs.pids()? {
            if self.procfs.name(pid)?.is_some_and(|name| process_names::is_shim(&name))
                && let Some(stat) = self.procfs.stat(pid)?
            {
                self.adopt_shim(&stat, None)?;
            }
        }
        Ok(())
    }

    /// A shim whose bundle has been removed no longer tells its pod, so an earlier run of the agent has to.
    pub(super) fn recall_shims(&self, pids: &[Pid], pod: &PodUid) -> io::Result<()> {
        for pid in pids {
            if let Some(stat) = self.procfs.stat(*pid)?.filter(|stat| process_names::is_shim(&stat.name)) {
                self.adopt_shim(&stat, Some(pod))?;
            }
        }
        Ok(())
    }

    /// Does nothing for one that is known, or that serves no pod of this node.
    pub(super) fn adopt_shim(&self, shim: &Stat, recalled: Option<&PodUid>) -> io::Result<()> {
        let is_known = self.table.lock().shims.contains_key(&shim.id());
        if is_known || shim.is_dead() || !self.procfs.is_in_own_pid_namespace(shim.pid) {
            return Ok(());
        }
        // A shim leaves its parent. The runtime's own children of that name only start one, clean up, or run an exec.
        let parent = self.procfs.name(shim.parent)?.unwrap_or_default();
        if shim.parent != Pid(1) && process_names::is_runtime_daemon(&parent) {
            return Ok(());
        }
        let Some((store, id)) = Store::of_shim(&self.procfs, shim.pid)? else { return Ok(()) };
        let known = self.table.lock().containers.get(&id).map(|container| container.pod.clone());
        let pod =
            if known.is_some() { known } else { store.pod_of(&self.procfs, id, self.cgroup_root().as_deref())? };
        let Some(pod) = pod.or(recalled.cloned()) else { return Ok(()) };
        self.table.lock().add_shim(shim.id(), id, pod);
        self.follow_shim(shim.id())
    }

    pub(super) fn follow_shim(&self, shim: ProcessId) -> io::Result<()> {
        if !self.watch_until_exit(Role::Shim, shim)?
            && let Some(known) = self.table.lock().shims.get_mut(&shim)
        {
            known.has_exited = true;
        }
        Ok(())
    }
}
