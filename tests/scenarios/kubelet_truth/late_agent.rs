//! An agent that comes in the middle of an incident.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use testbed::cni::FaultyPlugin;
use testbed::cri::Fate;
use testbed::{Agent, Component, MAIN, Node, Pod};

use super::wait_for_call;

#[test]
fn calls_and_a_relist_that_were_already_stuck_are_found_and_a_failed_attach_is_retried() -> Result<()> {
    // With no timeout that a test could outlast, the kubelet tries nothing again.
    let patient = json!({ "runtimeRequestTimeout": "1h" });
    let node = Node::builder("1.34.3").with_cri_proxy().kubelet_config(patient).without_kubelet().start()?;
    let plugin = FaultyPlugin::install(&node)?;
    node.start(Component::Kubelet)?;
    let agent = a_hung_teardown_is_found_again_and_a_slow_stop_is_not(&node, &plugin)?;
    let agent = a_relist_that_is_under_way_is_seen_to_fail(&node, &agent)?;
    an_attach_that_runs_out_of_descriptors_is_retried(&node, &agent)
}

fn a_hung_teardown_is_found_again_and_a_slow_stop_is_not(node: &Node, plugin: &FaultyPlugin) -> Result<Agent> {
    let first = Agent::on(node).logging_observations().watch()?;
    node.run_pods(&[Pod::new("leaving"), Pod::new("slow").slow_to_stop(Duration::from_secs(600))])?;
    let slow = json!({ "container": node.container_id("slow", MAIN)? });
    let hang = plugin.hang("DEL")?;
    node.delete("slow")?;
    node.delete("leaving")?;
    wait_for_call(&first, "StopContainer", |call| call["target"] == slow)?;
    let teardown = wait_for_call(&first, "StopPodSandbox", |call| call["target"].is_object())?;
    first.kill()?;

    let agent = Agent::on(node).logging_observations().watch()?;
    assert_eq!(wait_for_call(&agent, "StopPodSandbox", |_| true)?["target"], teardown["target"]);
    let stop = wait_for_call(&agent, "StopContainer", |_| true)?;
    assert_eq!((&stop["target"], &stop["grace"]["secs"]), (&slow, &json!(600)));
    let stuck = agent.wait_for_finding("runtime_call_stuck")?;
    stuck.assert_evidence(json!({ "call": "StopPodSandbox" }))?;
    stuck.assert_on_pod(node, "leaving")?;

    drop(hang);
    node.wait_until_gone("leaving")?;
    agent.wait_until_closed(&stuck)?;
    agent.assert_sole(&stuck)?;
    Ok(agent)
}

fn a_relist_that_is_under_way_is_seen_to_fail(node: &Node, earlier: &Agent) -> Result<Agent> {
    let proxy = node.cri_proxy()?;
    let before = earlier.observations("/kubelet/unfinished");
    proxy.treat_replies("ListPodSandbox", Fate::Hold);
    earlier
        .wait_for_observation("/kubelet/unfinished", |now| !now["relist_began"].is_null() && !before.contains(now))?;
    earlier.kill()?;

    let agent = Agent::on(node).logging_observations().start()?;
    let found = agent.wait_for_observation("/kubelet/unfinished", |now| !now["relist_began"].is_null())?;
    let began = &found["relist_began"];
    let listing = wait_for_call(&agent, "ListPodSandbox", |_| true)?;
    agent.wait_for_finding("relist_stalled")?;
    proxy.treat_replies("ListPodSandbox", Fate::Break);
    agent.wait_for_observation("/kubelet/call_failed", |failed| failed["began"] == listing["began"])?;
    agent.wait_for_observation("/kubelet/relist", |relist| *relist == json!({ "began": began, "succeeded": false }))?;
    proxy.heal();
    Ok(agent)
}

fn an_attach_that_runs_out_of_descriptors_is_retried(node: &Node, earlier: &Agent) -> Result<()> {
    /// Enough to find the kubelet, and too few for its probes.
    const SPARE_DESCRIPTORS: u64 = 16;
    earlier.kill()?;
    node.stop(Component::Kubelet)?;
    let agent = Agent::on(node).patient().start()?;
    let pid = Pid::from_raw(agent.host_pid().try_into()?).context("the agent has no PID")?;
    let open = fs::read_dir(format!("/proc/{}/fd", agent.host_pid()))?.count() as u64;
    let usual = rustix::process::getrlimit(Resource::Nofile);
    prlimit(Some(pid), Resource::Nofile, Rlimit { current: Some(open + SPARE_DESCRIPTORS), ..usual })?;
    node.start(Component::Kubelet)?;
    agent.wait_for_log("until a retry succeeds")?;
    prlimit(Some(pid), Resource::Nofile, usual)?;
    agent.wait_for_sources(&["kubelet"])?;
    agent.wait_for_relists(2)
}
