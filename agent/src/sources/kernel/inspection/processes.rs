//! The node's processes at one moment, and who is whose child.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use plegwatch_engine::Pid;

use crate::sources::procfs::{ProcessId, Procfs, Stat};

pub const MAX_FAMILY: usize = 64;

pub struct Processes<'a> {
    pub procfs: &'a Procfs,
    pub by_pid: BTreeMap<Pid, Stat>,
    /// Parent and child.
    ties: BTreeSet<(Pid, Pid)>,
}

impl<'a> Processes<'a> {
    /// Each process costs a read, so kernel threads and those in `skipped` are left out.
    pub fn read(procfs: &'a Procfs, mut skipped: BTreeSet<Pid>) -> io::Result<Self> {
        skipped.extend(kernel_threads(procfs));
        let stats = procfs
            .pids()?
            .into_iter()
            .filter(|pid| !skipped.contains(pid))
            .filter_map(|pid| procfs.stat(pid).transpose());
        let by_pid: BTreeMap<_, _> = stats.map(|stat| stat.map(|stat| (stat.pid, stat))).collect::<io::Result<_>>()?;
        let ties = by_pid.values().map(|stat| (stat.parent, stat.pid)).collect();
        Ok(Self { procfs, by_pid, ties })
    }

    pub fn all(&self) -> impl Iterator<Item = &Stat> {
        self.by_pid.values()
    }

    pub fn find(&self, process: ProcessId) -> Option<&Stat> {
        self.by_pid.get(&process.pid).filter(|stat| stat.id() == process)
    }

    pub fn children(&self, parent: Pid) -> impl Iterator<Item = &Stat> {
        self.ties.range((parent, Pid(0))..=(parent, Pid(u32::MAX))).filter_map(|(_, child)| self.by_pid.get(child))
    }

    /// A process and its descendants.
    pub fn family<'s>(&'s self, head: &'s Stat) -> Vec<&'s Stat> {
        let mut family = vec![head];
        for next in 0..MAX_FAMILY {
            let Some(parent) = family.get(next).map(|stat| stat.pid) else { break };
            family.extend(self.children(parent).take(MAX_FAMILY - family.len()));
        }
        family
    }
}

/// None in a PID namespace, or on a kernel that does not list children.
fn kernel_threads(procfs: &Procfs) -> Vec<Pid> {
    let is_kthreadd = procfs.name(Pid(2)).is_ok_and(|name| name.as_deref() == Some("kthreadd"));
    let children = is_kthreadd.then(|| procfs.text(2, "task/2/children").ok().flatten()).flatten().unwrap_or_default();
    children.split(' ').filter_map(|pid| pid.parse().ok().map(Pid)).collect()
}
