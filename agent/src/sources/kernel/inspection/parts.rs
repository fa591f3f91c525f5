//! Which processes have to do with the subject, and in what part.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use plegwatch_engine::{Part, Pid};

use super::{Scope, Subject};
use crate::sources::{
    kernel::process_names::{is_oci_runtime, is_runtime_daemon, is_shim, is_shim_of_one_container},
    procfs::{ProcessId, Procfs, Stat},
};

const MAX_FAMILY: usize = 64;
const MAX_UNREAPED: usize = 4;

/// Every process of the node.
pub struct Processes<'a> {
    procfs: &'a Procfs,
    by_pid: BTreeMap<Pid, Stat>,
    /// Parent and child.
    ties: BTreeSet<(Pid, Pid)>,
}

impl<'a> Processes<'a> {
    pub fn read(procfs: &'a Procfs) -> io::Result<Self> {
        let stats = procfs.pids()?.into_iter().filter_map(|pid| procfs.stat(pid).transpose());
        let by_pid: BTreeMap<_, _> = stats.map(|stat| stat.map(|stat| (stat.pid, stat))).collect::<io::Result<_>>()?;
        let ties = by_pid.values().map(|stat| (stat.parent, stat.pid)).collect();
        Ok(Self { procfs, by_pid, ties })
    }

    pub fn all(&self) -> impl Iterator<Item = &Stat> {
        self.by_pid.values()
    }

    /// Where a process fits several parts, the one given last counts.
    pub(super) fn parts(&self, subject: &Subject<'_>) -> Vec<(&Stat, Part)> {
        let inits: Vec<_> = subject.containers.iter().filter_map(|container| self.find(container.init?)).collect();
        // An init that has left its cgroup has taken its children along.
        let offspring = inits.iter().flat_map(|init| self.family(init));
        let workload: Vec<_> = subject.members.iter().filter_map(|pid| self.by_pid.get(pid)).chain(offspring).collect();
        let runtimes = self.named(subject, is_oci_runtime).filter(|runtime| self.mentions(runtime, subject));
        let mut runtimes: Vec<_> = runtimes.collect();
        let shims = self.shims(subject, &inits, &runtimes);
        // A shim's runtime may be a wrapper of any name.
        let wrappers = shims.iter().flat_map(|shim| self.children(shim.pid)).filter(|child| {
            self.procfs
                .namespace(child.pid, "mnt")
                .is_some_and(|its| Some(its) == self.procfs.namespace(child.parent, "mnt"))
                && (matches!(subject.scope, Scope::Pod(_)) || self.mentions(child, subject))
        });
        runtimes.extend(wrappers);

        let mut parts = BTreeMap::new();
        let mut give = |part, stats: &[&Stat]| parts.extend(stats.iter().map(|stat| (stat.pid, part)));
        give(Part::Daemon, &self.daemons(subject));
        give(Part::NetworkPlugin, &self.network_plugins(subject));
        give(Part::Container, &workload);
        give(Part::Init, &inits);
        for (zombie, parent) in inits.iter().flat_map(|init| self.unreaped(init)) {
            give(Part::Unreaped, &[zombie]);
            give(if is_shim(&parent.name) { Part::Shim } else { Part::Reaper }, &[parent]);
        }
        give(Part::Shim, &shims);
        for runtime in runtimes {
            self.give_runtime_parts(runtime, subject, &mut parts);
        }
        parts.into_iter().filter_map(|(pid, part)| Some((self.by_pid.get(&pid)?, part))).collect()
    }

    fn shims(&self, subject: &Subject<'_>, inits: &[&Stat], runtimes: &[&Stat]) -> Vec<&Stat> {
        let of_pod = subject.shims.iter().filter_map(|shim| self.find(*shim));
        let parents = inits.iter().chain(runtimes).filter_map(|child| self.by_pid.get(&child.parent));
        let mut parents = parents.filter(|parent| is_shim(&parent.name));
        match subject.scope {
            Scope::Node => Vec::new(),
            Scope::Pod(_) => of_pod.chain(parents).collect(),
            Scope::Container(_) => {
                let own =
                    parents.next().or_else(|| self.named(subject, is_shim).find(|shim| self.mentions(shim, subject)));
                let shared = of_pod.filter(|shim| !is_shim_of_one_container(&shim.name));
                own.map_or_else(|| shared.collect(), |own| vec![own])
            }
        }
    }

    /// With the `mount` and `umount` that they wait for.
    fn daemons(&self, subject: &Subject<'_>) -> Vec<&Stat> {
        let named = self.named(subject, |name| name == "kubelet" || is_runtime_daemon(name));
        let daemons: Vec<_> = named.chain(subject.kubelet.and_then(|pid| self.by_pid.get(&pid))).collect();
        let children = daemons.iter().flat_map(|daemon| self.children(daemon.pid));
        let mounters = children.filter(|child| matches!(child.name.as_str(), "mount" | "umount") && !child.is_dead());
        mounters.flat_map(|mounter| self.family(mounter)).chain(daemons.iter().copied()).collect()
    }

