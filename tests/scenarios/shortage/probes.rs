//! Probes that fail for want of CPU or PIDs, beside pods that only look so.

use std::fs;
use std::thread::available_parallelism;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Component, MAIN, Node, Pod, Signal, wait};

use super::{KUBERNETES, expect, probed};
use crate::why::json;

#[test]
fn a_failing_probe_is_told_with_what_was_short_and_only_then() -> Result<()> {
    let node = Node::builder(KUBERNETES).kubelet_config(json!({ "podPidsLimit": 64 })).start()?;
    let agent = Agent::on(&node).patient().watch()?;
    let work = format!("work={}", 150 * wait::slowdown());
    starve_by_a_neighbour(&node, &agent, &work)?;

    let limited =
        |pod: Pod| pod.merge_container(MAIN, json!({ "resources": { "limits": { "cpu": "50m", "memory": "32Mi" } } }));
    let orphans = json!({ "exec": { "command": ["sh", "-ec", "for i in 1 2 3 4 5 6 7 8; do (true &); done; sleep 0"] }, "periodSeconds": wait::slowdown(), "timeoutSeconds": 60 });
    let cache = "dd if=/dev/zero of=/tmp/file bs=1M count=48 conv=fsync; exec workload act /tmp/journal 8080";
    node.apply_all(&[
        limited(probed(Pod::new("throttled").acting(&work), "livenessProbe")),
        limited(probed(Pod::new("not-found").acting("serve=404,spin=1"), "readinessProbe")),
        Pod::new("unreaping").command(&["sleep", "9999"]).merge_container(MAIN, json!({ "readinessProbe": orphans })),
    ])?;
    // A guest's disk is its memory.
    if wait::slowdown() == 1 {
        node.run_pod(&limited(Pod::new("cached").script(cache)))?;
    }

    let throttled =
        ["liveness probe failed", "throttled at its CPU limit of 50m in ", "% of periods", "resources.limits.cpu"];
    let zombies = ["the pod's PID limit of 64", "of them zombies", "does not reap them"];
    expect(&agent, Some("throttled"), &throttled)?;
    expect(&agent, Some("unreaping"), &zombies)?;
    let late = Agent::on(&node).patient().beside_others().watch()?;
    expect(&late, Some("throttled"), &throttled)?;
    expect(&late, Some("unreaping"), &zombies)?;
    expect_kept_with_the_end(&agent)?;
    for agent in [&agent, &late] {
        expect_no_shortage(agent)?;
    }
    late.assert_only(&[])?;
    agent.assert_only(&[])
}

fn expect_kept_with_the_end(agent: &Agent) -> Result<()> {
    wait::until("the shortage to be told in the back-off", || {
        let answer = json(agent, &["explain", "throttled"])?;
        ensure!(
            answer["stage"]["name"] == "back_off" && answer["verdict"].to_string().contains("throttled at"),
            "{answer:#}"
        );
        Ok(())
    })?;
    let ends = json(agent, &["exits", "throttled"])?;
    ensure!(ends[0]["reason"] == "liveness_probe" && ends[0]["short_of"][0]["resource"] == "cpu", "{ends:#}");
    Ok(())
}

fn expect_no_shortage(agent: &Agent) -> Result<()> {
    let answer = expect(agent, Some("not-found"), &["HTTP 404", "the probe's path"])?;
    ensure!(!answer.to_string().contains("CPU"), "{answer:#}");
    if wait::slowdown() == 1 {
        let answer = json(agent, &["explain", "cached"])?;
        ensure!(answer["verdict"]["healthy"] != false && !answer.to_string().contains("memory"), "{answer:#}");
    }
    Ok(())
}

fn starve_by_a_neighbour(node: &Node, agent: &Agent, work: &str) -> Result<()> {
    let asking = |pod: Pod, millis: usize| {
        pod.merge_container(MAIN, json!({ "resources": { "requests": { "cpu": format!("{millis}m") } } }))
    };
    let cpus = available_parallelism()?.get();
    // It is held until both run. On an emulated CPU, its start alone would starve the other.
    node.run_pod(&asking(Pod::new("busy").acting(&format!("spin={}", 2 * cpus)), 900 * cpus.min(2)))?;
    let busy = node.signal_container("busy", MAIN, Signal::STOP)?;
    // Starved, it can need seconds to obey SIGTERM, and it has to exit with 0.
    let modest =
        Pod::new("modest").acting(work).once().merge(json!({ "spec": { "terminationGracePeriodSeconds": 600 } }));
    node.run_pod(&asking(probed(modest, "livenessProbe"), 15))?;
    let burstable = node.cgroup("kubepods/burstable");
    burstable.limit_cpu(Some(300))?;
    node.signal(busy, Signal::CONT)?;
    let phrases = [
        "counts as Succeeded, but",
        "liveness probe failed",
        "for a CPU and ran for",
        "/kubepods/burstable's CPU limit of 300m",
        "while pod default/busy used",
    ];
    // Asking again and again would take so much of an emulated CPU that the limit would no longer be what binds.
    wait::until("the kubelet to stop it", || {
        ensure!(node.log(Component::Kubelet).contains("Killing container with a grace period"), "it runs");
        Ok(())
    })?;
    expect(agent, Some("modest"), &phrases)?;
    node.delete("busy")?;
    burstable.limit_cpu(None)?;

    agent.command(&["bundle", "--pod=default/modest", "modest.pwr"])?.success()?;
    let replayed =
        node.run(&[&Agent::program().to_string_lossy(), "replay", "modest.pwr", "--explain=modest", "--json"])?;
    let recorded = fs::read_to_string(node.folder().join("modest.pwr"))?;
    ensure!(
        replayed.contains("while pod hidden/pod-") && !recorded.contains(r#""busy""#),
        "its bundle names the neighbour: {replayed}"
    );
    Ok(())
}
