//! How far the kernel's start and exit times lie from those that a workload takes itself, and the cache's mean lag.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use testbed::{Agent, MAIN, Node, Phase, Pod};

use super::{KUBERNETES, Report, median};

const PODS: u32 = 20;

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    let node = Node::builder(KUBERNETES).start()?;
    let agent = Agent::on(&node).program(program.into()).patient().watch()?;
    let (mut starts, mut exits) = (Vec::new(), Vec::new());
    for number in 0..PODS {
        // One at a time, and with their exits spread over the relist period.
        let name = format!("timed-{number}");
        node.apply(
            &Pod::new(&name).once().timed(Duration::from_millis(100) + Duration::from_secs(1) * number / PODS, 0),
        )?;
        node.wait_for_phase(&name, Phase::Succeeded)?;
        let own = node.workload_times(&name)?;
        let steps: Vec<Value> = serde_json::from_str(&agent.command(&["timeline", &name, "--json"])?.success()?)?;
        for (transition, own, errors) in [("start", own.start, &mut starts), ("exit", own.exit, &mut exits)] {
            let is_it = |step: &&Value| {
                step["layer"] == "kernel" && step["container"] == MAIN && step["transition"] == transition
            };
            let seen = steps.iter().find(is_it).and_then(|step| step["monotonic_ns"].as_u64());
            let seen = Duration::from_nanos(seen.with_context(|| format!("no {transition} of {name} in {steps:?}"))?);
            errors.push(seen.abs_diff(own.monotonic).as_secs_f64() * 1e3);
        }
    }
    let lag = |series| agent.metric(series, &[("layer", "cache"), ("transition", "exit")]);
    let (samples, total) = (lag("plegwatch_lag_seconds_count")?, lag("plegwatch_lag_seconds_sum")?);
    for (what, errors) in [("worst error of a start time", starts), ("worst error of an exit time", exits)] {
        let worst = errors.iter().copied().fold(0.0, f64::max);
        report.at_most(what, worst, 5.0, "ms", &format!("The median of {PODS} is {:.2} ms", median(&errors)));
    }
    Report::note(&format!("{PODS} exits gave {samples} cache lag samples, averaging {:.2} s", total / samples));
    node.keep_quiet();
    Ok(())
}
