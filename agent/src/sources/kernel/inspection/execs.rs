//! Which of a pod's processes keep an exec from ending: a probe's, a hook's or `kubectl exec`'s.
//!
//! A shim or conmon gives each exec pipes of its own for its output. containerd's reads them until every writer has gone.
//! Only the pipes' numbers are looked at.

use std::{collections::BTreeSet, fs, path::PathBuf, time::Duration};

use plegwatch_engine::{Part, Process};

use crate::sources::procfs::{Procfs, Stat};

const MAX_PROCESSES: usize = 256;
const MAX_SHIM_DESCRIPTORS: usize = 512;
const MAX_HOLDERS: usize = 8;

/// An entrypoint may hand the container's own output to a child, such as `tee`, and close it.
const START_UP: Duration = Duration::from_secs(1);

pub fn holders(procfs: &Procfs, parts: &[(&Stat, Part)]) -> Vec<Process> {
    let of = |wanted| parts.iter().filter(move |(_, part)| *part == wanted).map(|(stat, _)| *stat);
    let outputs = |process: &Stat| pipes([1, 2].map(|number| procfs.path(process.pid, format_args!("fd/{number}"))));
    let logs: BTreeSet<_> = of(Part::Init).flat_map(outputs).collect();
    let writers = of(Part::Container).take(MAX_PROCESSES).map(|process| (process, &outputs(process) - &logs));
    let writers: Vec<_> = writers.filter(|(_, pipes)| !pipes.is_empty()).collect();
    if writers.is_empty() {
        return Vec::new();
    }
    let descriptors = of(Part::Shim).flat_map(|shim| fs::read_dir(procfs.path(shim.pid, "fd"))).flatten().flatten();
    let read_by_shim = pipes(descriptors.take(MAX_SHIM_DESCRIPTORS).map(|descriptor| descriptor.path()));

    let is_shims_child = |process: &Stat| of(Part::Shim).any(|shim| shim.pid == process.parent);
    let came_with_init = |process: &Stat| {
        let mut delays =
            of(Part::Init).filter_map(|init| process.started.since_boot().checked_sub(init.started.since_boot()));
        delays.any(|delay| delay < START_UP)
    };
    let is_an_execs = |pipe: &PathBuf| {
        let mut sharers = writers.iter().filter(|(_, pipes)| pipes.contains(pipe)).map(|(process, _)| *process);
        read_by_shim.contains(pipe) && (sharers.clone().any(is_shims_child) || !sharers.any(came_with_init))
    };
    let holders = writers.iter().filter(|(_, pipes)| pipes.iter().any(is_an_execs)).take(MAX_HOLDERS);
    holders.map(|(process, _)| Process { pid: Some(process.pid), name: process.name.clone() }).collect()
}

fn pipes(descriptors: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let targets = descriptors.into_iter().filter_map(|descriptor| fs::read_link(descriptor).ok());
    targets.filter(|target| target.to_str().is_some_and(|name| name.starts_with("pipe:"))).collect()
}
