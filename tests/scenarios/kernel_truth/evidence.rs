//! What the kernel source gives the engine to explain a pod with, on one node.

use anyhow::Result;
use testbed::cni::FaultyPlugin;
use testbed::{Agent, Node};

use super::{killers, waits};

#[test]
fn killers_limits_waits_and_mounts_are_named() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let plugin = FaultyPlugin::install(&node)?;
    node.run_pods(&[killers::pods(), waits::pods()].concat())?;
    let agent = Agent::on(&node).patient().logging_observations().watch()?;
    agent.wait_for_observation("/kernel/census", |_| true)?;

    killers::check(&node, &agent)?;
    waits::check_processes(&node, &agent)?;
    waits::check_plugins(&node, &agent, &plugin)?;
    waits::check_mounts(&node, &agent)?;
    assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
    Ok(())
}
