//! Containers end in every way on one node, whose kubelet then restarts. The matrix runs this too.

use std::thread;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use testbed::cri::Message;
use testbed::{Agent, Component, MAIN, NODE_NAME, Node, NodePid, Pod, Signal, wait};

use super::answers::{expect, the_list_the_log_and_the_metric_agree, the_timeline_shows_the_restart_and_the_flip};
use super::cases::{self, Case};

pub fn check(kubernetes: &str) -> Result<()> {
    let node = Node::builder(kubernetes).kubelet_config(json!({ "volumeStatsAggPeriod": "2s" })).start()?;
    node.kubectl(&["label", "node", NODE_NAME, "pool=blue"])?;
    let agent = Agent::on(&node).patient().watch()?;
    let (by_themselves, by_others, readmitted) = (cases::by_themselves(), cases::by_others(), cases::readmitted());
    let pods = |cases: &[Case]| cases.iter().map(|case| case.pod.clone()).collect::<Vec<_>>();
    // A new kubelet calls it unready until its first probe returns, and a quick one is over before that is published.
    let probe = json!({ "exec": { "command": ["sleep", "3"] }, "timeoutSeconds": 60, "periodSeconds": 4 });
    let probed = Pod::new("probed").merge_container(MAIN, json!({ "readinessProbe": probe }));
    node.run_pods(&[pods(&by_others), vec![probed, Pod::new("orphaned")]].concat())?;
    let orphan = node.container_pid("orphaned", MAIN)?;
    node.apply_all(&[pods(&by_themselves), vec![readmitted.pod.clone()]].concat())?;
    end_the_others(&node)?;
    let mut wrong: Vec<_> =
        by_others.iter().chain(&by_themselves).filter_map(|case| expect(&agent, case).err()).collect();
    the_survivor_of_a_shim_is_found_and_ended(&node, &agent, orphan)?;

    node.wait_until_running("selecting")?;
    wait_until_ready(&node, "probed")?;
    node.kubectl(&["label", "node", NODE_NAME, "pool-"])?;
    restart_the_kubelet_in_full_view(&node, &agent)?;
    wrong.extend(expect(&agent, &readmitted).err());
    wrong.extend(the_timeline_shows_the_restart_and_the_flip(&agent).err());
    ensure!(wrong.is_empty(), "{wrong:#?}");
    the_list_the_log_and_the_metric_agree(&agent)?;
    a_probe_within_its_timeout_is_healthy(&agent)?;
    only_true_findings_have_opened(&agent)
}

/// A kubelet can reject a pod before the probes are on, so it gets no pods until then.
fn restart_the_kubelet_in_full_view(node: &Node, agent: &Agent) -> Result<()> {
    node.stop(Component::Kubelet)?;
    agent.wait_for_log("kubelet source is down")?;
    let api = node.process(Component::ApiServer)?;
    api.signal(Signal::STOP)?;
    thread::scope(|scope| {
        let started = scope.spawn(|| node.start(Component::Kubelet));
        let attached = agent.wait_for_sources(&["kubelet"]);
        api.signal(Signal::CONT)?;
        started.join().map_err(|_| anyhow!("the start panicked"))?.and(attached)
    })
}

/// Kubernetes really does misreport some ends. containerd may see an exit before its OOM event, and makes a code up for
/// a dead shim. The kubelet may remove a container before reading its status, or call a rejected pod a success.
fn only_true_findings_have_opened(agent: &Agent) -> Result<()> {
    let findings = agent.findings()?;
    for finding in &findings {
        match (finding.kind.as_str(), finding.pod.as_deref().unwrap_or_default()) {
            ("exit_misreported", "own-limit" | "pod-limit" | "evicted" | "shim-killed" | "orphaned" | "selecting")
            | ("status_regression", "selecting") => {}
            ("duplicate_container" | "stale_runtime", "orphaned") if !finding.open => {}
            _ => bail!("unexpected: {finding:#?}"),
        }
    }
    agent.assert_only(&findings.iter().map(|finding| finding.kind.as_str()).collect::<Vec<_>>())
}

fn a_probe_within_its_timeout_is_healthy(agent: &Agent) -> Result<()> {
    wait::until("a healthy pod whose probe is under way", || {
        let answer: Value = serde_json::from_str(&agent.command(&["explain", "probed", "--json"])?.success()?)?;
        ensure!(answer["calls"][0].is_object() && answer["verdict"]["healthy"] == true, "{answer}");
        Ok(())
    })
}

/// containerd 2.1 gives a dead shim's container up for dead, and the kubelet starts another beside it.
fn the_survivor_of_a_shim_is_found_and_ended(node: &Node, agent: &Agent, orphan: NodePid) -> Result<()> {
    let duplicate = agent.wait_for_finding("duplicate_container")?;
    duplicate.assert_on_pod(node, "orphaned")?;
    assert!(duplicate.summary.contains("its shim") && duplicate.summary.contains("from night-shift"), "{duplicate:#?}");
    assert!(duplicate.next_step.contains(&format!("`kill -KILL {}`", orphan.0)), "{duplicate:#?}");
    node.signal(orphan, Signal::KILL)?;
    agent.wait_until_closed(&duplicate).map(drop)
}

fn end_the_others(node: &Node) -> Result<()> {
    let sandbox = |pod| node.run(&["cat", &format!("/proc/{}/cwd/init.pid", node.shim_pid(pod, MAIN)?.0)]);
    let victims = [
        sandbox("sandbox-killed")?,
        sandbox("sandbox-shared")?,
        node.container_pid("shot", MAIN)?.0.to_string(),
        node.shim_pid("shim-killed", MAIN)?.0.to_string(),
        node.shim_pid("orphaned", MAIN)?.0.to_string(),
    ];
    node.run(&["bash", "-c", &format!("echo -n night-shift >/proc/self/comm; kill -KILL {}", victims.join(" "))])?;
    node.delete("deleted")?;
    node.delete("deleted-and-deaf")?;
    node.force_delete("forced")?;
    node.kubectl(&["set", "image", "pod/changed", "main=another"])?;
    node.kubectl(&["patch", "pod", "deadline", "--patch", r#"{"spec": {"activeDeadlineSeconds": 1}}"#])?;
    // This is the call that `crictl stop` makes.
    for (pod, grace_seconds) in [("stopped", 60), ("stopped-and-deaf", 1)] {
        let request = Message::default().with_text(1, &node.container_id(pod, MAIN)?).with_integer(2, grace_seconds);
        node.cri_call("StopContainer", &request)?;
    }
    Ok(())
}

fn wait_until_ready(node: &Node, pod: &str) -> Result<()> {
    node.wait_for_container(pod, MAIN, "to be ready", |status| status["ready"] == true).map(drop)
}
