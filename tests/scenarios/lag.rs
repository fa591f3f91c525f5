//! One lag sample for each container, transition and layer, of a believable size.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use testbed::{Agent, LAYERS, MAIN, Node, Pod, Signal};

const RELIST_PERIOD: Duration = Duration::from_secs(1);

#[test]
fn twenty_exits_give_twenty_samples_of_half_a_relist_period() -> Result<()> {
    const EXITS: u32 = 20;
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).patient().watch()?;
    let pods: Vec<_> = (0..EXITS).map(|number| Pod::new(&format!("pod-{number}")).once()).collect();
    node.run_pods(&pods)?;
    agent.expect_lag_samples(LAYERS, "start", EXITS)?;

    // Each sample marks a relist, so a growing pause after it spreads the exits over the period.
    let mut waited = Duration::ZERO;
    for (earlier, pod) in (0..).zip(&pods) {
        thread::sleep(RELIST_PERIOD * earlier / EXITS);
        let killed = Instant::now();
        node.signal_container(pod.name(), MAIN, Signal::KILL)?;
        agent.expect_lag_samples(&["cache"], "exit", earlier + 1)?;
        waited += killed.elapsed();
    }
    agent.wait_for_relists(3)?;
    agent.expect_lag_samples(LAYERS, "exit", EXITS)?;

    let mean = |layer| {
        let sum = agent.metric("plegwatch_lag_seconds_sum", &[("layer", layer), ("transition", "exit")]);
        sum.map(|sum| sum / f64::from(EXITS))
    };
    let (runtime, cache, api) = (mean("runtime")?, mean("cache")?, mean("api")?);
    println!("mean exit lag: runtime {runtime:.3} s, cache {cache:.3} s, api {api:.3} s");
    assert!(0.0 < runtime && runtime <= cache && cache <= api);
    assert!((0.2..=(waited / EXITS).as_secs_f64()).contains(&cache), "the test waited {waited:?} in all");
    agent.wait_for_pleg_mode("generic")?;
    assert_eq!(agent.metric("plegwatch_pleg_fallback", &[])?, 0.0);
    agent.wait_until_settled()?;
    agent.assert_only(&[])
}

#[test]
fn every_container_of_a_crowded_pod_and_of_a_static_pod_is_measured() -> Result<()> {
    const CROWD: u32 = 40;
    let node = Node::builder("1.33.4").start()?;
    // The testbed's agent shares a cgroup with a runc for each container, and one that is starved takes no samples.
    let agent = Agent::on(&node).wrapper(&["nice", "--adjustment=-15"]).patient().watch()?;

    let names: Vec<_> = (1..CROWD).map(|number| format!("c{number}")).collect();
    node.run_pod(&names.iter().fold(Pod::new("crowded").once(), |pod, name| pod.container(name, &[])))?;
    agent.expect_lag_samples(LAYERS, "start", CROWD)?;
    for name in names.iter().map(String::as_str).chain([MAIN]) {
        node.signal_container("crowded", name, Signal::KILL)?;
    }
    agent.expect_lag_samples(LAYERS, "exit", CROWD)?;

    // The API knows it under another UID than the kernel and the kubelet do.
    let mirror = node.add_static_pod(&Pod::new("static").once())?;
    node.wait_until_running(&mirror)?;
    agent.expect_lag_samples(LAYERS, "start", CROWD + 1)?;
    node.signal_container(&mirror, MAIN, Signal::KILL)?;
    agent.expect_lag_samples(LAYERS, "exit", CROWD + 1)?;

    assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
    agent.wait_until_settled()?;
    agent.assert_only(&[])
}
