//! A real kubelet in whose file a function of the pod cache has another name, as a later release's might.

use std::fs;

use anyhow::Result;
use serde_json::Value;
use testbed::{Agent, Component, Node, Pod, Signal, programs};

#[test]
fn a_cache_that_is_not_recognised_is_not_judged_and_a_stuck_runtime_is_still_found() -> Result<()> {
    let node = Node::builder("1.34.3").without_kubelet().start()?;
    let changed =
        programs::renamed(&fs::read(programs::kubelet("1.34.3")?)?, "(*cache).Delete\0", "(*cache).Remove\0")?;
    fs::write(node.folder().join("changed"), changed)?;
    node.run(&["install", "changed", "kubelet"])?;
    node.use_kubelet(node.folder().join("kubelet"));
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;
    agent.expect_one_warning("the cache probes stay off", "(*cache).Delete")?;
    assert!(!agent.is_enabled("stale_cache")? && agent.is_enabled("runtime_call_stuck")?);

    node.run_pod(&Pod::new("lasting"))?;
    node.run_and_kill("ended")?;
    agent.expect_lag_samples(&["runtime", "api"], "exit", 1)?;
    agent.outlast_stale_after()?;
    agent.wait_until_settled()?;
    agent.assert_only(&[])?;
    let answer: Value = serde_json::from_str(&agent.command(&["explain", "lasting", "--json"])?.success()?)?;
    assert!(answer["verdict"]["healthy"].is_null() && answer["verdict"].to_string().contains("cache"), "{answer:#}");

    node.process(Component::Runtime)?.signal(Signal::STOP)?;
    agent.wait_for_finding("runtime_call_stuck")?;
    agent.wait_for_finding("relist_stalled").map(drop)
}
