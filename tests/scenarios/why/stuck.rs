//! Calls that do not return, and what they are waiting for.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cri::Fate;
use testbed::{Agent, Component, LAYERS, MAIN, Node, Phase, Pod, Signal, wait};

use super::{json, text};

#[test]
fn a_stopped_shim_and_a_pending_update_stall_relists_and_alert_once() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).flags(&["--record=node.pwr"]).watch()?;
    let cpu = |amount: &str| json!({ "resources": { "requests": { "cpu": amount }, "limits": { "cpu": "500m" } } });
    node.run_pods(&[Pod::new("victim").once().merge_container(MAIN, cpu("10m")), Pod::new("bystander").once()])?;
    agent.expect_lag_samples(LAYERS, "start", 2)?;

    let shim = node.signal_shim("victim", MAIN, Signal::STOP)?;
    node.signal_container("victim", MAIN, Signal::KILL)?;
    let stale = agent.wait_for_finding("stale_runtime")?;
    let explanation = text(&agent, &["explain", "default/victim"])?;
    assert!(explanation.contains(&format!("its shim containerd-shim (pid {}) is stopped", shim.0)), "{explanation}");
    assert!(
        explanation.contains(&format!("kill -CONT {}", shim.0)) && explanation.contains("state=Z"),
        "{explanation}"
    );
    let layers = &json(&agent, &["explain", "default/victim"])?["containers"][0]["layers"];
    assert_eq!(
        [0, 1, 2, 3].map(|layer| layers[layer]["state"].as_str()),
        ["exited", "running", "running", "running"].map(Some)
    );

    // A resize in place makes the kubelet call UpdateContainerResources, which holds the container's lock.
    let mut resized = cpu("20m");
    resized["name"] = MAIN.into();
    let patch = json!({ "spec": { "containers": [resized] } }).to_string();
    node.kubectl(&["patch", "pod", "victim", "--subresource=resize", "--patch", &patch])?;
    agent.wait_for_metric("plegwatch_oldest_runtime_call_seconds", &[("call", "list")], |age| age > 0.0)?;
    node.signal_container("bystander", MAIN, Signal::KILL)?;

    agent.wait_for_finding("relist_stalled")?.assert_on_container(&node, "victim", MAIN)?;
    agent.wait_for_finding("stale_cache")?.assert_on_container(&node, "bystander", MAIN)?;
    let findings = agent.findings()?;
    let (roots, effects): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.caused_by.is_none());
    let [root] = roots[..] else { panic!("expected one cause: {findings:#?}") };
    root.assert_on_container(&node, "victim", MAIN)?;
    root.assert_evidence(json!({ "call": "UpdateContainerResources" }))?;
    assert!(effects.iter().all(|effect| effect.caused_by == Some(root.id)), "{findings:#?}");
    assert!(effects.iter().any(|effect| effect.id == stale.id));
    assert_eq!(agent.metric("plegwatch_findings_open", &[])? - agent.metric("plegwatch_findings_explained", &[])?, 1.0);
    assert_eq!(agent.metric("plegwatch_finding_info", &[("explained_by", ""), ("pod", "victim")])?, 1.0);
    assert!(agent.metric("plegwatch_finding_info", &[("explained_by", &root.kind), ("pod", "bystander")])? >= 1.0);
    assert_eq!(json(&agent, &["explain", "default/bystander"])?["verdict"]["summary"], root.summary);
    assert_eq!(json(&agent, &["explain"])?["verdict"]["summary"], root.summary);

    node.signal(shim, Signal::CONT)?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
    agent.wait_for_metric("plegwatch_relist_age_seconds", &[], |age| age == 0.0)?;
    // The update is one stuck call, and the listing that waits for its lock is the other.
    agent.assert_only(&[
        "stale_runtime",
        "runtime_call_stuck",
        "runtime_call_stuck",
        "relist_stalled",
        "stale_cache",
    ])?;

    // What is on disk after a crash replays to the same findings, and to the same timeline.
    let (found, timeline) = (json(&agent, &["findings", "--all"])?, json(&agent, &["timeline", "victim"])?);
    agent.wait_for_relists(2)?;
    agent.kill()?;
    let program = Agent::program().display().to_string();
    let replay = |flags: &[&str]| -> Result<Value> {
        Ok(serde_json::from_str(&node.run(&[&[&program, "replay", "node.pwr", "--json"], flags].concat())?)?)
    };
    assert_eq!(replay(&[])?, found);
    let (Value::Array(live), Value::Array(replayed)) = (timeline, replay(&["--timeline=victim"])?) else {
        panic!("no timeline")
    };
    assert!(live.len() > 10 && live.iter().all(|step| replayed.contains(step)), "{live:#?} {replayed:#?}");
    Ok(())
}

