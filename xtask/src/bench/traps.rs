//! What a uprobe costs the process that hits it. The kernel's timing of a program leaves that out.

use std::fs::File;
use std::hint::black_box;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use anyhow::{Context, Result, ensure};
use testbed::{Node, Signal, probes};

use super::{Report, median};

const CALLS: usize = 500;
const PUSHES: Range<u8> = 0x50..0x58;

/// The kubelet's traps are far apart, so each finds the caches cold. A tight loop would read several times too low.
const BETWEEN_CALLS: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Costs {
    pub entry: Duration,
    pub exit: Duration,
}

pub fn costs(node: &Node) -> Result<Costs> {
    let (entry, exit) = (cost_at(node, like_an_entry, true)?, cost_at(node, like_a_return, false)?);
    Report::note(&format!("a uprobe's trap: {entry:.1?} at a function's entry, and {exit:.1?} at its return"));
    Ok(Costs { entry, exit })
}

/// It begins with a `push`, as the agent's entry sites do, and the kernel emulates that.
#[inline(never)]
fn like_an_entry() {
    like_a_return();
}

/// It begins by making room on the stack, which the kernel must single-step, as it must a `ret`.
#[inline(never)]
fn like_a_return() {
    black_box([0_u8; 256]);
}

/// Times a function of this process, without a probe and with one.
fn cost_at(node: &Node, site: fn(), pushes: bool) -> Result<Duration> {
    let (address, mut opcode) = ((site as *const ()).addr(), [0]);
    File::open("/proc/self/mem")?.read_exact_at(&mut opcode, address as u64)?;
    ensure!(PUSHES.contains(&opcode[0]) == pushes, "the compiler has begun a site with {opcode:x?}");
    let maps = fs::read_to_string("/proc/self/maps")?;
    let base = usize::from_str_radix(maps.split('-').next().context("no mapping")?, 16)?;
    let script = format!("uprobe:{}:{} {{ @hits = count(); }}", env::current_exe()?.display(), address - base);

    let alone = median_call(site);
    let tracer = node.spawn("bpftrace", &["bpftrace", "--unsafe", "-e", &script])?;
    tracer.wait_until("bpftrace to attach", || {
        ensure!(probes::patched_bytes(process::id())? > 0, "no probe yet");
        Ok(())
    })?;
    let probed = median_call(site);
    tracer.end_with(Signal::KILL)?;
    ensure!(probed > alone, "a call took {probed} s with a probe, and {alone} s without");
    Ok(Duration::from_secs_f64(probed - alone))
}

fn median_call(site: fn()) -> f64 {
    let call = |_| {
        thread::sleep(BETWEEN_CALLS);
        let began = Instant::now();
        site();
        began.elapsed().as_secs_f64()
    };
    median(&(0..CALLS).map(call).collect::<Vec<_>>())
}
