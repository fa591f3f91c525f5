//! The OOM killer's victims, and their memory cgroups, which may be gone by the time that the agent could read them.

use aya_ebpf::{
    helpers::bpf_probe_read_kernel_str_bytes,
    macros::{map, raw_tracepoint},
    maps::PerCpuArray,
    programs::RawTracePointContext,
};
use plegwatch_records::kernel::{MemoryCgroup, OomKill};

use crate::{
    cgroups::Cgroup,
    layout::{offset, read},
    lifecycle::{INITS, SHIMS},
    output::{now, recall, send},
    task::Task,
};

/// The OOM killer sends SIGKILL and marks its victim under one spinlock, so both happen on one CPU. Pairing them
/// spares reading `mark_victim`'s argument, a PID before Linux 6.9 and a task since, and leaves out the tasks that
/// are marked only because they were dying anyway.
#[map]
static LAST_KERNEL_KILL: PerCpuArray<KernelKill> = PerCpuArray::with_max_entries(1, 0);

#[derive(Clone, Copy)]
#[repr(C)]
struct KernelKill {
    victim: u64,
    during: u64,
    at: u64,
}

const SAME_OOM_KILL_NS: u64 = 100_000_000;

#[raw_tracepoint]
fn mark_victim(_: RawTracePointContext) -> u32 {
    oom_killed();
    0
}

#[inline(always)]
pub fn note_kernel_kill(victim: Task, during: Task) {
    if let Some(slot) = LAST_KERNEL_KILL.get_ptr_mut(0) {
        // SAFETY: the slot is this CPU's, and signals are sent with interrupts off.
        unsafe { *slot = KernelKill { victim: victim.0, during: during.0, at: now() } };
    }
}

#[inline(always)]
fn oom_killed() -> Option<()> {
    let slot = LAST_KERNEL_KILL.get_ptr_mut(0)?;
    // SAFETY: the slot is this CPU's, and tracepoints do not migrate.
    let kill = unsafe { slot.replace(KernelKill { victim: 0, during: 0, at: 0 }) };
    if kill.during != Task::current().0 || now() - kill.at > SAME_OOM_KILL_NS {
        return None;
    }
    let task = Task(kill.victim);
    let (victim, name) = (task.key()?, task.name()?);
    let is_watched = recall(&INITS, &victim).is_some() || recall(&SHIMS, &victim).is_some();
    let cgroup = if is_watched { 0 } else { task.cgroup()?.enclosing_container()? };
    send(|record: &mut OomKill| {
        (record.cgroup, record.victim, record.name, record.depth) = (cgroup, victim, name, 0);
        copy_levels(task, record);
    });
    Some(())
}

#[inline(always)]
fn copy_levels(task: Task, record: &mut OomKill) -> Option<()> {
    let mut memcg = read(read(task.0, offset!(task_cgroups))?, offset!(memory.css_set_memory))?;
    for (depth, level) in (1..).zip(&mut record.levels) {
        copy_level(memcg, level)?;
        record.depth = depth;
        memcg = read(memcg, offset!(css_parent)).filter(|parent| *parent != 0)?;
    }
    Some(())
}

#[inline(always)]
fn copy_level(memcg: u64, level: &mut MemoryCgroup) -> Option<()> {
    let name = Cgroup(read(memcg, offset!(css_cgroup))?).name()?;
    // SAFETY: the helper refuses a bad address and writes within the slice.
    unsafe { bpf_probe_read_kernel_str_bytes(name as *const u8, &mut level.name) }.ok()?;
    level.usage_pages = read(memcg, offset!(memory.memcg_usage))?;
    level.max_pages = read(memcg, offset!(memory.memcg_max))?;
    level.own_ooms = read(memcg, offset!(memory.memcg_own_ooms))?;
    let member = memcg + offset!(memory.memcg_vmstats);
    let vmstats = if offset!(memory.vmstats_is_pointer) == 0 { member } else { read(member, 0)? };
    level.lru_pages = read(vmstats, offset!(memory.vmstats_lru_lists))?;
    level.slab_bytes = read(vmstats, offset!(memory.vmstats_slab))?;
    level.anon_pages = read(vmstats, offset!(memory.vmstats_anon))?;
    level.file_pages = read(vmstats, offset!(memory.vmstats_file))?;
    level.shmem_pages = read(vmstats, offset!(memory.vmstats_shmem))?;
    Some(())
}
