//! The demo's scenario, which rests on the probes in the kubelet.

use anyhow::{Result, ensure};
use testbed::{Agent, Finding, MAIN, Node, Pleg, Pod, faults};

pub fn are_found(node: &Node) -> Result<()> {
    node.switch_pleg(Pleg::Evented)?;
    let agent = Agent::on(node).watch()?;

    node.apply(&Pod::new("worker"))?;
    faults::unit_mismatch(node, "web")?;
    let mismatch = agent.wait_for_finding("unit_mismatch")?;
    ensure!(mismatch.pod.is_none(), "a fault of the node is laid on a pod: {mismatch:?}");

    node.wait_until_running("worker")?;
    faults::status_resync_loop(node, "worker")?;
    let web = node.container_id("web", MAIN)?;
    faults::stale_cache(node, "web")?;
    // Under emulation other containers can be truly stale for a while. Only this one stays so.
    let is_about_web = |finding: &Finding| finding.container_id.as_ref() == Some(&web) && finding.open;
    let stale = agent.wait_for_finding_where("the stale cache entry of `web`", |finding| {
        finding.kind == "stale_cache" && is_about_web(finding)
    })?;
    ensure!(stale.pod.as_deref() == Some("web"), "the wrong pod: {stale:?}");
    let resync = agent.wait_for_finding("status_resync_loop")?;
    ensure!(resync.pod.as_deref() == Some("worker"), "the wrong pod: {resync:?}");
    Ok(())
}
