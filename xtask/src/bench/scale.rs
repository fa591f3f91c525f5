//! Replays generated container lives, and then ten times as many on ten times the pods.

use std::io::BufWriter;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{HEAP, Report, cpu_seconds, lives::Generator, median, memory};

/// In bytes a life. Less is the trees' changing shape: it would be one allocation in 32 lives.
const SMALLEST_LEAK: f64 = 1.0;

struct Replayed {
    cpu_seconds: f64,
    findings: usize,
    /// Peak memory after half of the lives, and after all.
    mebibytes: [f64; 2],
    /// The engine's median heap in each quarter, in bytes.
    heap: Vec<f64>,
}

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    // A shared machine's speed drifts by a fifth within a minute, so the two loads take turns.
    let mut small = Vec::new();
    let large = replay(program, 1100, 100_000, &mut || {
        small.push(replay(program, 110, 10_000, &mut || Ok(()))?);
        Ok(())
    })?;
    let small_seconds = small.iter().map(|each| each.cpu_seconds).sum::<f64>() / small.len() as f64;
    let detail = format!(
        "{:.1} s for 100,000 lives and {} findings on 1,100 pods, {:.2} s for a tenth",
        large.cpu_seconds, large.findings, small_seconds
    );
    report.at_most("time at ten times the load", large.cpu_seconds / small_seconds, 12.0, "times", &detail);
    let [half, all] = large.mebibytes;
    let detail = format!("{half:.1} MiB, then {all:.1} MiB; {:.1} MiB for a tenth", small[0].mebibytes[1]);
    report.at_most("memory over its second half", all / half, 1.05, "times", &detail);

    let heap = replay(program, 110, 100_000, &mut || Ok(()))?.heap;
    let detail = format!("The medians of the four quarters of 100,000 lives on 110 pods are {heap:.0?} bytes");
    report.at_most(
        "growth of the engine's heap",
        (heap[3] - heap[2]) / 25_000.0,
        SMALLEST_LEAK,
        "bytes a life",
        &detail,
    );
    Ok(())
}

/// `between` runs in the middle of each tenth of the lives, while this replay waits for more.
fn replay(program: &Path, pods: u32, lives: u32, between: &mut dyn FnMut() -> Result<()>) -> Result<Replayed> {
    let mut child =
        Command::new(program).args(["replay", "-", "--json"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut mebibytes, mut heap) = ([0.0; 2], Vec::with_capacity(lives as usize));
    let (to, without_engine) = (BufWriter::new(child.stdin.take().context("no pipe")?), HEAP.allocated());
    let mut node = Generator::new(to, pods)?;
    for life in 0..lives {
        node.replace_a_pod(life)?;
        heap.push(HEAP.allocated().saturating_sub(without_engine) as f64);
        if life % (lives / 10) == lives / 20 {
            between()?;
        }
        if life == lives / 2 {
            mebibytes[0] = memory(child.id(), "VmHWM")?;
        }
    }
    node.flush()?;
    // All but a pipe's worth has been replayed, and the process is still there to be measured.
    mebibytes[1] = memory(child.id(), "VmHWM")?;
    let (cpu_seconds, findings) = (cpu_seconds(child.id())?, node.findings);
    drop(node);
    let replayed: Vec<Value> = serde_json::from_slice(&child.wait_with_output()?.stdout)?;
    let other = replayed.iter().find(|finding| finding["kind"] != "runtime_call_stuck");
    ensure!(findings > 0 && replayed.len() == findings, "{} of {findings} findings were replayed", replayed.len());
    ensure!(other.is_none(), "only stops were stuck, and yet: {other:?}");
    Ok(Replayed { cpu_seconds, findings, mebibytes, heap: heap.chunks(heap.len() / 4).map(median).collect() })
}
