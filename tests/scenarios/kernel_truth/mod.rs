//! The kernel's account is of this node's containers, and of whole processes, on either cgroup version.

mod cgroups;
mod evidence;
mod init;
mod killers;
mod nested;
mod runtime;
mod waits;

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, LAYERS, MAIN, Node, Phase, Pod};

#[test]
fn the_exit_code_is_that_of_the_last_thread_on_either_hierarchy() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    // On a hybrid host the agent follows cgroup v1 unless told otherwise.
    let is_hybrid = node.host_path("/sys/fs/cgroup/unified").exists();
    let cgroup2 = if is_hybrid { "/sys/fs/cgroup/unified" } else { "/sys/fs/cgroup" };
    let builder = || Agent::on(&node).beside_others().patient().logging_observations();
    let agents = [builder().watch()?, builder().flags(&["--cgroup-mount", cgroup2]).watch()?];
    agents[1].wait_for_log("kernel source is up: cgroup v2")?;
    agents[0].assert_cheapest_programs()?;

    for (leader_code, code, phase) in [(3, 7, Phase::Failed), (0, 9, Phase::Failed), (5, 0, Phase::Succeeded)] {
        let name = format!("exits-{code}");
        node.apply(&Pod::new(&name).once().leader_exits_first(leader_code, Duration::from_secs(1), code))?;
        node.wait_for_phase(&name, phase)?;
        let id = node.container_id(&name, MAIN)?;
        for agent in &agents {
            let exit = agent.wait_for_observation("/kernel/exited", |exit| exit["id"] == id)?;
            assert_eq!(exit["status"], json!({ "code": code }));
        }
    }
    for agent in &agents {
        agent.expect_lag_samples(LAYERS, "exit", 3)?;
        agent.wait_until_settled()?;
        agent.assert_only(&[])?;
    }
    Ok(())
}

#[test]
fn nodes_on_one_kernel_do_not_see_each_other() -> Result<()> {
    // With one version, both kubelets run the very file that is probed.
    let nodes = [Node::builder("1.34.3").start()?, Node::builder("1.34.3").start()?];
    let watch = |node| Agent::on(node).patient().logging_observations().watch();
    nodes[1].run_pod(&Pod::new("earlier"))?;
    let agents = [watch(&nodes[0])?, watch(&nodes[1])?];

    for node in &nodes {
        node.run_and_kill("pod")?;
    }

    for (own, other) in [(0, 1), (1, 0)] {
        agents[own].wait_for_relists(2)?;
        agents[own].expect_lag_samples(LAYERS, "exit", 1)?;
        let log = agents[own].log();
        assert!(log.contains(&nodes[own].pod_uid("pod")?) && !log.contains(&nodes[other].pod_uid("pod")?));
        agents[own].assert_only(&[])?;
    }
    let earlier = nodes[1].pod_uid("earlier")?;
    assert!(agents[1].log().contains(&earlier) && !agents[0].log().contains(&earlier));
    Ok(())
}
