//! A container's init cannot end while its PID namespace holds a zombie whose parent is outside.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, LAYERS, MAIN, Node, Phase, Pod, Process, Signal, wait};

use super::text;

#[test]
fn a_zombie_that_keeps_init_from_ending_is_traced_to_its_parent() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).watch()?;
    // Its main thread is a zombie, and the one that waits is another.
    let threaded = crate::stale_runtime::headless(&node, "killed");
    node.run_pods(&[threaded, Pod::new("deleted"), Pod::new("probed").once()])?;
    agent.expect_lag_samples(LAYERS, "start", 3)?;
    let intruders = [leave_a_child_in(&node, "killed")?, leave_a_child_in(&node, "deleted")?];
    // An exec is a child of containerd's shim. Under CRI-O it has a conmon of its own, which goes on reaping.
    let mut recheck = "the process is dead";
    if !node.is_crio() {
        let id = node.container_id("probed", MAIN)?;
        node.run(&["ctr", "--namespace=k8s.io", "task", "exec", "--detach", "--exec-id=probe", &id, "sleep", "9999"])?;
        recheck = "the process has not finished exiting";
    }

    node.signal_container("killed", MAIN, Signal::KILL)?;
    node.delete("deleted")?;
    let shim = node.signal_shim("probed", MAIN, Signal::STOP)?;
    node.signal_container("probed", MAIN, Signal::KILL)?;

    let stop = agent.wait_for_finding("runtime_call_stuck")?;
    stop.assert_on_container(&node, "deleted", MAIN)?;
    stop.assert_evidence(json!({ "call": "StopContainer" }))?;
    let names_the_parent = |words: &str| {
        words.contains("its init cannot end until tail (pid ") && words.contains(") reaps its process sleep (pid ")
    };
    assert!(names_the_parent(&stop.summary), "{stop:#?}");

    let stale = agent.wait_for_finding("stale_runtime")?;
    stale.assert_on_container(&node, "probed", MAIN)?;
    stale.assert_evidence(json!({ "kernel_recheck": recheck }))?;
    let cause = format!("its shim {} (pid {}) is stopped", node.shim_name(), shim.0);
    assert!(stale.summary.ends_with(&cause), "{stale:#?}");

    // The runtime is right that this one has not ended, so it is explained and nobody is accused.
    agent.outlast_stale_after()?;
    let explanation = text(&agent, &["explain", "killed"])?;
    assert!(names_the_parent(&explanation), "{explanation}");

    drop(intruders);
    node.signal(shim, Signal::CONT)?;
    node.wait_until_gone("deleted")?;
    ["killed", "probed"].iter().try_for_each(|pod| node.wait_for_phase(pod, Phase::Failed))?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
    agent.assert_only(&["runtime_call_stuck", "stale_runtime"])
}

/// Returns a process on the node that has a child in the pod's PID namespace, and never waits for it.
fn leave_a_child_in(node: &Node, pod: &str) -> Result<Process> {
    let target = format!("--target={}", node.container_pid(pod, MAIN)?.0);
    let script = "sleep 9999 & exec tail -f /dev/null";
    let parent =
        node.spawn(&format!("nsenter-{pod}"), &["nsenter", &target, "--pid", "--no-fork", "sh", "-c", script])?;
    wait::until("the child to be forked", || {
        let name = std::fs::read_to_string(format!("/proc/{}/comm", parent.host_pid()))?;
        ensure!(name.trim() == "tail", "its parent is still {name}");
        Ok(())
    })?;
    Ok(parent)
}
