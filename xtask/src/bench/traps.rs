//! What a uprobe costs the process that hits it. The kernel's timing of a program leaves that out.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use anyhow::{Context, Result, ensure};
use testbed::{Node, Signal, probes};

use super::median;

const CALLS: usize = 500;

/// The kubelet's traps are far apart, so each finds the caches cold. A tight loop would read several times too low.
const BETWEEN_CALLS: Duration = Duration::from_millis(10);

/// Times a function of this process, without a probe and with one. The probe counts, and so errs on the high side.
pub fn cost(node: &Node) -> Result<Duration> {
    let alone = median_call();
    let script = format!("uprobe:{}:{} {{ @hits = count(); }}", env::current_exe()?.display(), address_in_file()?);
    let tracer = node.spawn("bpftrace", &["bpftrace", "--unsafe", "-e", &script])?;
    tracer.wait_until("bpftrace to attach", || {
        ensure!(probes::patched_bytes(process::id())? > 0, "no probe yet");
        Ok(())
    })?;
    let probed = median_call();
    tracer.end_with(Signal::KILL)?;
    ensure!(probed > alone, "a call took {probed} s with a probe, and {alone} s without");
    Ok(Duration::from_secs_f64(probed - alone))
}

/// It begins by making room on the stack. The kernel must single-step that, which is the dearer kind of trap.
#[inline(never)]
fn site() {
    black_box([0_u8; 256]);
}

fn address_in_file() -> Result<usize> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let base = usize::from_str_radix(maps.split('-').next().context("no mapping")?, 16)?;
    Ok((site as *const ()).addr() - base)
}

fn median_call() -> f64 {
    let call = |_| {
        thread::sleep(BETWEEN_CALLS);
        let began = Instant::now();
        site();
        began.elapsed().as_secs_f64()
    };
    median(&(0..CALLS).map(call).collect::<Vec<_>>())
}
