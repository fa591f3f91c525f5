//! What the kernel source gives the engine to explain a pod with, on one node.

use anyhow::Result;
use testbed::{Agent, Node};

use super::killers;

#[test]
fn killers_and_limits_are_named() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.run_pods(&killers::pods())?;
    let agent = Agent::on(&node).patient().logging_observations().watch()?;
    agent.wait_for_observation("/kernel/census", |_| true)?;

    killers::check(&node, &agent)?;
    assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
    Ok(())
}
