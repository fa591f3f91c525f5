//! Real bugs of kubelet 1.31 under the Evented PLEG, and the same steps on 1.32, which has traded them for another.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, MAIN, Node, Pleg, Pod, faults};

#[test]
fn kubelet_1_31_has_three_bugs_and_an_upgrade_closes_them() -> Result<()> {
    let node = Node::builder("1.31.4").pleg(Pleg::Evented).start()?;
    let agent = Agent::on(&node).watch()?;
    faults::unit_mismatch(&node, "victim")?;
    node.run_pods(&[Pod::new("debugged"), Pod::new("bystander")])?;
    faults::status_resync_loop(&node, "debugged")?;
    faults::stale_cache(&node, "victim")?;

    let units = agent.wait_for_finding("unit_mismatch")?;
    units.assert_evidence(json!({
        "at_fault": "kubelet", "field": "ContainerEventResponse.created_at", "sent_as": "nanoseconds", "read_as": "seconds",
    }))?;
    let stale = agent.wait_for_finding("stale_cache")?;
    stale.assert_on_container(&node, "victim", MAIN)?;
    stale.assert_evidence(json!({ "kernel_exit_code": 137, "runtime_state": "exited", "cache_state": "running" }))?;
    assert!(agent.metric("plegwatch_cache_writes_total", &[("writer", "generic"), ("result", "refused")])? > 0.0);
    assert!(agent.metric("plegwatch_oldest_pending_seconds", &[("layer", "cache")])? >= 10.0);
    assert_eq!(agent.metric("plegwatch_finding_info", &[("kind", "stale_cache"), ("pod", "victim")])?, 1.0);
    let resync = agent.wait_for_finding("status_resync_loop")?;
    resync.assert_on_pod(&node, "debugged")?;

    // A new agent learns a cache entry when its worker reads it. A change to the pod spares the minute's wait for that.
    let latecomer = Agent::on(&node).beside_others().watch()?;
    node.touch("victim")?;
    latecomer.wait_for_finding("stale_cache")?.assert_on_container(&node, "victim", MAIN)?;

    node.upgrade_kubelet("1.32.3")?;
    for finding in [&units, &stale, &resync] {
        assert!(agent.wait_until_closed(finding)?.closed_at.is_some());
        assert_eq!(agent.metric("plegwatch_findings_total", &[("kind", &finding.kind)])?, 1.0);
        assert_eq!(agent.metric("plegwatch_findings_open", &[("kind", &finding.kind)])?, 0.0);
    }
    // By the luck of timing, the old kubelet may also start each pod's container twice, and the new one block its workers.
    let possible = [&["duplicate_container"; 3][..], &["worker_blocked"]].concat();
    agent.assert_none_but(&["unit_mismatch", "stale_cache", "status_resync_loop"], &possible)
}

#[test]
fn kubelet_1_32_only_blocks_workers_and_only_until_it_falls_back() -> Result<()> {
    let node = Node::builder("1.32.3").pleg(Pleg::Evented).start()?;
    let agent = Agent::on(&node).stale_after(Duration::from_secs(30)).watch()?;
    agent.wait_for_all_detectors()?;
    faults::unit_mismatch(&node, "victim")?;
    node.run_pod(&Pod::new("debugged"))?;
    faults::status_resync_loop(&node, "debugged")?;
    faults::blocked_workers(&node)?;

    let blocked = agent.wait_for_finding("worker_blocked")?;
    assert_eq!(blocked.pod, None);
    let waits: Vec<f64> = serde_json::from_value(blocked.evidence["waits_seconds"].clone())?;
    assert!(!waits.is_empty() && waits.iter().all(|wait| *wait >= 3.0), "{waits:?}");
    agent.wait_for_pleg_mode("evented")?;
    assert_eq!(agent.metric("plegwatch_pleg_fallback", &[])?, 0.0);
    assert!(agent.metric("plegwatch_cache_writes_total", &[("writer", "evented"), ("result", "accepted")])? > 0.0);

    faults::stale_cache(&node, "victim")?;
    node.wait_for_restarts("victim", MAIN, 1)?;
    agent.wait_for_pleg_mode("generic")?;
    assert_eq!(agent.metric("plegwatch_pleg_mode", &[("mode", "evented")])?, 0.0);
    assert_eq!(agent.metric("plegwatch_pleg_fallback", &[])?, 1.0);
    agent.wait_until_closed(&blocked)?;

    agent.outlast_resync_loop()?;
    agent.wait_until_settled()?;
    agent.assert_sole(&blocked)
}
