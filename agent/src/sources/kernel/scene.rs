//! The threads around a stuck container: its own, its shim's, and those of any OCI runtime or hook at work on it.
//!
//! Only `/proc` and the cgroup files are read, with bounds. No workload's arguments, and never a volume.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::Read as _,
    path::Path,
};

use plegwatch_engine::{ContainerId, Inspection, Part, Pid, Process, Threads};

use super::presence;
use crate::sources::procfs::{self, Stat};

const MAX_PROCESSES_SCANNED: usize = 32_768;
const MAX_PROCESSES_READ: usize = 64;
const MAX_THREADS_READ: usize = 256;
const MAX_ROWS: usize = 24;
const MAX_UNREAPED: usize = 4;
const MAX_COMMAND_LINE_BYTES: u64 = 4096;

const OCI_RUNTIMES: [&str; 4] = ["runc", "crun", "youki", "runsc"];
const SHIMS: [&str; 2] = ["containerd-shim", "conmon"];
const DAEMONS: [&str; 5] = ["containerd", "crio", "dockerd", "cri-dockerd", "kubelet"];

/// What the tracker knows of the container.
#[derive(Default)]
pub struct Lead<'a> {
    pub id: Option<ContainerId>,
    pub cgroup: Option<&'a Path>,
    pub freezer: Option<&'a Path>,
    pub init: Option<Pid>,
    /// The inits of the pod's other containers, which lead to the shim that they share.
    pub neighbours: Vec<Pid>,
}

pub fn inspect(lead: &Lead<'_>) -> Inspection {
    let all: BTreeMap<_, _> =
        procfs::pids_in("/proc").take(MAX_PROCESSES_SCANNED).filter_map(|pid| Some((pid, Stat::of(pid)?))).collect();
    let mut processes: Vec<_> = cast(lead, &all).into_iter().collect();
    // The container's own processes go last, since there can be any number of them.
    processes.sort_by_key(|(pid, part)| (*part == Part::Container, *part, *pid));
    let rows = processes
        .into_iter()
        .take(MAX_PROCESSES_READ)
        .filter_map(|(pid, part)| Some(threads_of(pid, all.get(&pid)?, part)));
    let mut threads: Vec<_> = rows.flatten().filter(|row| row.part != Part::Daemon || is_odd(row)).collect();
    threads.sort_by_key(|row| (!is_odd(row), row.part == Part::Container));
    threads.truncate(MAX_ROWS);
    threads.sort_by_key(|row| (row.part, row.process.pid));
    Inspection { frozen: is_frozen(lead), threads, ..Inspection::default() }
}

fn is_odd(threads: &Threads) -> bool {
    matches!(threads.state, 'D' | 'T' | 't' | 'Z') || threads.part == Part::Reaper
}

/// Who plays which part.
fn cast(lead: &Lead<'_>, all: &BTreeMap<Pid, Stat>) -> BTreeMap<Pid, Part> {
    let members = lead.cgroup.map(presence::members).unwrap_or_default();
    let own_namespace = procfs::namespace("self", "pid");
    let named = |names: &'static [&str]| {
        let called = all.iter().filter(move |(_, stat)| names.contains(&stat.name.as_str())).map(|(pid, _)| *pid);
        called.filter(|pid| !members.contains(pid) && procfs::namespace(pid, "pid") == own_namespace)
    };
    let at_work = |pid: &Pid| lead.id.is_some_and(|id| mentions(*pid, id));
    let runtimes: BTreeSet<_> = named(&OCI_RUNTIMES).filter(at_work).collect();
    let shims: BTreeSet<_> = named(&SHIMS).collect();
    let shim_of = |pid: &Pid| Some(all.get(pid)?.parent).filter(|parent| shims.contains(parent));

    let mut parts: BTreeMap<_, _> = named(&DAEMONS).map(|pid| (pid, Part::Daemon)).collect();
    parts.extend(members.iter().map(|pid| (*pid, Part::Container)));
    // A PID that has gone to a stranger is neither in the cgroup nor a shim's child.
    let init = lead.init.filter(|init| members.contains(init) || shim_of(init).is_some());
    parts.extend(init.map(|init| (init, Part::Init)));
    let own_shim = lead.init.iter().chain(&runtimes).find_map(shim_of).or_else(|| shims.iter().copied().find(at_work));
    parts.extend(own_shim.or_else(|| lead.neighbours.iter().find_map(shim_of)).map(|shim| (shim, Part::Shim)));

    for (zombie, parent) in init.into_iter().flat_map(|init| unreaped(init, all)) {
        parts.insert(zombie, Part::Unreaped);
        parts.insert(parent, if shims.contains(&parent) { Part::Shim } else { Part::Reaper });
    }

    let mut generation = runtimes;
    let mut seen = BTreeSet::new();
    while !generation.is_empty() && seen.len() < MAX_PROCESSES_READ {
        for (pid, stat) in generation.iter().filter_map(|pid| all.get_key_value(pid)) {
            // runc's child is called `runc:[2:INIT]` until it becomes the container. Its other children are hooks.
            let is_runtime = OCI_RUNTIMES.iter().any(|name| stat.name.starts_with(name));
            parts.insert(*pid, if is_runtime { Part::OciRuntime } else { Part::Hook });
        }
        seen.extend(generation.iter().copied());
        let is_next = |pid: &Pid, stat: &Stat| {
            generation.contains(&stat.parent) && !seen.contains(pid) && !is_workload(lead, *pid, &members, stat)
        };
        generation = all.iter().filter(|(pid, stat)| is_next(pid, stat)).map(|(pid, _)| *pid).collect();
    }
    parts
}

