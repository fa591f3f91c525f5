//! The probe on the kubelet's recorder of Events neither changes an Event nor holds one back.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, MAIN, Node, Pod, churn, wait};

#[test]
fn events_reach_the_api_whole_beside_an_agent_that_runs_is_frozen_and_is_killed() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let unwatched = failed_probes_message(&node, "alone")?;

    let agent = Agent::on(&node).patient().logging_observations().flags(&["--ring-kib=8"]).watch()?;
    assert_eq!(failed_probes_message(&node, "watched")?, unwatched);
    agent.wait_for_observation("/kubelet/raised", |event| event["reason"] == "Unhealthy")?;

    // The churn fills the ring, so the probe then has nowhere to put an Event.
    agent.freeze()?;
    churn::round(&node, 6)?;
    assert_eq!(failed_probes_message(&node, "frozen")?, unwatched);
    agent.thaw()?;
    agent.wait_for_metric("plegwatch_lost_events_total", &[("stage", "kubelet_ring")], |lost| lost > 0.0)?;

    agent.kill()?;
    assert_eq!(failed_probes_message(&node, "afterwards")?, unwatched);
    assert_eq!(node.process(Component::Kubelet)?.exit_status(), None);
    assert_eq!(node.probed_bytes()?, 0);
    Ok(())
}

/// Leaves a pod that raises an Event each second, with a message longer than any record. Returns that as the API has it.
fn failed_probes_message(node: &Node, name: &str) -> Result<String> {
    let script = "for word in $(seq 150); do echo -n \"word-$word \"; done; echo -n end; exit 1";
    let probe = json!({ "exec": { "command": ["sh", "-c", script] }, "periodSeconds": 1, "timeoutSeconds": 60 });
    node.apply(&Pod::new(name).merge_container(MAIN, json!({ "readinessProbe": probe })))?;
    let selector = format!("--field-selector=involvedObject.name={name},reason=Unhealthy");
    wait::until(&format!("three Events of {name}"), || {
        let events: Value = serde_json::from_str(&node.kubectl(&["get", "events", &selector, "--output=json"])?)?;
        let event = &events["items"][0];
        ensure!(event["count"].as_u64() >= Some(3), "{events}");
        let message = event["message"].as_str().context("it has no message")?;
        ensure!(message.ends_with("word-150 end"), "{message}");
        Ok(message.to_owned())
    })
}
