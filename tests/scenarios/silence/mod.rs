//! Incidents in which it would be easy for the agent to say nothing, or to say that all is well.

mod blind;
mod frozen_agent;
mod log_pipe;
mod runtime_trouble;

use anyhow::Result;
use testbed::{Agent, Finding, MAIN, Node, Signal};

/// Leaves the pod dead, while every layer says that it runs.
fn kill_behind_a_stopped_shim(node: &Node, pod: &str) -> Result<()> {
    node.signal_shim(pod, MAIN, Signal::STOP)?;
    node.signal_container(pod, MAIN, Signal::KILL).map(drop)
}

fn wait_for_finding_on(agent: &Agent, kind: &str, pod: &str) -> Result<Finding> {
    let is_it = |finding: &Finding| finding.kind == kind && finding.pod.as_deref() == Some(pod);
    agent.wait_for_finding_where(&format!("a {kind} finding on {pod}"), is_it)
}