/// The zombies that an exiting init waits for and cannot reap itself, each with its parent.
fn unreaped(init: Pid, all: &BTreeMap<Pid, Stat>) -> Vec<(Pid, Pid)> {
    let waits = all.get(&init).is_some_and(|stat| procfs::is_exiting(init, stat)) && procfs::leads_pid_namespace(init);
    let Some(namespace) = procfs::namespace(init, "pid").filter(|_| waits) else { return Vec::new() };
    let is_inside = |pid: Pid| procfs::namespace(pid, "pid") == Some(namespace);
    let holds_init = |pid: Pid, stat: &Stat| {
        pid != init && stat.is_dead() && is_inside(pid) && all.contains_key(&stat.parent) && !is_inside(stat.parent)
    };
    let zombies = all.iter().filter(|(pid, stat)| holds_init(**pid, stat));
    zombies.map(|(pid, stat)| (*pid, stat.parent)).take(MAX_UNREAPED).collect()
}

/// Once a container has started, what the OCI runtime starts in it is a probe or a `kubectl exec`.
fn is_workload(lead: &Lead<'_>, pid: Pid, members: &BTreeSet<Pid>, stat: &Stat) -> bool {
    lead.init.is_some() && members.contains(&pid) && stat.has_executed()
}

fn mentions(pid: Pid, id: ContainerId) -> bool {
    let mut arguments = Vec::new();
    let read = File::open(format!("/proc/{pid}/cmdline"))
        .and_then(|file| file.take(MAX_COMMAND_LINE_BYTES).read_to_end(&mut arguments));
    let id = id.to_string();
    read.is_ok() && arguments.split(|byte| *byte == 0).any(|argument| argument == id.as_bytes())
}

fn threads_of(pid: Pid, stat: &Stat, part: Part) -> Vec<Threads> {
    let mut counts = BTreeMap::<_, u32>::new();
    for thread in procfs::pids_in(format!("/proc/{pid}/task")).take(MAX_THREADS_READ) {
        let Some(own) = Stat::of_thread(pid, thread) else { continue };
        let place = fs::read_to_string(format!("/proc/{pid}/task/{thread}/wchan"))
            .ok()
            .filter(|place| !matches!(place.as_str(), "" | "0"));
        *counts.entry((own.state, place)).or_default() += 1;
    }
    let process = Process { pid: Some(pid), name: stat.name.clone() };
    counts
        .into_iter()
        .map(|((state, waiting_in), count)| Threads { part, process: process.clone(), state, waiting_in, count })
        .collect()
}

/// Both files also show a freeze of a cgroup further up.
fn is_frozen(lead: &Lead<'_>) -> bool {
    let says = |folder: Option<&Path>, file, text| {
        folder.and_then(|folder| fs::read_to_string(folder.join(file)).ok()).is_some_and(|state| state.contains(text))
    };
    says(lead.cgroup, "cgroup.events", "frozen 1")
        || says(lead.freezer, "freezer.state", "FROZEN")
        || says(lead.freezer, "freezer.state", "FREEZING")
}
