//! The containers, shims and daemons that are known. It is plain memory: nobody holds it across a read.

use std::collections::{BTreeMap, BTreeSet};

use plegwatch_engine::{ContainerId, Daemon, PodUid};
use plegwatch_records::kernel::LimitsAtExit;

use super::{
    cgroups::{Cgroup, CgroupId},
    daemons::WatchedDaemon,
};
use crate::sources::procfs::ProcessId;

const MAX_ENTRIES: usize = 16_384;
/// What a read finds to be over may still have records in the ring, so it stays for this many sweeps.
const SWEEPS_OF_GRACE: u32 = 2;
/// Ended containers stay while their pod has a shim, so that an inspection can still name it.
const MAX_ENDED_IN_POD: usize = 8;

#[derive(Clone, Debug)]
pub struct Container {
    pub id: ContainerId,
    pub pod: PodUid,
    /// Its latest, which may be gone.
    pub cgroup: Option<Cgroup>,
    pub has_cgroup: bool,
    pub init: Option<ProcessId>,
    /// Init has passed the tracepoint of its exit.
    pub has_exited: bool,
    /// Only of one that failed.
    pub limits_at_exit: Option<Box<LimitsAtExit>>,
    sweeps_since_end: u32,
}

pub struct Shim {
    pub pod: PodUid,
    /// The one that it was found by. A conmon has no other.
    pub container: ContainerId,
    pub has_exited: bool,
    sweeps_since_end: u32,
}

#[derive(Default)]
pub struct Table {
    pub containers: BTreeMap<ContainerId, Container>,
    pub shims: BTreeMap<ProcessId, Shim>,
    pub daemons: BTreeMap<Daemon, WatchedDaemon>,
    /// They have a runtime's name, and another answered at its socket.
    pub bystanders: BTreeSet<ProcessId>,
}

impl Container {
    pub fn live_cgroup(&self) -> Option<&Cgroup> {
        self.cgroup.as_ref().filter(|_| self.has_cgroup)
    }

    /// No tracepoint will tell any more of it.
    fn has_ended(&self) -> bool {
        !self.has_cgroup && (self.init.is_none() || self.has_exited)
    }
}

impl Table {
    /// `None` if there is no room for it.
    pub fn add(&mut self, id: ContainerId, pod: PodUid, cgroup: Option<Cgroup>) -> Option<&mut Container> {
        if self.containers.len() >= MAX_ENTRIES && !self.containers.contains_key(&id) {
            return None;
        }
        let new = Container {
            id,
            pod,
            cgroup: None,
            has_cgroup: false,
            init: None,
            has_exited: false,
            limits_at_exit: None,
            sweeps_since_end: 0,
        };
        let container = self.containers.entry(id).or_insert(new);
        container.sweeps_since_end = 0;
        // A cgroup's ID is never used again, so one that has gone stays gone.
        if cgroup.is_some() && cgroup != container.cgroup {
            (container.cgroup, container.has_cgroup) = (cgroup, true);
        }
        Some(container)
    }

    pub fn add_shim(&mut self, shim: ProcessId, container: ContainerId, pod: PodUid) {
        if self.shims.len() < MAX_ENTRIES {
            self.shims.entry(shim).or_insert(Shim { pod, container, has_exited: false, sweeps_since_end: 0 });
        }
    }

    pub fn by_cgroup(&mut self, id: CgroupId) -> Option<&mut Container> {
        self.containers.values_mut().find(|container| container.cgroup.as_ref().is_some_and(|own| own.id == id))
    }

    pub fn by_init(&mut self, init: ProcessId) -> Option<&mut Container> {
        self.containers.values_mut().find(|container| container.init == Some(init))
    }

    pub fn shims_of(&self, pod: &PodUid) -> Vec<ProcessId> {
        self.shims.iter().filter(|(_, shim)| shim.pod == *pod && !shim.has_exited).map(|(id, _)| *id).collect()
    }

    /// Forgets what is over. Call it only when the ring has been read to its end.
    pub fn sweep(&mut self) {
        self.shims.retain(|_, shim| {
            shim.sweeps_since_end += u32::from(shim.has_exited);
            shim.sweeps_since_end <= SWEEPS_OF_GRACE
        });
        let mut ended = Vec::new();
        for container in self.containers.values_mut() {
            let sweeps = if container.has_ended() { container.sweeps_since_end.saturating_add(1) } else { 0 };
            container.sweeps_since_end = sweeps;
            ended.extend((sweeps > SWEEPS_OF_GRACE).then(|| (container.pod.clone(), sweeps, container.id)));
        }
        if ended.is_empty() {
            return;
        }
        ended.sort();
        let served: BTreeSet<_> = self.shims.values().map(|shim| &shim.pod).collect();
        for of_pod in ended.chunk_by(|one, other| one.0 == other.0) {
            let kept = if of_pod.first().is_some_and(|(pod, ..)| served.contains(pod)) { MAX_ENDED_IN_POD } else { 0 };
            for (.., id) in of_pod.iter().skip(kept) {
                self.containers.remove(id);
            }
        }
    }
}
