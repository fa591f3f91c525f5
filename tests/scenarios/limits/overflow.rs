//! More than the ring buffer and the maps can hold.

use anyhow::{Result, ensure};
use testbed::cri::Fate;
use testbed::{Agent, LAYERS, MAIN, Node, Phase, Pod, Signal, churn, wait};

fn expect_losses(agent: &Agent, stages: [&str; 2]) -> Result<()> {
    for stage in stages {
        agent.wait_for_metric("plegwatch_lost_events_total", &[("stage", stage)], |lost| lost > 0.0)?;
    }
    wait::until("every record to be accounted for", || {
        let metrics = agent.metrics()?;
        let [produced, consumed] =
            ["produced", "consumed"].map(|side| metrics.value("plegwatch_ring_records_total", &[("side", side)]));
        let [kernel, kubelet] = ["kernel_ring", "kubelet_ring"]
            .map(|stage| metrics.value("plegwatch_lost_events_total", &[("stage", stage)]));
        let (produced, accounted) = (produced?, consumed? + kernel? + kubelet?);
        ensure!(produced == accounted, "{produced} were produced, and {accounted} consumed or lost");
        Ok(())
    })
}

/// Nothing false was found, and a new container's life is followed through every layer.
fn expect_recovery(node: &Node, agent: &Agent) -> Result<()> {
    agent.wait_for_tracked_cgroups(0.0)?;
    agent.wait_until_settled()?;
    let samples =
        |layer: &str| agent.metric("plegwatch_lag_seconds_count", &[("layer", layer), ("transition", "exit")]);
    let before = LAYERS.iter().map(|layer| samples(layer)).collect::<Result<Vec<_>>>()?;
    node.run_and_kill("afterwards")?;
    for (layer, before) in LAYERS.iter().zip(before) {
        wait::for_count(&format!("a new sample of the {layer}'s lag"), before + 1.0, || samples(layer))?;
    }
    agent.assert_only(&[])
}

#[test]
fn an_overflowing_ring_loses_countably_and_accuses_nobody() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).flags(&["--ring-kib=8"]).watch()?;
    node.run_pod(&Pod::new("dies-unseen").once())?;
    agent.expect_lag_samples(LAYERS, "start", 1)?;

    agent.freeze()?;
    churn::round(&node, 6)?;
    node.run_pod(&Pod::new("starts-unseen"))?;
    node.signal_container("dies-unseen", MAIN, Signal::KILL)?;
    node.wait_for_phase("dies-unseen", Phase::Failed)?;
    agent.thaw()?;

    expect_losses(&agent, ["kernel_ring", "kubelet_ring"])?;
    agent.wait_for_tracked_cgroups(2.0)?;
    agent.outlast_stale_after()?;
    node.delete("starts-unseen")?;
    expect_recovery(&node, &agent)
}

#[test]
fn full_maps_lose_countably_and_accuse_nobody() -> Result<()> {
    let node = Node::builder("1.34.3").with_cri_proxy().start()?;
    let agent =
        Agent::on(&node).stale_after(std::time::Duration::from_secs(20)).flags(&["--max-containers=4"]).watch()?;
    let pods: Vec<_> = (0..8).map(|number| Pod::new(&format!("pod-{number}"))).collect();

    // The proxy holds the calls, so that more are unfinished at once than there is room for.
    node.cri_proxy()?.treat_replies("CreateContainer", Fate::Hold);
    node.apply_all(&pods)?;
    agent.wait_for_metric("plegwatch_lost_events_total", &[("stage", "kubelet_map")], |lost| lost > 0.0)?;
    node.cri_proxy()?.heal();
    pods.iter().try_for_each(|pod| node.wait_until_running(pod.name()))?;
    expect_losses(&agent, ["kernel_map", "kubelet_map"])?;
    agent.wait_for_tracked_cgroups(16.0)?;
    for map in ["cgroups", "inits"] {
        agent.wait_for_metric("plegwatch_map_entries", &[("map", map)], |entries| entries == 4.0)?;
    }

    // Most of these exits reach no program, so the kernel seems to contradict every layer.
    pods.iter().try_for_each(|pod| node.signal_container(pod.name(), MAIN, Signal::KILL).map(drop))?;
    agent.outlast_stale_after()?;
    pods.iter().try_for_each(|pod| node.delete(pod.name()))?;
    expect_recovery(&node, &agent)
}
