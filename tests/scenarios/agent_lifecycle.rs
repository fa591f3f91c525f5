//! The agent joins a running node, follows its kubelet, and leaves without a trace.

use anyhow::Result;
use serde_json::Value;
use testbed::{Agent, Component, LAYERS, MAIN, Node, Pod, Signal};

#[test]
fn it_picks_up_running_containers_follows_the_kubelet_and_stops_cleanly() -> Result<()> {
    let node = Node::builder("1.33.4").start()?;
    node.run_pod(&Pod::new("earlier").once())?;
    let agent = Agent::on(&node).patient().env("PLEGWATCH_LOG_FORMAT", "json").watch()?;
    assert_eq!(agent.get("/healthz")?.status, 200);
    let probes = node.probed_bytes()?;
    assert!(probes > 0);

    agent.wait_for_relists(2)?;
    node.signal_container("earlier", MAIN, Signal::KILL)?;
    agent.expect_lag_samples(LAYERS, "exit", 1)?;
    // Nobody saw it start.
    agent.expect_lag_samples(LAYERS, "start", 0)?;

    node.stop(Component::Kubelet)?;
    agent.wait_until_down("kubelet")?;
    assert!(!agent.is_enabled("stale_cache")?);
    node.start(Component::Kubelet)?;
    agent.wait_for_all_detectors()?;
    node.run_and_kill("after-restart")?;
    agent.expect_lag_samples(LAYERS, "exit", 2)?;
    assert_eq!(node.probed_bytes()?, probes);

    // Functions take other arguments in this one, and fields have moved.
    node.upgrade_kubelet("1.34.3")?;
    agent.wait_for_metric("plegwatch_node_info", &[("kubelet_version", "v1.34.3")], |info| info == 1.0)?;
    // The version shows before the probes are on, while the detectors may still be enabled for the kubelet before.
    agent.wait_for_log("probes on kubelet v1.34.3")?;
    agent.wait_for_all_detectors()?;
    node.run_and_kill("after-upgrade")?;
    agent.expect_lag_samples(LAYERS, "exit", 3)?;
    agent.wait_until_settled()?;
    agent.assert_only(&[])?;

    assert_eq!(agent.terminate()?.code(), Some(0));
    assert_eq!(node.probed_bytes()?, 0);
    assert!(!node.host_path("/run/plegwatch/agent.sock").exists());
    let lines = agent.log().lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    assert!(lines.iter().all(|line| ["timestamp", "level", "message"].iter().all(|key| line[key].is_string())));
    assert_eq!(lines.last().map(|line| &line["message"]), Some(&"stopped".into()));
    node.run_and_kill("unwatched")
}
