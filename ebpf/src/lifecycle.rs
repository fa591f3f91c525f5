//! A container's life as the kernel sees it: cgroup made, entrypoint exec'd, process gone, cgroup removed.

use aya_ebpf::{
    helpers::bpf_probe_read_kernel_str_bytes,
    macros::{map, raw_tracepoint},
    maps::HashMap,
    programs::RawTracePointContext,
};
use plegwatch_records::{
    Counter, Delivery,
    kernel::{CgroupCreated, CgroupRemoved, Exited, NOT_STARTED, ProcessKey, STARTED, SignalSent, Started},
    zeroed,
};

use crate::{
    cgroups::{CGROUPS, Cgroup, ends_in_container_id},
    go::calls_are_reported,
    layout::{Access, ByHelper, Direct},
    limits,
    output::{forget, recall, remember, send, send_as},
    task::Task,
};

/// Each container's init, in whatever cgroup, with the last signal that it was sent. The agent sets the size.
#[map]
pub static INITS: HashMap<ProcessKey, SignalSent> = HashMap::with_max_entries(1, 0);

/// The same for the shims, the kubelet and the runtime.
#[map]
pub static SHIMS: HashMap<ProcessKey, SignalSent> = HashMap::with_max_entries(1, 0);

#[raw_tracepoint]
fn cgroup_mkdir(ctx: RawTracePointContext) -> u32 {
    created(Cgroup(ctx.arg(0)), ctx.arg(1));
    0
}

#[raw_tracepoint]
fn cgroup_rmdir(ctx: RawTracePointContext) -> u32 {
    removed(Cgroup(ctx.arg(0)));
    0
}

#[raw_tracepoint]
fn sched_process_exec(_: RawTracePointContext) -> u32 {
    executed::<ByHelper>();
    0
}

#[raw_tracepoint]
fn sched_process_exec_direct(_: RawTracePointContext) -> u32 {
    executed::<Direct>();
    0
}

#[raw_tracepoint]
fn sched_process_exit(_: RawTracePointContext) -> u32 {
    exited::<ByHelper>();
    0
}

#[raw_tracepoint]
fn sched_process_exit_direct(_: RawTracePointContext) -> u32 {
    exited::<Direct>();
    0
}

#[inline(always)]
fn created(cgroup: Cgroup, path: u64) -> Option<()> {
    if !cgroup.is_in_followed_hierarchy() || !ends_in_container_id(path)? {
        return None;
    }
    let depth = cgroup.depth_below_node_root()?;
    let id = cgroup.id()?;
    remember(&CGROUPS, &id, &NOT_STARTED, Counter::KernelMapFull);
    send(|record: &mut CgroupCreated| {
        record.cgroup = id;
        record.depth = depth;
        // SAFETY: the helper refuses a bad address and writes within the slice.
        let copied = unsafe { bpf_probe_read_kernel_str_bytes(path as *const u8, &mut record.path.bytes) };
        record.path.len = copied.map_or(u64::MAX, |path| path.len() as u64);
    });
    Some(())
}

#[inline(always)]
fn removed(cgroup: Cgroup) -> Option<()> {
    if !cgroup.is_in_followed_hierarchy() {
        return None;
    }
    let id = cgroup.id()?;
    if forget(&CGROUPS, &id) {
        send(|record: &mut CgroupRemoved| record.cgroup = id);
    }
    Some(())
}

/// A start is the first exec in a new cgroup by its oldest process, if that one's parent is outside the cgroup and in
/// another mount namespace. The namespace test drops runc's own re-exec, the parent test its hooks, and the age test a
/// probe or lifecycle hook that is quicker than init.
#[inline(always)]
fn executed<A: Access>() -> Option<()> {
    let task = Task(A::current_task());
    if task.inherited_its_namespaces::<A>()? {
        return None;
    }
    let (cgroup, state) = task.cgroup()?.container()?;
    if state != NOT_STARTED {
        return None;
    }
    let parent = task.parent()?;
    if parent.mount_namespace()? == task.mount_namespace()?
        || parent.cgroup()?.container().is_some_and(|(parents, _)| parents == cgroup)
        || task.has_older_neighbour() == Some(true)
    {
        return None;
    }
    let init = task.key()?;
    remember(&CGROUPS, &cgroup, &STARTED, Counter::KernelMapFull);
    remember(&INITS, &init, &zeroed(), Counter::KernelMapFull);
    let shim = watch_shim(parent).unwrap_or(zeroed());
    send_as(Delivery::lazy_if(calls_are_reported()), |record: &mut Started| *record = Started { cgroup, init, shim });
    Some(())
}

#[inline(always)]
fn watch_shim(parent: Task) -> Option<ProcessKey> {
    let shim = parent.may_be_shim()?.then(|| parent.key())??;
    if recall(&SHIMS, &shim).is_none() {
        remember(&SHIMS, &shim, &zeroed(), Counter::KernelMapFull);
    }
    Some(shim)
}

#[inline(always)]
fn exited<A: Access>() -> Option<()> {
    let task = Task(A::current_task());
    if !task.is_last_thread::<A>()? || task.inherited_its_namespaces::<A>()? && !task.may_be_of_the_node::<A>()? {
        return None;
    }
    let process = task.key()?;
    let watched = recall(&INITS, &process).or_else(|| recall(&SHIMS, &process));
    // A daemon that fails as it starts is gone before the agent can watch it.
    if watched.is_none() && !task.may_be_daemon()? {
        return None;
    }
    let (name, wait_status, last_signal) =
        (task.name()?, task.wait_status()?.into(), watched.map_or(zeroed(), |sent| *sent));
    // Two threads that exit together can both find themselves last.
    let is_init = forget(&INITS, &process);
    if is_init || watched.is_none() || forget(&SHIMS, &process) {
        // The agent has to ask the runtime about an exit at once, unless it is the runtime's own doing.
        let was_stopped =
            matches!(&last_signal.sender_name, [b'r', b'u', b'n', b'c', ..] | [b'c', b'r', b'u', b'n', ..]);
        let is_expected = if is_init { was_stopped && calls_are_reported() } else { wait_status == 0 };
        send_as(Delivery::lazy_if(is_expected), |record: &mut Exited| {
            (record.process, record.name, record.wait_status, record.last_signal) =
                (process, name, wait_status, last_signal);
            limits::note(task, &mut record.limits);
        });
    }
    Some(())
}
