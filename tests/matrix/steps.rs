//! Every recipe for a bug that depends on the kubelet's version.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use testbed::{Agent, Component, Finding, LAYERS, MAIN, Node, Pleg, Pod, faults};

use crate::setup::Setup;

/// Returns the kinds of the findings that opened, once each is known to be right.
pub fn run(setup: &Setup) -> Result<BTreeSet<String>> {
    let builder = Node::builder(setup.kubelet).pleg(setup.pleg).containerd(setup.containerd);
    let node = builder.oci_runtime(setup.oci_runtime).with_exclusive_cpus().start()?;
    let agent = Agent::on(&node).stale_after(Duration::from_secs(20)).logging_observations().watch()?;
    agent.wait_for_all_detectors()?;
    assert_versions(setup, &agent)?;

    crate::stages::check(&node, &agent)?;
    faults::unit_mismatch(&node, "victim")?;
    node.run_pod(&Pod::new("debugged"))?;
    faults::status_resync_loop(&node, "debugged")?;
    faults::blocked_workers(&node)?;
    faults::stale_cache(&node, "victim")?;
    // An exit from before the agent has reconnected would give no sample of the runtime's lag.
    agent.wait_for_log("runtime source is down")?;
    agent.wait_for_all_detectors()?;
    // Last, because admitting another pod would clear it.
    faults::stale_pod_resources(&node, "completed")?;

    agent.outlast_resync_loop()?;
    agent.wait_for_observation("/pod_resources", |_| true)?;
    let bugs = Vec::from_iter(setup.known_bugs());
    for kind in &bugs {
        agent.wait_for_finding(kind)?;
    }
    if !bugs.contains(&"stale_cache") {
        node.wait_for_restarts("victim", MAIN, 1)?;
        agent.wait_until_settled()?;
    }
    assert_measured(setup, &agent)?;

    let mut findings = agent.findings()?;
    if setup.may_start_containers_twice() {
        for duplicate in findings.extract_if(.., |finding| finding.kind == "duplicate_container") {
            assert_kubelet_started_both(&node, &duplicate);
        }
    }
    assert_eq!(findings.len(), bugs.len(), "expected only {bugs:?}, and got {findings:#?}");
    for finding in &findings {
        match finding.kind.as_str() {
            "stale_cache" => finding.assert_on_container(&node, "victim", MAIN)?,
            "status_resync_loop" => finding.assert_on_pod(&node, "debugged")?,
            "stale_pod_resources" => finding.assert_on_pod(&node, "completed")?,
            _ => assert_eq!(finding.pod, None),
        }
    }
    Ok(findings.into_iter().map(|finding| finding.kind).collect())
}

/// By containerd's log, both had started before either had exited.
fn assert_kubelet_started_both(node: &Node, duplicate: &Finding) {
    let ids = [0, 1].map(|copy| duplicate.evidence["copies"][copy]["container_id"].as_str().unwrap_or("no ID"));
    let log = node.log(Component::Runtime);
    let is_exit = |line: &str| line.contains("exit event") && ids.iter().any(|id| line.contains(id));
    for id in ids {
        let mut before_any_exit = log.lines().take_while(|line| !is_exit(line));
        assert!(before_any_exit.any(|line| line.contains("StartContainer for") && line.contains(id)), "{duplicate:#?}");
    }
}

fn assert_versions(setup: &Setup, agent: &Agent) -> Result<()> {
    let metrics = agent.metrics()?;
    let kubelet = format!("v{}", setup.kubelet);
    let info = metrics.matching("plegwatch_node_info", &[("kubelet_version", &kubelet), ("runtime", "containerd")]);
    let runtime = info.first().map(|info| info.labels["runtime_version"].trim_start_matches('v'));
    let is_right = runtime.is_some_and(|version| version.starts_with(setup.containerd_series()));
    assert!(is_right, "{:?}", metrics.matching("plegwatch_node_info", &[]));
    Ok(())
}

fn assert_measured(setup: &Setup, agent: &Agent) -> Result<()> {
    for layer in LAYERS {
        for transition in ["start", "exit"] {
            let labels = [("layer", *layer), ("transition", transition)];
            assert!(agent.metric("plegwatch_lag_seconds_count", &labels)? > 0.0, "{labels:?}");
        }
    }
    assert_eq!(agent.metric("plegwatch_pleg_fallback", &[])? == 1.0, setup.pleg == Pleg::Evented);
    assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
    Ok(())
}
