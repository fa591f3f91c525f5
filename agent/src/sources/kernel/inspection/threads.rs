//! What each process's threads wait in, and which of them wait for a mount.

use std::collections::{BTreeMap, BTreeSet};

use plegwatch_engine::{Part, Pid, Threads};

use super::lasting::{Lasting, Mark};
use crate::sources::{
    kernel::{
        mounts::{MountEntry, MountTable},
        syscall,
    },
    procfs::{ProcessId, Procfs, Stat},
};

const MAX_PROCESSES: usize = 64;
const MAX_THREADS: usize = 256;
/// A Go daemon starts another thread for each one that is blocked.
const MAX_DAEMON_THREADS: usize = 2048;
const MAX_WAITS_CHECKED: usize = 256;
const MAX_WAITS_TRACED: usize = 32;
const MAX_ROWS: usize = 32;

/// How the kernel functions begin in which a thread waits for a file system's server, where signals can end the wait.
const SERVER_WAITS: [&str; 9] =
    ["request_wait_answer", "fuse_", "nfs", "rpc_", "ceph_", "cifs_", "wait_for_response", "p9_", "autofs"];

struct Thread<'a> {
    process: &'a Stat,
    part: Part,
    id: Pid,
    state: char,
    waiting_in: Option<String>,
}

/// Also returns the mounts that they are blocked on, each as its thread sees it, and whether that is a daemon's.
pub fn read(
    procfs: &Procfs,
    lasting: &Lasting,
    processes: &[(&Stat, Part)],
) -> (Vec<Threads>, Vec<(MountEntry, bool)>) {
    let mut processes = processes.to_vec();
    // The container's own processes go last, since there can be any number of them.
    processes.sort_by_key(|(stat, part)| (*part == Part::Container, stat.state != 'D', *part, stat.pid));
    let mut threads: Vec<_> =
        processes.iter().take(MAX_PROCESSES).flat_map(|(stat, part)| threads_of(procfs, stat, *part)).collect();
    keep_what_lasts(procfs, lasting, &mut threads);
    let mounts = trace_waits(procfs, &threads);

    let mut groups = BTreeMap::<_, (Threads, bool)>::new();
    for thread in threads.iter().filter(|thread| thread.part != Part::Daemon || thread.is_odd()) {
        let Thread { process, part, state, waiting_in, .. } = thread;
        let (row, is_odd) = groups.entry((process.pid, *state, waiting_in)).or_insert_with(|| {
            let process = process.process();
            (Threads { part: *part, process, state: *state, waiting_in: waiting_in.clone(), count: 0 }, false)
        });
        row.count += 1;
        *is_odd |= thread.is_odd();
    }
    let mut rows: Vec<_> = groups.into_values().collect();
    rows.sort_by_key(|(row, is_odd)| (!is_odd, row.part == Part::Container));
    let mut rows: Vec<_> = rows.into_iter().take(MAX_ROWS).map(|(row, _)| row).collect();
    rows.sort_by_key(|row| (row.part, row.process.pid));
    (rows, mounts)
}

fn threads_of<'a>(procfs: &Procfs, process: &'a Stat, part: Part) -> Vec<Thread<'a>> {
    // Most of a daemon's many threads are parked. A frozen thread can look the same, but then its leader is frozen too.
    let skips_parked = part == Part::Daemon && matches!(process.state, 'R' | 'S');
    let read = |id| {
        let place = procfs.text(process.pid, format_args!("task/{id}/wchan")).ok().flatten();
        if skips_parked && place.as_deref().is_some_and(|place| place.trim_start_matches('_').starts_with("futex")) {
            return None;
        }
        let state = procfs.thread_stat(process.pid, id).ok()??.state;
        let waiting_in = place.filter(|place| !matches!(place.as_str(), "" | "0"));
        Some(Thread { process, part, id, state, waiting_in })
    };
    let most = if part == Part::Daemon { MAX_DAEMON_THREADS } else { MAX_THREADS };
    procfs.threads(process.pid).take(most).filter_map(read).collect()
}

enum Suspect {
    Wait { process: Pid, thread: Pid },
    Runtime(ProcessId),
}

/// A wait that ends, or an OCI runtime that does, holds nothing up.
fn keep_what_lasts(procfs: &Procfs, lasting: &Lasting, threads: &mut Vec<Thread<'_>>) {
    let waiting = threads.iter().filter(|thread| thread.is_blocked()).take(MAX_WAITS_CHECKED);
    let runtimes = threads.iter().filter(|thread| thread.part == Part::OciRuntime).map(|thread| thread.process.id());
    let suspects = (waiting.map(|thread| Suspect::Wait { process: thread.process.pid, thread: thread.id }))
        .chain(BTreeSet::from_iter(runtimes).into_iter().map(Suspect::Runtime));
    let (_, passed) = lasting.part(suspects.collect(), |suspect| match suspect {
        Suspect::Wait { process, thread } => sleep_mark(procfs, *process, *thread),
        Suspect::Runtime(id) => procfs.stat_of(*id).ok()?.map(|_| (id.pid, id.started.0)),
    });
    for suspect in passed {
        match suspect {
            Suspect::Wait { thread, .. } => threads.iter_mut().filter(|it| it.id == thread).for_each(Thread::has_run),
            Suspect::Runtime(id) => threads.retain(|thread| thread.process.id() != id),
        }
    }
}

/// The mounts that the threads wait for, where those can be named.
fn trace_waits(procfs: &Procfs, threads: &[Thread<'_>]) -> Vec<(MountEntry, bool)> {
    let (mut tables, mut mounts) = (BTreeMap::new(), Vec::<(MountEntry, bool)>::new());
    for thread in threads.iter().filter(|thread| thread.is_blocked()).take(MAX_WAITS_TRACED) {
        let pid = thread.process.pid;
        let table = tables.entry(pid).or_insert_with(|| MountTable::of(procfs, pid));
        let path = syscall::path_in_use(procfs, pid, thread.id);
        let Some(mount) = path.and_then(|path| table.served_mount_over(&path)) else { continue };
        match mounts.iter_mut().find(|(known, _)| *known == mount) {
            Some((_, is_only_a_daemons)) => *is_only_a_daemons &= thread.part == Part::Daemon,
            None => mounts.push((mount, thread.part == Part::Daemon)),
        }
    }
    mounts
}

impl Thread<'_> {
    fn is_odd(&self) -> bool {
        self.is_blocked() || matches!(self.state, 'T' | 't' | 'Z') || self.part == Part::Reaper
    }

    fn is_blocked(&self) -> bool {
        self.state == 'D' || self.waits_for_server()
    }

    fn has_run(&mut self) {
        (self.state, self.waiting_in) = ('R', None);
    }

    /// A FUSE server that is idle waits in `fuse_dev_do_read`.
    fn waits_for_server(&self) -> bool {
        let place = self.waiting_in.as_deref().unwrap_or_default().trim_start_matches('_');
        SERVER_WAITS.iter().any(|start| place.starts_with(start)) && !place.starts_with("fuse_dev_")
    }
}

/// It changes each time that the thread goes to sleep again.
pub fn sleep_mark(procfs: &Procfs, pid: Pid, thread: Pid) -> Option<Mark> {
    Some((thread, procfs.figure(pid, format_args!("task/{thread}/status"), "voluntary_ctxt_switches:")?))
}
