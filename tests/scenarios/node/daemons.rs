//! The kubelet and the runtime are stopped, killed, and fail as they start.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Agent, Component, NODE_NAME, Node, Pod, Signal, wait};

use super::{KUBERNETES, expect_fault, expect_verdict, late_agent};
use crate::why::json;

/// Its next page of memory is one too many.
const STARVE: &str = "cd /sys/fs/cgroup; limit=memory.max; [ -d memory ] && cd memory && limit=memory.limit_in_bytes; \
                      mkdir starved; echo 4096 > starved/$limit; pgrep -xo \"$0\" > starved/cgroup.procs";

#[test]
fn a_daemon_that_is_down_is_one_finding_that_says_how_it_ended_and_a_restart_is_none() -> Result<()> {
    let node = Node::builder(KUBERNETES).with_controllers().start()?;
    let agent = Agent::on(&node).watch()?;
    node.run_pod(&Pod::new("web"))?;
    expect_verdict(&agent, true, &[])?;

    node.restart(Component::Runtime)?;
    node.stop(Component::Kubelet)?;
    node.apply(&Pod::new("delayed"))?;
    node.start(Component::Kubelet)?;
    wait::until("the restart in the answer about the pod that it delayed", || {
        let notes = json(&agent, &["explain", "delayed"])?["notes"].to_string();
        ensure!(notes.contains("the kubelet was stopped by SIGTERM"), "{notes}");
        Ok(())
    })?;
    assert_eq!(json(&agent, &["explain"])?["notes"].as_array().map(Vec::len), Some(2));
    agent.outlast_stale_after()?;
    agent.assert_only(&[])?;

    stop_the_kubelet(&node, &agent)?;
    starve_the_runtime(&node, &agent)?;
    break_the_kubelets_checkpoint(&node, &agent)?;
    let roots = agent.findings()?.into_iter().filter(|finding| finding.caused_by.is_none());
    assert_eq!(roots.map(|finding| finding.kind).collect::<Vec<_>>(), ["daemon_down"; 3]);
    Ok(())
}

fn stop_the_kubelet(node: &Node, agent: &Agent) -> Result<()> {
    node.run(&["pkill", "-TERM", "--exact", "kubelet"])?;
    let repairing = || {
        let flags = ["--node-conditions", "--conditions-after=2s", "--state-dir=/var/lib/plegwatch"];
        Agent::on(node).beside_others().flags(&flags).start()
    };
    let late = repairing()?;
    let phrases = ["the kubelet has been down", "was stopped by SIGTERM from pkill (pid ", "systemctl start kubelet"];
    let finding = expect_fault(agent, ["daemon_down", "daemon_shut_down"], &phrases)?;
    expect_fault(&late, ["daemon_down", "daemon_absent"], &["the kubelet has been down", "did not see it end"])?;

    let first = wait_for_condition(node)?;
    assert_eq!([&first["status"], &first["reason"]], ["True", "RestartKubelet"]);
    late.terminate()?;
    assert_eq!(condition(node)?, None, "a clean stop has left it behind");
    let _next = repairing()?;
    assert_eq!(wait_for_condition(node)?["lastTransitionTime"], first["lastTransitionTime"]);

    node.start(Component::Kubelet)?;
    agent.wait_until_closed(&finding)?;
    wait::until("the condition to clear", || condition(node)?.map_or(Ok(()), |left| anyhow::bail!("{left}")))
}

fn condition(node: &Node) -> Result<Option<Value>> {
    let object = node.api(&format!("/api/v1/nodes/{NODE_NAME}"))?;
    Ok(object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["type"] == "KubeletProblem")
        .cloned())
}

fn wait_for_condition(node: &Node) -> Result<Value> {
    wait::until("the node's condition", || condition(node)?.context("it has none"))
}

fn starve_the_runtime(node: &Node, agent: &Agent) -> Result<()> {
    let name = if node.is_crio() { "crio" } else { "containerd" };
    node.run(&["sh", "-ec", STARVE, name])?;
    node.process(Component::Runtime)?.wait_for_exit()?;
    node.apply(&Pod::new("meanwhile"))?;
    let late = late_agent(node)?;
    let down = format!("the runtime, {name}, has been down");
    let finding = expect_fault(agent, ["daemon_down", "daemon_oom_killed"], &[&down, "was killed by the OOM killer"])?;
    expect_fault(&late, ["daemon_down", "daemon_absent"], &["the runtime", "has been down"])?;
    let verdict = json(agent, &["explain", "meanwhile"])?["verdict"].take();
    ensure!(verdict["healthy"] != true && verdict.to_string().contains(&down), "{verdict:#}");

    node.start(Component::Runtime)?;
    agent.wait_until_closed(&finding)?;
    node.wait_until_running("meanwhile")
}

/// The test starts it again and again, as systemd would.
fn break_the_kubelets_checkpoint(node: &Node, agent: &Agent) -> Result<()> {
    let checkpoint = node.host_path("/var/lib/kubelet/cpu_manager_state");
    fs::write(&checkpoint, fs::read_to_string(&checkpoint)?.replace("none", "static"))?;
    node.process(Component::Kubelet)?.end_with(Signal::KILL)?;
    let late = late_agent(node)?;
    for _ in 0..4 {
        node.launch(Component::Kubelet)?;
        node.process(Component::Kubelet)?.wait_for_exit()?;
    }
    for agent in [agent, &late] {
        let phrases =
            ["the kubelet keeps restarting", " times in ", "exited by itself with code 1", "journalctl -u kubelet"];
        expect_fault(agent, ["daemon_down", "daemon_restarting"], &phrases)?;
    }
    fs::remove_file(checkpoint)?;
    node.start(Component::Kubelet)?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0).map(drop)
}