    /// The runtime names the sandbox and the pod in a plugin's environment:
    /// <https://www.cni.dev/docs/spec/#parameters>.
    fn network_plugins(&self, subject: &Subject<'_>) -> Vec<&Stat> {
        let wanted = match subject.scope {
            Scope::Node => return Vec::new(),
            Scope::Container(id) => format!("CNI_CONTAINERID={id}"),
            Scope::Pod(pod) => format!("K8S_POD_UID={pod}"),
        };
        let is_plugin = |child: &&Stat| {
            let environment = self.procfs.text(child.pid, "environ").ok().flatten().unwrap_or_default();
            let own = environment.split('\0').filter(|variable| variable.starts_with("CNI_"));
            own.flat_map(|variable| variable.trim_start_matches("CNI_ARGS=").split(';')).any(|pair| pair == wanted)
        };
        let children = self.named(subject, is_runtime_daemon).flat_map(|daemon| self.children(daemon.pid));
        let others = children.filter(|child| !is_shim(&child.name) && !is_oci_runtime(&child.name));
        others.filter(is_plugin).flat_map(|plugin| self.family(plugin)).collect()
    }

    /// A runtime's children are hooks, unless they are runtimes too. A wrapper's are its own.
    fn give_runtime_parts(&self, runtime: &Stat, subject: &Subject<'_>, parts: &mut BTreeMap<Pid, Part>) {
        let mut unseen = vec![(runtime, Part::OciRuntime)];
        for _ in 0..MAX_FAMILY {
            let Some((process, part)) = unseen.pop() else { break };
            parts.insert(process.pid, part);
            // Once a container has started, what the runtime starts in it is a probe or a `kubectl exec`.
            let is_workload = |child: &Stat| {
                let has_started = subject.containers.iter().any(|container| container.init.is_some());
                has_started
                    && subject.members.contains(&child.pid)
                    && !subject.members.contains(&process.pid)
                    && child.has_executed()
            };
            let childs_part = |child: &Stat| match is_oci_runtime(&child.name) {
                true => Part::OciRuntime,
                false if is_oci_runtime(&process.name) => Part::Hook,
                false => part,
            };
            unseen.extend(
                self.children(process.pid).filter(|child| !is_workload(child)).map(|child| (child, childs_part(child))),
            );
        }
    }

    /// The zombies that an exiting init waits for and cannot reap itself, each with its parent.
    fn unreaped(&self, init: &Stat) -> Vec<(&Stat, &Stat)> {
        let waits = self.procfs.is_exiting(init) && self.procfs.leads_pid_namespace(init.pid);
        let Some(namespace) = self.procfs.namespace(init.pid, "pid").filter(|_| waits) else { return Vec::new() };
        let is_inside = |pid: Pid| self.procfs.namespace(pid, "pid") == Some(namespace);
        let zombies = self.all().filter(|stat| stat.pid != init.pid && stat.is_dead() && is_inside(stat.pid));
        let held = zombies.filter(|zombie| !is_inside(zombie.parent));
        held.filter_map(|zombie| Some((zombie, self.by_pid.get(&zombie.parent)?))).take(MAX_UNREAPED).collect()
    }

    /// The node's own processes of that kind.
    fn named(&self, subject: &Subject<'_>, is_kind: fn(&str) -> bool) -> impl Iterator<Item = &Stat> {
        let called = self.all().filter(move |stat| is_kind(&stat.name) && !subject.members.contains(&stat.pid));
        called.filter(|stat| self.procfs.is_in_own_pid_namespace(stat.pid))
    }

    /// Whether one of its arguments is the ID of the subject, or of one of its containers.
    fn mentions(&self, process: &Stat, subject: &Subject<'_>) -> bool {
        let is_wanted = |id| match subject.scope {
            Scope::Container(own) => *own == id,
            Scope::Node | Scope::Pod(_) => subject.containers.iter().any(|container| container.id == id),
        };
        let arguments = self.procfs.text(process.pid, "cmdline").ok().flatten().unwrap_or_default();
        arguments.split('\0').filter_map(|argument| argument.parse().ok()).any(is_wanted)
    }

    fn find(&self, process: ProcessId) -> Option<&Stat> {
        self.by_pid.get(&process.pid).filter(|stat| stat.id() == process)
    }

    fn children(&self, parent: Pid) -> impl Iterator<Item = &Stat> {
        self.ties.range((parent, Pid(0))..=(parent, Pid(u32::MAX))).filter_map(|(_, child)| self.by_pid.get(child))
    }

    /// A process and its descendants.
    fn family<'s>(&'s self, head: &'s Stat) -> Vec<&'s Stat> {
        let mut family = vec![head];
        for next in 0..MAX_FAMILY {
            let Some(parent) = family.get(next).map(|stat| stat.pid) else { break };
            family.extend(self.children(parent).take(MAX_FAMILY - family.len()));
        }
        family
    }
}
