//! A container or a daemon, as what is measured: its processes, and the cgroups that it is in.

use std::{io, iter::successors};

use plegwatch_engine::{Pid, PodUid, Whose};

use crate::sources::{
    kernel::{Tracker, cgroup_path, table::Container},
    procfs::{Procfs, Stat},
};

const MAX_PROCESSES: usize = 64;
const MAX_THREADS: usize = 512;

pub struct Party {
    /// A container's init, or the daemon itself.
    pub leader: Stat,
    /// `None` for a daemon.
    pub pod: Option<PodUid>,
    pub processes: Vec<Pid>,
    pub threads: Vec<Thread>,
    cgroups: Membership,
}

#[derive(Clone, Copy)]
pub struct Thread {
    pub process: Pid,
    pub id: Pid,
    pub state: char,
}

impl Thread {
    pub fn read(procfs: &Procfs, process: Pid, id: Pid) -> Option<Self> {
        Some(Self { process, id, state: procfs.thread_stat(process, id).ok()??.state })
    }
}

/// The lines of `/proc/PID/cgroup`: the controllers, of which cgroup v2 names none, and the path.
pub struct Membership(Vec<(String, String)>);

impl Membership {
    pub fn of(procfs: &Procfs, pid: Pid) -> Self {
        let text = procfs.text(pid, "cgroup").ok().flatten().unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        // From a cgroup namespace of the agent's own, the way leads up to the root first.
        let from_root = |path: &str| path.trim_start_matches("/..").trim_start_matches('/').to_owned();
        Self(lines.map(|(controllers, path)| (controllers.to_owned(), from_root(path))).collect())
    }

    pub fn path(&self, controller: &str) -> &str {
        let with =
            |wanted: &str| self.0.iter().find(|(controllers, _)| controllers.split(',').any(|each| each == wanted));
        with(controller).or_else(|| with("")).map_or("", |(_, path)| path)
    }
}

impl Party {
    pub fn cgroup(&self, controller: &str) -> &str {
        self.cgroups.path(controller)
    }
}

/// A cgroup and those above it, up to the node's root.
pub fn levels(path: &str) -> impl Iterator<Item = &str> {
    successors(Some(path), |path| (!path.is_empty()).then(|| path.rsplit_once('/').map_or("", |(above, _)| above)))
}

impl Tracker {
    /// `None` unless it runs.
    pub(super) fn party_of_container(&self, container: &Container) -> io::Result<Option<Party>> {
        let (Some(init), Some(cgroup)) = (container.init, container.live_cgroup()) else { return Ok(None) };
        let Some(leader) = self.procfs.stat_of(init)?.filter(|init| !init.is_dead()) else { return Ok(None) };
        let processes = self.cgroups.members(&cgroup.path)?.pids.into_iter().take(MAX_PROCESSES).collect();
        let cgroups = Membership(vec![(String::new(), cgroup.path.clone())]);
        Ok(Some(self.party(leader, Some(container.pod.clone()), processes, cgroups)))
    }

    pub(super) fn party_of_daemon(&self, daemon: Stat) -> Party {
        let (processes, cgroups) = (vec![daemon.pid], Membership::of(&self.procfs, daemon.pid));
        self.party(daemon, None, processes, cgroups)
    }

    fn party(&self, leader: Stat, pod: Option<PodUid>, processes: Vec<Pid>, cgroups: Membership) -> Party {
        let threads = processes.iter().flat_map(|pid| self.procfs.threads(*pid).map(|thread| (*pid, thread)));
        let threads = threads.take(MAX_THREADS).filter_map(|(pid, id)| Thread::read(&self.procfs, pid, id)).collect();
        Party { leader, pod, threads, processes, cgroups }
    }

    pub(super) fn whose(&self, path: &str) -> Whose {
        let root = self.cgroup_root();
        match path {
            "" => Whose::Node,
            _ if cgroup_path::parse(path, root.as_deref()).is_some() => Whose::Container,
            _ if cgroup_path::parse_pod(path, root.as_deref()).is_some() => Whose::Pod,
            _ => Whose::Cgroup(path.to_owned()),
        }
    }

    /// The pod that a cgroup is in, at any depth.
    pub(super) fn pod_at(&self, path: &str) -> Option<PodUid> {
        let root = self.cgroup_root();
        let of_container = |level| cgroup_path::parse(level, root.as_deref()).map(|(_, pod)| pod);
        levels(path).find_map(|level| of_container(level).or_else(|| cgroup_path::parse_pod(level, root.as_deref())))
    }
}
