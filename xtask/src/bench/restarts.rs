//! Whether the agent keeps anything of a kubelet that has gone.

use std::path::Path;

use anyhow::Result;
use testbed::{Agent, Component, Node, Pod};

use super::{KUBERNETES, Report, median};

const RESTARTS: usize = 200;
/// The engine remembers this many outages.
const RESTARTS_TO_FILL: usize = 256;
const PODS: usize = 5;

/// In bytes: the least that the allocator hands out.
const SMALLEST_LEAK: f64 = 32.0;

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    let node = Node::builder(KUBERNETES).start()?;
    let agent = Agent::on(&node).program(program.into()).patient().flags(&["--state-dir=state", "--events"]).watch()?;
    node.run_pods(&(0..PODS).map(|number| Pod::new(&format!("pod-{number}"))).collect::<Vec<_>>())?;
    let mut heap = Vec::new();
    for _ in 0..RESTARTS_TO_FILL + RESTARTS {
        node.stop(Component::Kubelet)?;
        agent.wait_for_metric("plegwatch_source_up", &[("source", "kubelet")], |up| up == 0.0)?;
        node.start(Component::Kubelet)?;
        agent.wait_for_all_detectors()?;
        heap.push(agent.metric("plegwatch_heap_bytes", &[])?);
    }
    let quarters: Vec<_> = heap[RESTARTS_TO_FILL..].chunks(RESTARTS / 4).map(median).collect();
    let growth = (quarters[3] - quarters[0]) / (RESTARTS / 4 * 3) as f64;
    let detail = format!("The medians of the four quarters are {quarters:.0?} bytes");
    report.at_most("growth of the heap", growth, SMALLEST_LEAK, "bytes a restart", &detail);
    agent.assert_only(&[])?;
    node.keep_quiet();
    Ok(())
}
