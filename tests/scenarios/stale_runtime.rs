//! A stopped shim never reaps its container, so every layer goes on saying that it runs.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, LAYERS, MAIN, NODE_NAME, Node, Phase, Pod, Signal, wait};

/// Its main thread is a zombie while the process lives on. CRI-O would take it for dead, so there it is a plain pod.
pub fn headless(node: &Node, name: &str) -> Pod {
    let pod = Pod::new(name).once();
    if node.is_crio() { pod } else { pod.leader_exits_first(3, Duration::from_secs(9999), 0) }
}

#[test]
fn a_stopped_shim_is_blamed_on_the_runtime_alone() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).watch()?;
    node.run_pods(&["victim", "headless"].map(|name| headless(&node, name)))?;
    agent.expect_lag_samples(LAYERS, "start", 2)?;

    let shim = node.signal_shim("victim", MAIN, Signal::STOP)?;
    node.signal_container("victim", MAIN, Signal::KILL)?;

    let finding = agent.wait_for_finding("stale_runtime")?;
    finding.assert_on_container(&node, "victim", MAIN)?;
    finding
        .assert_evidence(json!({ "kernel_exit_code": 137, "runtime_state": "running", "cache_state": "running" }))?;
    assert_eq!(finding.layer.as_deref(), Some("runtime"));
    let line = agent.wait_for_log("finding opened")?;
    let printed = &crate::why::json(&agent, &["findings"])?[0];
    assert!(line.contains(r#""kernel_exit_code":137"#) && printed["node"] == NODE_NAME, "{line}");
    for field in ["uid", "node", "severity", "cause"] {
        assert!(line.contains(&printed[field].to_string()), "{field} is not in {line}");
    }

    let latecomer = Agent::on(&node).beside_others().watch()?;
    let found_late = latecomer.wait_for_finding("stale_runtime")?;
    found_late.assert_on_container(&node, "victim", MAIN)?;
    // It must ask the runtime by itself, and not wait the minute until a worker reads the cache.
    assert!(latecomer.metric("plegwatch_relists_total", &[])? < 30.0 + 10.0 * f64::from(wait::slowdown()));
    assert!(agent.is_enabled("stale_cache")? && agent.is_enabled("stale_api")?);

    node.signal(shim, Signal::CONT)?;
    node.wait_for_phase("victim", Phase::Failed)?;
    for (agent, finding) in [(agent, finding), (latecomer, found_late)] {
        agent.wait_until_closed(&finding)?;
        agent.wait_until_settled()?;
        agent.assert_sole(&finding)?;
    }
    Ok(())
}
