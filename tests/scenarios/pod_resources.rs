//! Up to 1.33, the podresources API goes on listing the CPUs of a pod that has ended.

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, MAIN, Node, Pod, faults};

const ANSWERS: &str = "/pod_resources";

#[test]
fn kubelet_1_33_lists_a_completed_pod() -> Result<()> {
    let node = Node::builder("1.33.4").with_exclusive_cpus().start()?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    agent.wait_for_detectors(&["stale_pod_resources"])?;

    // Between restarts a pod rightly keeps its CPU, so the kubelet is not even asked.
    node.apply(&Pod::new("crashing").with_exclusive_cpu().command(&["false"]))?;
    node.wait_for_restarts("crashing", MAIN, 1)?;
    agent.outlast_stale_after()?;
    assert!(agent.observations(ANSWERS).is_empty());
    node.delete("crashing")?;
    node.wait_until_gone("crashing")?;

    faults::stale_pod_resources(&node, "completed")?;

    let finding = agent.wait_for_finding("stale_pod_resources")?;
    finding.assert_on_pod(&node, "completed")?;
    finding.assert_evidence(json!({ "phase": "Succeeded" }))?;
    assert_eq!(finding.evidence["cpus"].as_array().map(Vec::len), Some(1));
    node.delete("completed")?;
    agent.wait_until_closed(&finding)?;
    agent.assert_sole(&finding)
}

#[test]
fn kubelet_1_34_does_not() -> Result<()> {
    let node = Node::builder("1.34.3").with_exclusive_cpus().start()?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    agent.wait_for_detectors(&["stale_pod_resources"])?;

    faults::stale_pod_resources(&node, "completed")?;

    assert_eq!(agent.wait_for_observation(ANSWERS, |_| true)?["holdings"], json!([]));
    agent.assert_only(&[])
}
