//! What a cgroup's own files say holds it back, on either cgroup version.

use plegwatch_engine::{ContainerId, LimitHit, LimitsInForce, Resource};

use crate::sources::kernel::cgroups::Cgroups;

/// Both files also show a freeze of a cgroup further up.
pub fn is_frozen(cgroups: &Cgroups, path: &str) -> bool {
    cgroups.file(path, "cgroup.events").is_some_and(|events| events.contains("frozen 1"))
        || cgroups.file(path, "freezer.state").is_some_and(|state| matches!(state.trim(), "FROZEN" | "FREEZING"))
}

pub fn hit(cgroups: &Cgroups, container: Option<ContainerId>, path: &str) -> Vec<LimitHit> {
    let count = |file: &str, key: &str| cgroups.figure(path, file, key);
    // A pod's count must leave out its containers'. A container's takes in its children, where crun puts the limits.
    let events = |file: &str| {
        let own = container.is_none().then(|| count(&format!("{file}.local"), "max ")).flatten();
        own.or_else(|| count(file, "max "))
    };
    // Where cgroup v1 counts swap, that limit is the one that is hit first.
    let failures = || count("memory.failcnt", "").max(count("memory.memsw.failcnt", ""));
    let counts = [
        (Resource::Memory, events("memory.events").or_else(failures)),
        (Resource::Pids, events("pids.events")),
        (Resource::Cpu, count("cpu.stat", "nr_throttled ")),
    ];
    let hits = counts.into_iter().filter_map(|(resource, times)| Some(LimitHit { container, resource, times: times? }));
    hits.filter(|hit| hit.times > 0).collect()
}

pub fn in_force(cgroups: &Cgroups, container: ContainerId, path: &str) -> Option<LimitsInForce> {
    let (cpu, memory) = (cgroups.cpu_limit(path).map(|(limit, _)| limit), cgroups.memory_limit(path));
    (cpu.is_some() || memory.is_some()).then_some(LimitsInForce { container, cpu, memory })
}
