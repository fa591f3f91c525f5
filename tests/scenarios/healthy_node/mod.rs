//! A healthy node opens nothing, whatever it runs and whatever is restarted, and leaves nothing in the agent's tables.

mod pods;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::cri::Fate;
use testbed::{Agent, Component, MAIN, Node, Phase, Pod, Signal, wait};

const STALE_AFTER: Duration = Duration::from_secs(20);
const LEASE_RETRY: Duration = Duration::from_secs(7);

#[test]
fn odd_pods_and_restarts_open_nothing_and_leave_nothing() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let watch = || Agent::on(&node).beside_others().stale_after(STALE_AFTER).watch();
    let (veteran, restarted) = (watch()?, watch()?);
    veteran.wait_for_all_detectors()?;

    let static_pod = Pod::new("static");
    let mirror = node.add_static_pod(&static_pod)?;
    node.apply_all(&pods::looping(&node))?;
    node.apply_all(&pods::ending(&node).into_iter().map(|(pod, _)| pod).collect::<Vec<_>>())?;
    node.run_pods(&pods::lasting())?;
    node.wait_until_running(&mirror)?;
    pods::ending(&node).iter().try_for_each(|(pod, phase)| node.wait_for_phase(pod.name(), *phase))?;
    pods::looping(&node).iter().try_for_each(|pod| node.wait_for_restarts(pod.name(), MAIN, 1))?;
    node.debug("plain", "debugger")?;

    // Each is down while a container dies. A new kubelet starts the crash loops afresh, and beside them an API server on
    // an emulated CPU gives up its own start, so that goes first.
    let mut true_outage: &[_] = &[];
    for (component, pod) in
        [(Component::ApiServer, "shared-pids"), (Component::Kubelet, "wrapped"), (Component::Runtime, "host-pids")]
    {
        wait::for_spare_cpu()?;
        let (process, stopped) = (node.container_pid(pod, MAIN)?, Instant::now());
        node.stop(component)?;
        node.signal(process, Signal::KILL)?;
        node.start(component)?;
        // On a busy machine the API server can be away for all of `--stale-after`, with the kubelet's pause between tries.
        if component == Component::ApiServer && stopped.elapsed() + LEASE_RETRY >= wait::stretched(STALE_AFTER) {
            true_outage = &["node_not_ready"];
        }
        node.wait_for_restarts(pod, MAIN, 1)?;
        veteran.wait_for_all_detectors()?;
    }
    restarted.assert_none_but(&[], true_outage)?;
    restarted.kill()?;
    let restarted = watch()?;
    node.delete("slow-to-stop")?;
    node.force_delete("forced")?;
    restarted.outlast_stale_after()?;

    node.remove_static_pod(&static_pod)?;
    node.delete_all()?;
    for agent in [veteran, restarted] {
        wait_for_empty_tables(&agent)?;
        agent.wait_for_all_detectors()?;
        assert!(agent.metric("plegwatch_lag_seconds_count", &[("layer", "cache"), ("transition", "exit")])? >= 10.0);
        assert_eq!(agent.metric("plegwatch_oldest_pending_seconds", &[])?, 0.0);
        assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
        agent.assert_none_but(&[], true_outage)?;
    }
    Ok(())
}

/// A relist may be under way at any one scrape, but not at all of them.
fn wait_for_empty_tables(agent: &Agent) -> Result<()> {
    wait::until("the agent's tables to be empty", || {
        let metrics = agent.metrics()?;
        // The kubelet and the runtime are watched as shims are.
        ensure!(metrics.sum("plegwatch_map_entries", &[("map", "shims")])? == 2.0, "it does not watch just those two");
        for (name, left) in [("plegwatch_tracked", 0.0), ("plegwatch_map_entries", 2.0)] {
            ensure!(metrics.sum(name, &[])? == left, "{:?}", metrics.matching(name, &[]));
        }
        Ok(())
    })
}

/// Workers wait here as long as they do for the Evented PLEG's tick.
#[test]
fn slow_relists_show_in_the_histogram_and_block_no_worker() -> Result<()> {
    let node = Node::builder("1.34.3").with_cri_proxy().start()?;
    let agent = Agent::on(&node).patient().watch()?;
    agent.wait_for_detectors(&["worker_blocked"])?;
    let pods: Vec<_> = (0..4).map(|number| Pod::new(&format!("pod-{number}"))).collect();
    node.run_pods(&pods)?;

    node.cri_proxy()?.treat_replies("ListPodSandbox", Fate::Delay(Duration::from_secs(5)));
    pods.iter().try_for_each(|pod| node.delete(pod.name()))?;

    wait::for_count("waits of over 3 s", 4.0, || {
        let metrics = agent.metrics()?;
        let short = metrics.matching("plegwatch_worker_wait_seconds_bucket", &[]);
        let short = short.iter().filter(|bucket| bucket.labels["le"].parse() == Ok(3.0)).map(|bucket| bucket.value);
        Ok(metrics.value("plegwatch_worker_wait_seconds_count", &[])? - short.reduce(f64::max).unwrap_or(f64::INFINITY))
    })?;
    agent.assert_only(&[])
}

/// The kubelet holds back `Failed` until the pod has stopped, and meanwhile reconciles its status at every tick.
#[test]
fn a_pod_that_is_slow_to_stop_at_its_deadline_is_no_resync_loop() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    agent.wait_for_detectors(&["status_resync_loop"])?;
    node.run_pod(&Pod::new("overdue").once().slow_to_stop(Duration::from_secs(45)))?;
    node.kubectl(&["patch", "pod", "overdue", "--patch", r#"{"spec":{"activeDeadlineSeconds":1}}"#])?;
    node.wait_for_phase("overdue", Phase::Failed)?;
    assert!(agent.observations("/kubelet/reconcile").len() >= 4);
    agent.assert_only(&[])
}
