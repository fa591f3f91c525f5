//! A runtime that keeps restarting, or is stopped for long.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Component, Finding, LAYERS, MAIN, Node, Pleg, Pod, Signal, faults};

use super::wait_for_finding_on;
use crate::why::json;

/// A third of the default `--stale-after`, so the runtime is never up for all of that.
const BETWEEN_CRASHES: Duration = Duration::from_secs(19);
const MOST_CRASHES: u32 = 8;

#[test]
fn a_frozen_cache_is_found_although_containerd_keeps_crashing() -> Result<()> {
    let node = Node::builder("1.31.4").pleg(Pleg::Evented).start()?;
    let agent = Agent::on(&node).patient().watch()?;
    faults::unit_mismatch(&node, "victim")?;
    faults::stale_cache(&node, "victim")?;

    let is_found = || Ok::<_, anyhow::Error>(agent.findings()?.iter().any(|finding| finding.kind == "stale_cache"));
    let crash = || {
        node.process(Component::Runtime)?.end_with(Signal::KILL)?;
        agent.wait_until_down("runtime")?;
        node.start(Component::Runtime)
    };
    let (began, mut crashes) = (Instant::now(), 0);
    while !is_found()? {
        if began.elapsed() >= BETWEEN_CRASHES * crashes {
            ensure!(crashes < MOST_CRASHES, "nothing was found through {crashes} crashes");
            crash()?;
            crashes += 1;
        }
        thread::sleep(Duration::from_millis(500));
    }
    crash()?;
    agent.wait_for_sources(&["runtime"])?;
    agent.wait_for_relists(2)?;
    let stale = agent.wait_for_finding("stale_cache")?;
    stale.assert_on_container(&node, "victim", MAIN)?;
    assert!(stale.open, "{stale:#?}");
    agent.assert_only(&["unit_mismatch", "daemon_down", "stale_cache"])
}

#[test]
fn a_stopped_containerd_outranks_an_old_oom_kill_and_stays_the_cause_once_it_resumes() -> Result<()> {
    // On cgroup v2 the kubelet would otherwise have the OOM killer take a container's every process.
    let node = Node::builder("1.34.3").kubelet_config(json!({ "singleProcessOOMKill": true })).start()?;
    let agent = Agent::on(&node).watch()?;
    let script = "trap : USR1; sleep 9999 & wait; dd if=/dev/zero of=/dev/null bs=200M count=1; sleep 9999 & wait";
    let limit = json!({ "resources": { "limits": { "memory": "32Mi" } } });
    node.run_pods(&[Pod::new("oom-child").once().script(script).merge_container(MAIN, limit), Pod::new("healthy")])?;
    agent.expect_lag_samples(LAYERS, "start", 2)?;
    node.signal_container("oom-child", MAIN, Signal::USR1)?;
    let oom = wait_for_finding_on(&agent, "exit_misreported", "oom-child")?;

    let containerd = node.process(Component::Runtime)?;
    containerd.signal(Signal::STOP)?;
    agent.wait_for_finding("relist_stalled")?;
    agent.wait_for_metric("plegwatch_relist_age_seconds", &[], |age| age > 40.0)?;
    let findings = agent.findings()?;
    let roots: Vec<_> = findings.iter().filter(|finding| finding.caused_by.is_none() && finding.id != oom.id).collect();
    let [root] = roots[..] else { panic!("expected one cause: {findings:#?}") };
    assert_eq!(root.kind, "runtime_call_stuck");
    assert_blames_containerd(root);
    assert!(findings.iter().any(|finding| finding.id == oom.id && finding.open), "{findings:#?}");
    let explanation = json(&agent, &["explain"])?;
    assert_eq!(explanation["findings"][0]["id"], root.id, "{explanation:#}");
    assert!(explanation["verdict"]["summary"].as_str().is_some_and(blames_containerd), "{explanation:#}");

    containerd.signal(Signal::CONT)?;
    agent.wait_for_metric("plegwatch_findings_open", &[("kind", "runtime_call_stuck")], |open| open == 0.0)?;
    agent.wait_for_relists(3)?;
    let closed = agent.wait_until_closed(root)?;
    assert_blames_containerd(&closed);
    let afterwards = agent.findings()?;
    assert!(
        afterwards.iter().all(|finding| finding.id == oom.id || (finding.pod.is_none() && !finding.open)),
        "{afterwards:#?}"
    );
    // The kubelet's other loops call the runtime too, and each may be stuck in a kind of call of its own.
    let mut effects = afterwards.iter().filter(|finding| ![oom.id, root.id].contains(&finding.id));
    assert!(effects.all(|effect| effect.caused_by == Some(root.id)), "{afterwards:#?}");
    agent.assert_none_but(&["exit_misreported", "runtime_call_stuck", "relist_stalled"], &["runtime_call_stuck"; 3])
}

fn blames_containerd(summary: &str) -> bool {
    summary.contains("containerd (pid ") && summary.contains("is stopped")
}

#[track_caller]
fn assert_blames_containerd(finding: &Finding) {
    let threads = finding.evidence.get("threads").and_then(|threads| threads.as_array());
    let shows_it =
        threads.is_some_and(|threads| threads.iter().any(|thread| thread.to_string().contains("containerd")));
    assert!(blames_containerd(&finding.summary) && shows_it && finding.pod.is_none(), "{finding:#?}");
}
