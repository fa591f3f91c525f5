//! Each container has a conmon of its own, and nothing else tells CRI-O of its exit.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, Finding, LAYERS, MAIN, Node, Pod, Signal, wait};

const SIBLING: &str = "sibling";

#[test]
fn a_dead_conmon_is_named_with_its_killer_and_for_its_own_container_alone() -> Result<()> {
    let node = Node::builder("1.34.3").crio().start()?;
    let older = Agent::on(&node).watch()?;
    node.run_pods(&[Pod::new("orphan").container(SIBLING, &[]).once()])?;
    older.expect_lag_samples(LAYERS, "start", 2)?;
    let younger = Agent::on(&node).beside_others().logging_observations().watch()?;
    younger.wait_for_observation("/kernel/census", |_| true)?;

    let (conmon, init) = (node.shim_pid("orphan", MAIN)?, node.container_pid("orphan", MAIN)?);
    node.run(&["bash", "-c", &format!("echo -n night-shift >/proc/self/comm; kill -KILL {}", conmon.0)])?;
    younger.wait_for_observation("/kernel/shim_exited", |_| true)?;
    node.signal(init, Signal::KILL)?;
    let stopped = node.signal_shim("orphan", SIBLING, Signal::STOP)?;
    node.signal_container("orphan", SIBLING, Signal::KILL)?;
    let too_late = Agent::on(&node).beside_others().watch()?;

    for agent in [&older, &younger] {
        let orphaned = stale(&node, agent, MAIN)?;
        let death = format!("its shim conmon (pid {}) was killed by SIGKILL from night-shift (pid ", conmon.0);
        assert!(orphaned.summary.contains(&death), "{orphaned:#?}");
        let sibling = stale(&node, agent, SIBLING)?;
        assert!(sibling.summary.ends_with(&format!("its shim conmon (pid {}) is stopped", stopped.0)), "{sibling:#?}");
    }
    let unwitnessed = stale(&node, &too_late, MAIN)?;
    assert!(unwitnessed.next_step.contains("It has no shim or conmon left"), "{unwitnessed:#?}");

    // As advised. CRI-O cannot know the exit code, and its way of saying so is no finding.
    node.signal(stopped, Signal::CONT)?;
    node.wait_for_container("orphan", SIBLING, "to end", has_ended)?;
    node.restart(Component::Runtime)?;
    let ended = node.wait_for_container("orphan", MAIN, "to end", has_ended)?;
    assert!([json!(-1), json!(255)].contains(&ended["state"]["terminated"]["exitCode"]), "{ended}");
    older.outlast_stale_after()?;
    for agent in [older, younger] {
        agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
        agent.assert_only(&["stale_runtime"; 2])?;
    }
    Ok(())
}

/// systemd removes a scope's cgroup as soon as it is empty. Here the test does.
#[test]
fn a_stopped_conmon_is_named_though_the_empty_cgroup_is_removed_at_once() -> Result<()> {
    let node = Node::builder("1.34.3").crio().start()?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    node.run_pod(&Pod::new("orphan").once())?;
    agent.expect_lag_samples(LAYERS, "start", 1)?;
    let id = node.container_id("orphan", MAIN)?;

    let conmon = node.signal_shim("orphan", MAIN, Signal::STOP)?;
    node.signal_container("orphan", MAIN, Signal::KILL)?;
    let removal = ["find", "/sys/fs/cgroup", "-depth", "-type", "d", "-path", &format!("*/crio-{id}*"), "-delete"];
    wait::until("the empty cgroup to be removed", || node.run(&removal))?;
    agent.wait_for_observation("/kernel/cgroup_removed", |removed| removed["id"] == id)?;

    for agent in [&agent, &Agent::on(&node).beside_others().watch()?] {
        let found = stale(&node, agent, MAIN)?;
        ensure!(found.summary.ends_with(&format!("its shim conmon (pid {}) is stopped", conmon.0)), "{found:#?}");
        agent.assert_sole(&found)?;
    }
    Ok(())
}

fn stale(node: &Node, agent: &Agent, container: &str) -> Result<Finding> {
    let is_it = |found: &Finding| found.kind == "stale_runtime" && found.container.as_deref() == Some(container);
    let found = agent.wait_for_finding_where(&format!("stale_runtime of {container}"), is_it)?;
    found.assert_on_container(node, "orphan", container).map(|()| found)
}

fn has_ended(status: &Value) -> bool {
    status["state"]["terminated"].is_object()
}
