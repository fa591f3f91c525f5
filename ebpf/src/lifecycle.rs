//! A container's life as the kernel sees it: cgroup made, entrypoint exec'd, process gone, cgroup removed.

use aya_ebpf::{
    helpers::bpf_probe_read_kernel_str_bytes,
    macros::{map, raw_tracepoint},
    maps::HashMap,
    programs::RawTracePointContext,
};
use plegwatch_records::{
    Counter,
    kernel::{CgroupCreated, CgroupRemoved, Exited, NOT_STARTED, Started},
};

use crate::{
    cgroups::{CGROUPS, Cgroup, ends_in_container_id},
    deaths::SIGNALS,
    layout::{Access, ByHelper, Direct},
    output::{forget, recall, remember, send},
    task::Task,
};

/// The cgroup of each container's init, by PID: a workload may move it to a cgroup of its own. The agent sets the size.
#[map]
pub static INITS: HashMap<u32, u64> = HashMap::with_max_entries(1, 0);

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
    let init = *recall(&CGROUPS, &id)?;
    forget(&CGROUPS, &id);
    forget(&SIGNALS, &id);
    if recall(&INITS, &init).is_some_and(|owner| *owner == id) {
        forget(&INITS, &init);
    }
    send(|record: &mut CgroupRemoved| record.cgroup = id);
    Some(())
}

/// A start is the first exec in a new cgroup by a process whose parent is outside it and in another mount namespace.
/// The namespace test drops runc's own re-exec, and the parent test its hooks.
#[inline(always)]
fn executed<A: Access>() -> Option<()> {
    let task = Task(A::current_task());
    if task.inherited_its_namespaces::<A>()? {
        return None;
    }
    let (cgroup, init) = task.cgroup()?.container()?;
    if init != NOT_STARTED {
        return None;
    }
    let parent = task.parent()?;
    if parent.mount_namespace()? == task.mount_namespace()?
        || parent.cgroup()?.container().is_some_and(|(parents, _)| parents == cgroup)
    {
        return None;
    }
    let pid = task.pid()?;
    remember(&CGROUPS, &cgroup, &pid, Counter::KernelMapFull);
    remember(&INITS, &pid, &cgroup, Counter::KernelMapFull);
    send(|record: &mut Started| *record = Started { cgroup, pid: pid.into() });
    Some(())
}

#[inline(always)]
fn exited<A: Access>() -> Option<()> {
    let task = Task(A::current_task());
    if !task.is_last_thread::<A>()? || task.inherited_its_namespaces::<A>()? {
        return None;
    }
    let pid = task.pid()?;
    let cgroup = *recall(&INITS, &pid)?;
    let wait_status = task.wait_status()?.into();
    // Two threads that exit together can both find themselves last.
    if forget(&INITS, &pid) {
        let last_signal = recall(&SIGNALS, &cgroup).copied().unwrap_or(plegwatch_records::zeroed());
        send(|record: &mut Exited| *record = Exited { cgroup, wait_status, last_signal });
    }
    Some(())
}
