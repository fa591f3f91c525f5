//! Which processes have to do with the subject, and in what part.

use std::collections::BTreeMap;

use plegwatch_engine::{ContainerId, Part, Pid};

use super::{
    Scope, Subject,
    processes::{MAX_FAMILY, Processes},
};
use crate::sources::{
    kernel::process_names::{is_oci_runtime, is_runtime_daemon, is_shim, is_shim_of_one_container},
    procfs::Stat,
};

const MAX_UNREAPED: usize = 4;

impl Processes<'_> {
    /// Where a process fits several parts, the one given last counts.
    pub(super) fn parts(&self, subject: &Subject<'_>) -> Vec<(&Stat, Part)> {
        let inits: Vec<_> = subject.containers.iter().filter_map(|container| self.find(container.init?)).collect();
        // An init that has left its cgroup has taken its children along.
        let offspring = inits.iter().flat_map(|init| self.family(init));
        let workload: Vec<_> = subject.members.iter().filter_map(|pid| self.by_pid.get(pid)).chain(offspring).collect();
        let runtimes = self.named(subject, is_oci_runtime).filter(|runtime| self.mentions(runtime, subject));
        let mut runtimes: Vec<_> = runtimes.collect();
        let shims = self.shims(subject, &inits, &runtimes);
        let children = shims.iter().flat_map(|shim| self.children(shim.pid));
        runtimes.extend(children.filter(|child| self.is_shims_helper(child, subject)));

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
        let mut started_for_it = self.named(subject, is_shim).filter(|shim| self.mentions(shim, subject));
        match subject.scope {
            Scope::Node => Vec::new(),
            // Under CRI-O each exec has a conmon of its own.
            Scope::Pod(_) => of_pod
                .chain(parents)
                .chain(started_for_it.filter(|shim| is_shim_of_one_container(&shim.name)))
                .collect(),
            Scope::Container(_) => {
                let own = parents.next().or_else(|| started_for_it.next());
                let shared = of_pod.filter(|shim| !is_shim_of_one_container(&shim.name));
                own.map_or_else(|| shared.collect(), |own| vec![own])
            }
        }
    }

    /// A shim's runtime may be a wrapper of any name. One that is killed for taking too long may leave a child, which
    /// names no container, and whose output the shim goes on waiting for.
    fn is_shims_helper(&self, child: &Stat, subject: &Subject<'_>) -> bool {
        let namespace = self.procfs.namespace(child.pid, "mnt");
        namespace.is_some()
            && namespace == self.procfs.namespace(child.parent, "mnt")
            && (matches!(subject.scope, Scope::Pod(_))
                || self.mentions(child, subject)
                || self.ids_in_arguments(child).is_empty())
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
        self.ids_in_arguments(process).into_iter().any(is_wanted)
    }

    fn ids_in_arguments(&self, process: &Stat) -> Vec<ContainerId> {
        let arguments = self.procfs.text(process.pid, "cmdline").ok().flatten().unwrap_or_default();
        arguments.split('\0').filter_map(|argument| argument.parse().ok()).collect()
    }
}
