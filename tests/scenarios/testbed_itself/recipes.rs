//! The recipes really provoke their bugs, by the kubelet's own account.

use anyhow::Result;
use testbed::{Component, MAIN, Node, Pleg, Pod, faults, wait};

/// The unit mismatch shows nowhere from outside, but the frozen entry is its consequence.
#[test]
fn kubelet_1_31_loops_on_a_status_and_misses_a_death() -> Result<()> {
    let node = Node::builder("1.31.4").pleg(Pleg::Evented).kubelet_flag("--vmodule=status_manager=3").start()?;
    faults::unit_mismatch(&node, "victim")?;
    node.run_pod(&Pod::new("debugged"))?;
    faults::status_resync_loop(&node, "debugged")?;
    let process = faults::stale_cache(&node, "victim")?;

    let reconciles = || {
        let log = node.log(Component::Kubelet);
        let lines = log.lines().filter(|line| line.contains("reconciliation should be triggered"));
        Ok(lines.filter(|line| line.contains("default/debugged")).count() as f64)
    };
    let relists = || node.kubelet_metrics()?.value("kubelet_pleg_relist_duration_seconds_count", &[]);
    let (earlier_reconciles, earlier_relists) = (reconciles()?, relists()?);
    wait::for_count("more reconciles of one status", earlier_reconciles + 3.0, reconciles)?;
    wait::for_count("more relists", earlier_relists + 10.0, relists)?;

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
