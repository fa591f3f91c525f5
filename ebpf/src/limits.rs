//! The limits that a watched process stands at as it exits. Its files are closed only after the tracepoint.

use plegwatch_records::{kernel::LimitsAtExit, zeroed};

use crate::{
    layout::{offset, read},
    task::Task,
};

#[inline(always)]
pub fn note(task: Task, limits: &mut LimitsAtExit) {
    *limits = zeroed();
    descriptors(task, limits);
    inotify(task, limits);
    refused_forks(task, limits);
}

/// The lowest free number is always given out, so the last ones are open only in a process that is nearly out of them.
#[inline(always)]
fn descriptors(task: Task, limits: &mut LimitsAtExit) -> Option<()> {
    let table = read(read(task.0, known(offset!(descriptors.task_files))?)?, offset!(descriptors.files_fdt))?;
    let most: u64 = read(read(task.0, offset!(task_signal))?, offset!(descriptors.signal_open_files_limit))?;
    let room: u32 = read(table, offset!(descriptors.fdtable_max_fds))?;
    let last_bytes = (most / 8).checked_sub(4).filter(|_| most <= room.into())?;
    limits.last_descriptors = read(read(table, offset!(descriptors.fdtable_open_fds))?, last_bytes)?;
    limits.max_descriptors = most;
    Some(())
}

#[inline(always)]
fn inotify(task: Task, limits: &mut LimitsAtExit) -> Option<()> {
    let counts = read(read(task.0, known(offset!(inotify.task_cred))?)?, offset!(inotify.cred_ucounts))?;
    limits.user = read(counts, offset!(inotify.ucounts_uid))?;
    limits.inotify = read(counts, offset!(inotify.ucounts_used))?;
    limits.max_inotify = read(read(counts, offset!(inotify.ucounts_ns))?, offset!(inotify.user_namespace_max))?;
    Some(())
}

#[inline(always)]
fn refused_forks(task: Task, limits: &mut LimitsAtExit) -> Option<()> {
    let cgroup = read(read(task.0, offset!(task_cgroups))?, offset!(pids.css_set_pids))?;
    limits.forks_refused = read(cgroup, known(offset!(pids.pids_cgroup_refused))?)?;
    Some(())
}

#[inline(always)]
fn known(offset: u64) -> Option<u64> {
    (offset != 0).then_some(offset)
}