#[test]
fn a_start_in_a_hook_and_a_stop_of_a_frozen_container_are_named_but_a_slow_stop_is_not() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let gate = add_hook_that_waits_for_a_lock(&node)?;
    let agent = Agent::on(&node).watch()?;
    node.run_pods(&[Pod::new("frozen"), Pod::new("slow").slow_to_stop(wait::stretched(Duration::from_secs(600)))])?;
    agent.expect_lag_samples(LAYERS, "start", 2)?;

    node.delete("slow")?;
    let freezer = Freezer::of_pod(&node, "frozen")?;
    if let Some(freezer) = &freezer {
        freezer.set(true)?;
    }
    node.delete("frozen")?;
    gate.lock()?;
    node.apply(&Pod::new("hooked"))?;

    let on = |pod: &'static str| agent.wait_for_finding_where(pod, move |finding| finding.pod.as_deref() == Some(pod));
    let start = on("hooked")?;
    // containerd calls the OCI runtime only once it is told to start.
    start.assert_evidence(json!({ "call": if node.is_crio() { "CreateContainer" } else { "StartContainer" } }))?;
    let stacks = start.evidence["stack"].to_string();
    let is_followed = stacks.contains("ttrpc.(*Client).") && stacks.contains("(*Runc).Create");
    assert!(is_followed || node.is_crio(), "the call is not followed through containerd into the shim: {start:#?}");
    // CRI-O tells the name of no container that it has yet to create.
    assert_eq!(start.container.as_deref(), (!node.is_crio()).then_some(MAIN));
    assert!(start.summary.contains("the OCI hook flock (pid "), "{start:#?}");
    assert_eq!(start.caused_by, None);
    if let Some(freezer) = &freezer {
        let stop = on("frozen")?;
        stop.assert_on_container(&node, "frozen", MAIN)?;
        stop.assert_evidence(json!({ "call": "StopContainer" }))?;
        assert!(stop.summary.ends_with("its cgroup is frozen") && stop.caused_by.is_none(), "{stop:#?}");
        freezer.set(false)?;
    }
    // The slow stop began before both, and is within its grace period.
    assert_eq!(json(&agent, &["explain", "slow"])?["calls"][0]["call"], "StopContainer");

    gate.unlock()?;
    node.wait_until_running("hooked")?;
    node.wait_until_gone("frozen")?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
    agent.assert_only(&vec!["runtime_call_stuck"; 1 + usize::from(freezer.is_some())])
}

/// The proxy stands in for a registry that never answers, and for a runtime that is slow to create.
#[test]
fn a_pull_may_take_any_time_but_a_call_keeps_its_age_across_retries_and_failing_relists_are_a_stall() -> Result<()> {
    let timeout = json!({ "runtimeRequestTimeout": format!("{}s", 5 * wait::slowdown()) });
    let node = Node::builder("1.34.3").with_cri_proxy().kubelet_config(timeout).start()?;
    let agent = Agent::on(&node).watch()?;
    let proxy = node.cri_proxy()?;
    node.run_pod(&Pod::new("leaving").once())?;
    proxy.treat_replies("PullImage", Fate::Hold);
    node.apply(
        &Pod::new("pulling").merge_container(MAIN, json!({ "image": "127.0.0.1:1/none", "imagePullPolicy": "Always" })),
    )?;
    wait::for_count("the pull", 1.0, || Ok(proxy.calls("PullImage") as f64))?;

    // No one attempt lasts as long as --stale-after.
    proxy.treat_replies("StopPodSandbox", Fate::Drop);
    node.signal_container("leaving", MAIN, Signal::TERM)?;
    let retried = agent.wait_for_finding("runtime_call_stuck")?;
    retried.assert_on_pod(&node, "leaving")?;
    retried.assert_evidence(json!({ "call": "StopPodSandbox" }))?;
    assert!(retried.evidence["attempts"].as_u64() > Some(1), "{retried:#?}");
    proxy.treat_replies("StopPodSandbox", Fate::Pass);
    node.wait_for_phase("leaving", Phase::Succeeded)?;
    agent.wait_until_closed(&retried)?;
    agent.assert_sole(&retried)?;

    node.stop(Component::Runtime)?;
    let stall = agent.wait_for_finding("relist_stalled")?;
    assert!(stall.summary.contains("keeps failing: "), "{stall:#?}");
    let down = agent.wait_for_finding("daemon_down")?;
    agent.wait_for_finding_where("the stall to have its cause", |it| {
        it.id == stall.id && it.caused_by == Some(down.id)
    })?;
    node.start(Component::Runtime)?;
    agent.wait_until_closed(&stall)?;
    agent.assert_only(&["runtime_call_stuck", "daemon_down", "relist_stalled"])
}

/// Every container's start then waits for as long as the test holds the returned file's lock.
fn add_hook_that_waits_for_a_lock(node: &Node) -> Result<File> {
    let gate = node.folder().join("gate");
    let hook = json!({ "path": "/usr/bin/flock", "args": ["flock", "--shared", gate, "/bin/true"] });
    node.add_oci_hook(&hook)?;
    Ok(File::create(gate)?)
}

/// The pod's cgroup v1 freezer, under which even SIGKILL waits. runc would thaw the container's own.
struct Freezer(std::path::PathBuf);

impl Freezer {
    fn of_pod(node: &Node, pod: &str) -> Result<Option<Self>> {
        if node.host_path("/sys/fs/cgroup/cgroup.controllers").exists() {
            // Past the harness, which would hide it.
            writeln!(
                io::stderr(),
                "NOT RUN: the stop of a frozen container, since SIGKILL does not wait under cgroup v2"
            )?;
            return Ok(None);
        }
        let state = format!("/sys/fs/cgroup/freezer/kubepods/besteffort/pod{}/freezer.state", node.pod_uid(pod)?);
        ensure!(node.host_path(&state).exists(), "this needs cgroup v1's freezer");
        Ok(Some(Self(node.host_path(&state))))
    }

    fn set(&self, frozen: bool) -> Result<()> {
        let state = if frozen { "FROZEN" } else { "THAWED" };
        fs::write(&self.0, state)?;
        wait::until(state, || {
            ensure!(!frozen || fs::read_to_string(&self.0)?.trim() == state, "not yet");
            Ok(())
        })
    }
}
