//! A restarted kubelet rejects a pod before the probes are on.

use anyhow::Result;
use testbed::{Agent, Component, LAYERS, NODE_NAME, Node};

use super::answers::expect;
use super::cases::{self, Case};

/// The agent is frozen meanwhile, so it hears neither the rejection nor the stop.
#[test]
fn a_rejection_by_a_new_kubelet_is_named_though_its_event_was_missed() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.kubectl(&["label", "node", NODE_NAME, "pool=blue"])?;
    let agent = Agent::on(&node).patient().watch()?;
    let case = Case { words: &["a restarted kubelet did not admit the pod again"], ..cases::readmitted() };
    node.run_pod(&case.pod)?;
    agent.expect_lag_samples(LAYERS, "start", 1)?;
    node.kubectl(&["label", "node", NODE_NAME, "pool-"])?;
    agent.freeze()?;
    node.restart(Component::Kubelet)?;
    // It may stay Failed, with its reason, but mostly the kubelet calls it a success.
    node.wait_for_pod(case.pod.name(), "to end", |pod| pod["status"]["phase"] != "Running")?;
    agent.thaw()?;
    expect(&agent, &case)
}
