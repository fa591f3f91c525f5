//! Whether the agent slows a pod's start: from its creation in the API to its workload's first instruction.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use testbed::{Agent, Node, Phase, Pod};

use super::{KUBERNETES, Report, median};

/// With, without, without, with, and so on, so that a drift of the machine falls on both alike.
const BLOCKS: usize = 20;
const PODS_A_BLOCK: usize = 6;

/// In percent. It is fixed, so that a noisy run fails and does not excuse itself.
const MOST_ADDED: f64 = 5.0;

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    let node = Node::builder(KUBERNETES).start()?;
    start_one(&node, "warm-up")?;
    let (mut with, mut without) = (Vec::new(), Vec::new());
    for block in 0..BLOCKS {
        let watched = matches!(block % 4, 0 | 3);
        let _agent = watched.then(|| Agent::on(&node).program(program.into()).patient().watch()).transpose()?;
        for pod in 0..PODS_A_BLOCK {
            if watched { &mut with } else { &mut without }.push(start_one(&node, &format!("pod-{block}-{pod}"))?);
        }
    }
    let (watched, alone) = (median(&with), median(&without));
    let noise = 2.0 * standard_error(&with).hypot(standard_error(&without)) / alone * 100.0;
    let detail = format!("{watched:.0} ms against {alone:.0} ms, {} pods each", with.len());
    report.at_most("median pod start, added", (watched / alone - 1.0) * 100.0, MOST_ADDED, "%", &detail);
    report.at_most("the smallest such cost that could be seen", noise, MOST_ADDED, "%", "");
    node.keep_quiet();
    Ok(())
}

/// In milliseconds.
fn start_one(node: &Node, name: &str) -> Result<f64> {
    let asked = SystemTime::now();
    node.apply(&Pod::new(name).once().timed(Duration::ZERO, 0))?;
    node.wait_for_phase(name, Phase::Succeeded)?;
    Ok(node.workload_times(name)?.start.wall.duration_since(asked)?.as_secs_f64() * 1e3)
}

/// Of the median, from the median absolute deviation.
fn standard_error(values: &[f64]) -> f64 {
    let middle = median(values);
    let deviations: Vec<_> = values.iter().map(|value| (value - middle).abs()).collect();
    1.4826 * median(&deviations) * 1.2533 / (values.len() as f64).sqrt()
}
