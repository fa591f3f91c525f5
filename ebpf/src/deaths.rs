//! Who kills containers: the last signal that each init was sent, and the OOM killer's victims.

use aya_ebpf::{
    macros::{map, raw_tracepoint},
    maps::{HashMap, PerCpuArray},
    programs::RawTracePointContext,
};
use plegwatch_records::{
    Counter,
    kernel::{OomKill, SignalSent},
};

use crate::{
    layout::read,
    lifecycle::INITS,
    output::{now, recall, remember, send},
    task::Task,
};

/// By cgroup ID. The agent sets the size.
#[map]
pub static SIGNALS: HashMap<u64, SignalSent> = HashMap::with_max_entries(1, 0);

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

const SIGKILL: u32 = 9;
/// Signals 1 to 15, SIGXCPU, SIGXFSZ and SIGSYS. The busy ones, such as SIGCHLD and Go's SIGURG, end nothing.
const CAN_KILL: u32 = 0xfffe | 1 << 24 | 1 << 25 | 1 << 31;
const DELIVERED: u32 = 0;
const SEND_SIG_NOINFO: u64 = 0;
const SEND_SIG_PRIV: u64 = 1;
const SI_CODE_OFFSET: u64 = 8;

/// `(signal, info, task, group, result)`. The sender still holds the target's signal lock, so this precedes the exit.
#[raw_tracepoint]
fn signal_generate(ctx: RawTracePointContext) -> u32 {
    let signal: u32 = ctx.arg(0);
    if signal < u32::BITS && CAN_KILL >> signal & 1 != 0 && ctx.arg::<u32>(4) == DELIVERED {
        signalled(Task(ctx.arg(2)), signal, ctx.arg(1));
    }
    0
}

#[raw_tracepoint]
fn mark_victim(_: RawTracePointContext) -> u32 {
    oom_killed();
    0
}

#[inline(always)]
fn signalled(target: Task, signal: u32, info: u64) -> Option<()> {
    let sender = Task::current();
    if signal == SIGKILL && info == SEND_SIG_PRIV {
        let slot = LAST_KERNEL_KILL.get_ptr_mut(0)?;
        // SAFETY: the slot is this CPU's, and signals are sent with interrupts off.
        unsafe { *slot = KernelKill { victim: target.0, during: sender.0, at: now() } };
    }
    let cgroup = *recall(&INITS, &target.pid()?)?;
    let by_process = match info {
        SEND_SIG_NOINFO => true,
        SEND_SIG_PRIV => false,
        _ => read::<i32>(info, SI_CODE_OFFSET)? <= 0,
    };
    let sent = SignalSent {
        signal,
        by_process: by_process.into(),
        sender_pid: sender.pid().unwrap_or(0).into(),
        sender_name: sender.name()?,
    };
    remember(&SIGNALS, &cgroup, &sent, Counter::KernelMapFull);
    Some(())
}

#[inline(always)]
fn oom_killed() -> Option<()> {
    let slot = LAST_KERNEL_KILL.get_ptr_mut(0)?;
    // SAFETY: the slot is this CPU's, and tracepoints do not migrate.
    let kill = unsafe { slot.replace(KernelKill { victim: 0, during: 0, at: 0 }) };
    if kill.during != Task::current().0 || now() - kill.at > SAME_OOM_KILL_NS {
        return None;
    }
    let victim = Task(kill.victim);
    let record =
        OomKill { cgroup: victim.cgroup()?.enclosing_container()?, pid: victim.pid()?.into(), name: victim.name()? };
    send(|slot: &mut OomKill| *slot = record);
    Some(())
}
