//! What a container, a pod or the node's daemons are waiting for.
//!
//! Only `/proc` and the cgroup files are read, with bounds. No workload's arguments are kept, and no mount is touched.

mod lasting;
mod limits;
mod output;
mod parts;
mod processes;
mod threads;

use std::{collections::BTreeSet, io, time::Duration};

use plegwatch_engine::{ContainerId, Inspection, Part, Pid, PodUid};

pub(super) use self::lasting::Lasting;
use self::processes::Processes;
use super::{Tracker, mounts::MountTable, process_names, table::Container};
use crate::{clock, sources::procfs::ProcessId};

/// A pod is inspected 10 s after its end, so a search for shims that is this old has seen any that it left.
const SHIMS_KNOWN_FOR: Duration = Duration::from_secs(8);

pub enum Scope {
    /// Only the daemons.
    Node,
    Container(ContainerId),
    Pod(PodUid),
}

/// What is known of the scope.
struct Subject<'a> {
    scope: &'a Scope,
    containers: Vec<Container>,
    /// Those of its pod.
    shims: Vec<ProcessId>,
    /// The processes in its cgroups.
    members: BTreeSet<Pid>,
    kubelet: Option<Pid>,
}

impl Tracker {
    pub(super) fn inspect(&self, scope: &Scope) -> io::Result<Inspection> {
        let pod_cgroup = if let Scope::Pod(pod) = scope { self.pod_cgroup(pod)? } else { None };
        // Every pod is inspected once after its end, so that must cost little.
        let has_gone = || matches!(scope, Scope::Pod(_)) && pod_cgroup.is_none() && !self.has_process(scope);
        if self.shims_sought.lock().is_some_and(|at| clock::now() < at + SHIMS_KNOWN_FOR) && has_gone() {
            return Ok(Inspection::default());
        }
        let processes = Processes::read(&self.procfs, self.bystanders(scope))?;
        if let Scope::Pod(_) = scope {
            let shims = processes.all().filter(|process| process_names::is_shim(&process.name));
            // One whose bundle is barred is still found as its container's parent.
            shims.for_each(|shim| _ = self.adopt_shim(shim, None));
            *self.shims_sought.lock() = Some(clock::now());
        }
        if has_gone() {
            return Ok(Inspection::default());
        }
        let (containers, pod, shims) = self.known_of(scope);
        let of_containers =
            containers.iter().filter_map(|each| Some((Some(each.id), each.live_cgroup()?.path.clone())));
        let cgroups: Vec<_> = pod_cgroup.iter().map(|path| (None, path.clone())).chain(of_containers).collect();
        let (mut members, mut has_inits) = (BTreeSet::new(), true);
        for (container, path) in &cgroups {
            let pids = if container.is_some() { self.cgroups.members(path) } else { self.cgroups.strays(path) }?.pids;
            // An init that is not known would pass for an exec. CRI-O's sandboxes have a cgroup and no process at all.
            has_inits &=
                pids.is_empty() || !containers.iter().any(|each| Some(each.id) == *container && each.init.is_none());
            members.extend(pids);
        }
        let kubelet = self.host.borrow().kubelet;
        let subject = Subject { scope, containers, shims, members, kubelet };

        let node_mounts = MountTable::of_node(&self.procfs, kubelet);
        let parts = processes.parts(&subject);
        let (threads, dead) = threads::read(&self.procfs, &self.lasting, &parts);
        let seeks_execs = has_inits && matches!(scope, Scope::Pod(_));
        let mut mounts: Vec<_> = dead
            .iter()
            .map(|(mount, is_a_daemons)| node_mounts.name_dead(mount, *is_a_daemons, pod.as_ref()))
            .collect();
        // A full node's mounts take milliseconds to list, and one that answers is in the way only of a pod that has ended.
        let runs = parts.iter().any(|(process, part)| *part == Part::Init && !process.is_dead());
        if let Scope::Pod(pod) = scope
            && (!runs || !dead.is_empty())
        {
            mounts.extend(node_mounts.foreign_in(pod));
        }
        Ok(Inspection {
            frozen: cgroups.iter().any(|(_, path)| limits::is_frozen(&self.cgroups, path)),
            blocked_writers: output::blocked_writers(&self.procfs, &self.lasting, &parts, &threads),
            limits: cgroups.iter().filter_map(|(id, path)| limits::in_force(&self.cgroups, (*id)?, path)).collect(),
            threads,
            mounts,
            limits_hit: cgroups.iter().flat_map(|(id, path)| limits::hit(&self.cgroups, *id, path)).collect(),
            pod_cgroup,
            exec_holders: if seeks_execs { output::exec_holders(&self.procfs, &parts) } else { Vec::new() },
        })
    }

    fn has_process(&self, scope: &Scope) -> bool {
        let (containers, _, shims) = self.known_of(scope);
        let mut inits = containers.iter().filter_map(|container| container.init);
        !shims.is_empty() || inits.any(|init| !matches!(self.procfs.stat_of(init), Ok(None)))
    }

    /// The other pods' inits and shims, which are most of a full node's processes.
    fn bystanders(&self, scope: &Scope) -> BTreeSet<Pid> {
        let (own, pod, _) = self.known_of(scope);
        // Any process may be the one that keeps an exiting init from ending.
        let mut exited = own.iter().filter(|container| container.has_exited).filter_map(|container| container.init);
        let is_exiting = exited.any(|init| self.procfs.stat_of(init).is_ok_and(|stat| stat.is_some()));
        if is_exiting || pod.is_none() && matches!(scope, Scope::Container(_)) {
            return BTreeSet::new();
        }
        let table = self.table.lock();
        let is_bystander = |its: &PodUid, has_exited: bool| !has_exited && Some(its) != pod.as_ref();
        let containers = table.containers.values().filter(|each| is_bystander(&each.pod, each.has_exited));
        let shims = table.shims.iter().filter(|(_, shim)| is_bystander(&shim.pod, shim.has_exited));
        containers.filter_map(|each| each.init).chain(shims.map(|(shim, _)| *shim)).map(|process| process.pid).collect()
    }

    fn known_of(&self, scope: &Scope) -> (Vec<Container>, Option<PodUid>, Vec<ProcessId>) {
        let table = self.table.lock();
        let (containers, pod) = match scope {
            Scope::Node => (Vec::new(), None),
            Scope::Container(id) => {
                let known = table.containers.get(id);
                (known.cloned().into_iter().collect(), known.map(|container| container.pod.clone()))
            }
            Scope::Pod(pod) => {
                (table.containers.values().filter(|each| each.pod == *pod).cloned().collect(), Some(pod.clone()))
            }
        };
        let shims = pod.as_ref().map(|pod| table.shims_of(pod)).unwrap_or_default();
        (containers, pod, shims)
    }
}
