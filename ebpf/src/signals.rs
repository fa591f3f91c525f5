//! Who kills containers, shims and daemons: the last signal that each was sent.

use aya_ebpf::{macros::raw_tracepoint, programs::RawTracePointContext};
use plegwatch_records::kernel::SignalSent;

use crate::{
    layout::{ByHelper, read},
    lifecycle::{INITS, SHIMS},
    oom,
    output::now,
    task::Task,
};

const SIGKILL: u32 = 9;
/// As bits, from signal 1: SIGCHLD to SIGURG, and SIGWINCH. They end nothing, and the busiest are among them.
const HARMLESS: u64 = 0x7f << 16 | 1 << 27;
/// Signals 1 to 15, SIGXCPU, SIGXFSZ and SIGSYS. Programs use the rest for their own timers and threads.
const USUAL: u64 = 0x7fff | 1 << 23 | 1 << 24 | 1 << 30;
const DELIVERED: u32 = 0;
const SEND_SIG_NOINFO: u64 = 0;
const SEND_SIG_PRIV: u64 = 1;
const SI_CODE_OFFSET: u64 = 8;
const SI_USER: i32 = 0;
const SI_QUEUE: i32 = -1;
const SI_TKILL: i32 = -6;

/// `(signal, info, task, group, result)`. The sender still holds the target's signal lock, so this precedes the exit.
#[raw_tracepoint]
fn signal_generate(ctx: RawTracePointContext) -> u32 {
    let signal: u32 = ctx.arg(0);
    let bit = 1_u64.wrapping_shl(signal.wrapping_sub(1));
    if HARMLESS & bit == 0 && ctx.arg::<u32>(4) == DELIVERED {
        signalled(Task(ctx.arg(2)), signal, ctx.arg(1), USUAL & bit != 0);
    }
    0
}

#[inline(always)]
fn signalled(target: Task, signal: u32, info: u64, is_usual: bool) -> Option<()> {
    let sender = Task::current();
    if signal == SIGKILL && info == SEND_SIG_PRIV {
        oom::note_kernel_kill(target, sender);
    }
    let by_process = match info {
        // A write to `cgroup.kill` sends this too.
        SEND_SIG_NOINFO => true,
        // A process that ends takes its PID namespace with it, if it is that one's init.
        SEND_SIG_PRIV => signal == SIGKILL && sender.is_last_thread::<ByHelper>()?,
        // A timer's code is negative too, and its sender is whoever was interrupted.
        _ => matches!(read::<i32>(info, SI_CODE_OFFSET)?, SI_USER | SI_QUEUE | SI_TKILL),
    };
    if !is_usual && (!by_process || sender.is_same_process(target)?) {
        return None;
    }
    let process = target.key()?;
    let last = INITS.get_ptr_mut(process).or_else(|| SHIMS.get_ptr_mut(process))?;
    // Plain numbers, since the compiler may spill the unset value of a `None`, which Linux before 6.4 refuses to load.
    let cgroup_of = |task: Task| task.cgroup().map_or(0, |cgroup| cgroup.0);
    let senders_cgroup = cgroup_of(sender);
    let sent = SignalSent {
        signal,
        by_process: by_process.into(),
        sender_pid: sender.pid().unwrap_or(0),
        is_from_inside: (senders_cgroup != 0 && senders_cgroup == cgroup_of(target)).into(),
        sender_name: sender.name()?,
        at_ns: now(),
    };
    // SAFETY: the maps are preallocated, so the memory stays valid, and the target's signal lock orders the writers.
    unsafe {
        // Whatever follows SIGKILL comes too late to be the cause.
        if (*last).signal != SIGKILL {
            *last = sent;
        }
    }
    Some(())
}
