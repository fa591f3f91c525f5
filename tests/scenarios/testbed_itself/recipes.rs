//! The recipes really provoke their bugs, by the kubelet's own account.

use anyhow::{Result, ensure};
use testbed::{Component, MAIN, Node, Pleg, Pod, faults, wait};

fn wait_for_count(awaited: &str, least: f64, count: impl Fn() -> Result<f64>) -> Result<()> {
    let before = count()?;
    wait::until(awaited, || {
        let since = count()? - before;
        ensure!(since >= least, "{since} of {least}");
        Ok(())
    })
}

#[test]
fn kubelet_1_31_has_all_three_bugs() -> Result<()> {
    let node = Node::builder("1.31.4").pleg(Pleg::Evented).kubelet_flag("--vmodule=status_manager=3").start()?;

    // The kubelet takes its own time minus the event's as the latency, which is then far below zero.
    faults::unit_mismatch(&node, "victim")?;
    let latency = node.kubelet_metrics()?.value("kubelet_evented_pleg_connection_latency_seconds_sum", &[])?;
    println!("latency {latency}");

    node.run_pod(&Pod::new("debugged"))?;
    faults::status_resync_loop(&node, "debugged")?;
    let reconciles = || {
        let log = node.log(Component::Kubelet);
        let lines = log.lines().filter(|line| line.contains("reconciliation should be triggered"));
        Ok(lines.filter(|line| line.contains("default/debugged")).count() as f64)
    };
    wait_for_count("three reconciles of one status", 3.0, reconciles)?;

    let process = faults::stale_cache(&node, "victim")?;
    let relists = || node.kubelet_metrics()?.value("kubelet_pleg_relist_duration_seconds_count", &[]);
    wait_for_count("ten relists", 10.0, relists)?;
    let status = node.container_status("victim", MAIN)?;
    assert!(!node.is_alive(process));
    assert!(status["state"]["running"].is_object() && status["restartCount"] == 0, "{status}");
    Ok(())
}

#[test]
fn kubelet_1_32_restarts_the_container() -> Result<()> {
    let node = Node::builder("1.32.3").pleg(Pleg::Evented).start()?;
    node.run_pod(&Pod::new("victim"))?;
    faults::stale_cache(&node, "victim")?;
    node.wait_for_container("victim", MAIN, "to restart", |status| status["restartCount"] == 1).map(drop)
}
