//! The pipes that carry a pod's output: who is blocked writing to one, and who keeps an exec's open.
//!
//! A shim or conmon gives each exec pipes of its own for its output. containerd's reads them until every writer has gone.
//! Only the pipes' numbers are looked at.

use std::{cell::LazyCell, collections::BTreeSet, fs, path::PathBuf, time::Duration};

use plegwatch_engine::{Part, Pid, Process, Threads};

use super::{lasting::Lasting, threads::sleep_mark};
use crate::sources::{
    kernel::syscall,
    procfs::{Procfs, Stat},
};

const MAX_PROCESSES: usize = 256;
const MAX_SHIM_DESCRIPTORS: usize = 512;
const MAX_HOLDERS: usize = 8;

/// An entrypoint may hand the container's own output to a child, such as `tee`, and close it.
const START_UP: Duration = Duration::from_secs(1);

/// Those that keep an exec from ending: a probe's, a hook's or `kubectl exec`'s.
pub fn exec_holders(procfs: &Procfs, parts: &[(&Stat, Part)]) -> Vec<Process> {
    let of = |wanted| parts.iter().filter(move |(_, part)| *part == wanted).map(|(stat, _)| *stat);
    let outputs = |process: &Stat| pipes([1, 2].map(|number| procfs.path(process.pid, format_args!("fd/{number}"))));
    let logs: BTreeSet<_> = of(Part::Init).flat_map(outputs).collect();
    let writers = of(Part::Container).take(MAX_PROCESSES).map(|process| (process, &outputs(process) - &logs));
    let writers: Vec<_> = writers.filter(|(_, pipes)| !pipes.is_empty()).collect();
    if writers.is_empty() {
        return Vec::new();
    }
    let read_by_shim = pipes_of_shims(procfs, parts);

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
    holders.map(|(process, _)| process.process()).collect()
}

/// `rows` tell which processes are worth a look.
pub fn blocked_writers(procfs: &Procfs, lasting: &Lasting, parts: &[(&Stat, Part)], rows: &[Threads]) -> Vec<Process> {
    let is_writing = |place: &str| place.ends_with("pipe_write");
    let suspects = rows.iter().filter(|row| matches!(row.part, Part::Init | Part::Container));
    let (mut waiting, read_by_shim) = (Vec::new(), LazyCell::new(|| pipes_of_shims(procfs, parts)));
    for row in suspects.filter(|row| row.waiting_in.as_deref().is_some_and(is_writing)).take(MAX_HOLDERS) {
        let Some(pid) = row.process.pid else { continue };
        let waits_for_shim = |thread: &Pid| {
            procfs.text(pid, format_args!("task/{thread}/wchan")).ok().flatten().is_some_and(|place| is_writing(&place))
                && syscall::path_in_use(procfs, pid, *thread).is_some_and(|pipe| read_by_shim.contains(&pipe))
        };
        let thread = procfs.threads(pid).take(MAX_PROCESSES).find(waits_for_shim);
        waiting.extend(thread.map(|thread| (&row.process, pid, thread)));
    }
    let (still, _) = lasting.part(waiting, |(_, pid, thread)| sleep_mark(procfs, *pid, *thread));
    still.into_iter().map(|(process, ..)| process.clone()).collect()
}

fn pipes_of_shims(procfs: &Procfs, parts: &[(&Stat, Part)]) -> BTreeSet<PathBuf> {
    let shims = parts.iter().filter(|(_, part)| *part == Part::Shim);
    let descriptors = shims.flat_map(|(shim, _)| fs::read_dir(procfs.path(shim.pid, "fd"))).flatten().flatten();
    pipes(descriptors.take(MAX_SHIM_DESCRIPTORS).map(|descriptor| descriptor.path()))
}

fn pipes(descriptors: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let targets = descriptors.into_iter().filter_map(|descriptor| fs::read_link(descriptor).ok());
    targets.filter(|target| target.to_str().is_some_and(|name| name.starts_with("pipe:"))).collect()
}
