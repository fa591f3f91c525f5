//! One account of a pod's life, which neither a neighbour nor a restart of the agent changes.

use std::io::Read as _;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{AWAIT_CUE, Agent, Component, MAIN, Node, Phase, Pod, Signal, faults, wait};

use super::{advised_command, expect_finding, expect_stage, kubernetes};
use crate::why::json;

const FLAGS: [&str; 1] = ["--state-dir=state"];
const SYSCTL: &str = "kernel.msgmax";
const DEAD: &str = "/run/dead";

#[test]
fn ends_stops_and_ages_hold_through_restarts_and_beside_a_sick_neighbour() -> Result<()> {
    let allowed =
        json!({ "allowedUnsafeSysctls": [SYSCTL], "runtimeRequestTimeout": format!("{}s", 8 * wait::slowdown()) });
    let node = Node::builder(&kubernetes()).kubelet_config(allowed).start()?;
    let agent = Agent::on(&node).flags(&FLAGS).watch()?;
    provoke(&node)?;
    starts_are_told_by_stage(&node, &agent)?;
    signals_that_were_dealt_with_explain_no_end(&node, &agent)?;
    a_second_deletion_does_not_shorten_the_first(&node, &agent)?;
    a_namesake_is_not_told_its_forerunners_end(&node, &agent)?;
    a_dead_mount_is_only_its_users_trouble(&node, &agent)?;
    a_busy_cgroup_is_found(&node, &agent)?;
    let agent = a_restart_changes_no_answer(&node, agent)?;
    a_pull_holds_up_the_next_and_its_own_deletion(&node, &agent)?;
    a_forbidden_sysctl_is_a_readmission(&node, &agent)
}

fn provoke(node: &Node) -> Result<()> {
    let limit = json!({ "resources": { "limits": { "memory": "32Mi" } } });
    let hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["sleep", "3"] } } } });
    let volume = json!({ "spec": { "volumes": [{ "name": "data", "emptyDir": {} }] } });
    let mount = json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] });
    let sysctls = json!({ "spec": { "securityContext": { "sysctls": [{ "name": SYSCTL, "value": "4096" }] } } });
    let unready = json!({ "readinessProbe": { "tcpSocket": { "port": 81 }, "periodSeconds": 2 * wait::slowdown() } });
    let awaiting = |then: &str| format!("{AWAIT_CUE}; {then}");
    node.run_pods(&[
        Pod::new("hooked").merge(volume).merge_container(MAIN, hook).merge_container(MAIN, mount),
        Pod::new("interrupted").once().script("trap 'sleep 12; exit 3' INT; sleep 9999 & wait"),
        Pod::new("asked").once().script(&format!("trap 'exit 0' TERM; ({}) & wait", awaiting("kill 1"))),
        Pod::new("twice")
            .once()
            .merge_container(MAIN, limit.clone())
            .script(&awaiting("tail /dev/zero; sleep 15; tail /dev/zero; exit $?")),
        Pod::new("unwatched").once().merge_container(MAIN, limit).script(&awaiting("exec tail /dev/zero")),
        Pod::new("stubborn").script("trap '' TERM; sleep 9999"),
        // If it exits with 0, the kubelet may call the pod Succeeded, and then drops why it rejected it.
        Pod::new("tuned").merge(sysctls).script("trap 'exit 1' TERM; sleep 9999 & wait"),
        Pod::new("unready").merge_container(MAIN, unready),
        Pod::new("busy"),
    ])?;
    node.apply(&Pod::new("web-0").once().script("exit 9"))?;
    node.apply(&Pod::new("failed").once().script("exit 6"))?;
    node.signal_container("interrupted", MAIN, Signal::INT)?;
    ["asked", "twice"].into_iter().try_for_each(|pod| node.cue(pod, MAIN))
}

fn seconds_in(answer: &Value, stage: &str) -> f64 {
    let spans = answer["spans"].as_array().into_iter().flatten().filter(|span| span["stage"] == stage);
    spans.filter_map(|span| span["seconds"].as_f64()).sum()
}

fn starts_are_told_by_stage(node: &Node, agent: &Agent) -> Result<()> {
    node.wait_until_running("hooked")?;
    let answer = expect_stage(agent, "hooked", "running", &[])?;
    let stages: Vec<_> =
        answer["spans"].as_array().into_iter().flatten().filter_map(|span| span["stage"].as_str()).collect();
    ensure!(stages.ends_with(&["volumes", "sandbox", "create", "start", "post_start", "running"]), "{answer:#}");
    ensure!(seconds_in(&answer, "post_start") >= 3.0, "{answer:#}");
    let timeline = agent.command(&["timeline", "hooked"])?.success()?;
    ensure!(timeline.contains("stage post_start") && !timeline.contains("ExecSync"), "{timeline}");
    let starts = json(agent, &["starts", "hooked"])?;
    let is_the_hook = |stage: &Value| stage["stage"] == "post_start" && stage["worst_seconds"].as_f64() >= Some(3.0);
    ensure!(starts["stages"].as_array().is_some_and(|stages| stages.iter().any(is_the_hook)), "{starts:#}");
    let hooks = agent.metric("plegwatch_stage_seconds_sum", &[("stage", "post_start")])?;
    ensure!((hooks - seconds_in(&answer, "post_start")).abs() < 0.01, "{hooks} s in the histogram, and {answer:#}");
    Ok(())
}

fn expect_end(agent: &Agent, pod: &str, reason: &str) -> Result<Value> {
    wait::until(&format!("the end of {pod} to be {reason}"), || {
        let end = json(agent, &["exits", pod])?[0].clone();
        ensure!(end["reason"] == reason, "{end:#}");
        Ok(end)
    })
}

fn signals_that_were_dealt_with_explain_no_end(node: &Node, agent: &Agent) -> Result<()> {
    for (pod, phase, reason) in [
        ("asked", Phase::Succeeded, "completed"),
        ("interrupted", Phase::Failed, "failed"),
        ("twice", Phase::Failed, "oom_container"),
    ] {
        node.wait_for_phase(pod, phase)?;
        expect_end(agent, pod, reason)?;
    }
    Ok(())
}

fn a_second_deletion_does_not_shorten_the_first(node: &Node, agent: &Agent) -> Result<()> {
    node.kubectl(&["delete", "pod", "stubborn", "--grace-period=600", "--wait=false"])?;
    expect_stage(agent, "stubborn", "stop", &["container main to exit", "of its grace period left"])?;
    node.kubectl(&["delete", "pod", "stubborn", "--grace-period=1", "--wait=false"])?;
    let answer = expect_stage(agent, "stubborn", "stop", &["keeps the first grace period", "asked for 1s"])?;
    ensure!(answer["stopping"].as_str().is_some_and(|words| words.contains("stop ")), "{answer:#}");
    node.signal_container("stubborn", MAIN, Signal::KILL)?;
    node.wait_until_gone("stubborn")
}

fn a_namesake_is_not_told_its_forerunners_end(node: &Node, agent: &Agent) -> Result<()> {
    expect_end(agent, "web-0", "failed")?;
    node.force_delete("web-0")?;
    node.apply(&Pod::new("web-0").merge_container(MAIN, json!({ "resources": { "requests": { "cpu": "64" } } })))?;
    let answer = expect_stage(agent, "web-0", "ended", &["rejected", "OutOfcpu"])?;
    ensure!(answer["deaths"][0]["of_earlier_pod"] == true, "{answer:#}");
    Ok(())
}

fn a_dead_mount_is_only_its_users_trouble(node: &Node, agent: &Agent) -> Result<()> {
    let server = faults::dead_mount(node, DEAD)?;
    let volume = json!({ "spec": { "volumes": [{ "name": "data", "hostPath": { "path": format!("{DEAD}/data") } }] } });
    let mount = json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] });
    node.apply(&Pod::new("mounting").merge(volume).merge_container(MAIN, mount))?;
    expect_stage(agent, "mounting", "create", &["mount /run/dead does not answer"])?;
    // The kubelet gives its call up, and the runtime goes on waiting.
    node.wait_for_container("mounting", MAIN, "to be refused its name", |status| {
        status.to_string().contains("reserve")
    })?;
    expect_stage(agent, "mounting", "create", &["mount /run/dead does not answer"])?;
    for (pod, phrase) in [("hooked", "every layer agrees"), ("unready", "readiness probe failed (port 81 refused")] {
        let answer = expect_stage(agent, pod, "running", &[phrase])?;
        ensure!(!answer.to_string().contains(DEAD), "{answer:#}");
    }
    node.force_delete("mounting")?;
    drop(server);
    node.run(&["umount", "-l", DEAD]).map(drop)
}

fn a_busy_cgroup_is_found(node: &Node, agent: &Agent) -> Result<()> {
    // Under systemd it is a slice, with underscores in the UID.
    let uid = node.pod_uid("busy")?.replace('-', "?");
    let found =
        node.run(&["sh", "-c", &format!("find /sys/fs/cgroup -type d -name '*pod{uid}*' | grep -v cpuset | head -1")])?;
    // The kubelet ends any process that it finds there, but it cannot remove a mount point.
    let child = format!("{}/stray", found.trim());
    node.run(&["sh", "-ec", &format!("mkdir {child}; mount -t tmpfs -o size=4k tmpfs {child}; touch {child}/file")])?;
    node.force_delete("busy")?;
    let name = found.trim().rsplit('/').next().filter(|name| name.contains("pod")).context("it has no cgroup")?;
    let finding = expect_finding(agent, "busy", ["pod_stuck", "cgroup_busy", "cgroup_removal"], &[name])?;
    let shown = node.run(&["sh", "-c", advised_command(&finding, "find")?])?;
    ensure!(shown.contains(&child), "{shown}");
    node.run(&["umount", &child])?;
    agent.wait_until_closed(&finding).map(drop)
}

fn a_restart_changes_no_answer(node: &Node, agent: Agent) -> Result<Agent> {
    let lasting = |agent: &Agent, pod: &str| {
        let answer = json(agent, &["explain", pod])?;
        // A start that is not over goes on taking time.
        let started = Some(&answer["started"]).filter(|_| pod != "unready");
        anyhow::Ok(json!([answer["verdict"], started, answer["deaths"][0]["reason"]]))
    };
    let pods = ["failed", "twice", "hooked", "unready"];
    // On a busy machine a slow relist leaves a verdict open for a moment.
    let decided = |pod: &&str| {
        wait::until(&format!("a verdict on {pod}"), || {
            let answer = lasting(&agent, pod)?;
            ensure!(answer[0]["healthy"].is_boolean(), "{answer}");
            Ok(answer)
        })
    };
    let before = pods.iter().map(decided).collect::<Result<Vec<_>>>()?;
    let age = json(&agent, &["explain", "hooked"])?["stage"]["age_seconds"].as_f64().context("no age")?;
    agent.terminate()?;
    node.cue("unwatched", MAIN)?;
    node.wait_for_phase("unwatched", Phase::Failed)?;

    let (agent, stranger) = (Agent::on(node).flags(&FLAGS).watch()?, Agent::on(node).beside_others().watch()?);
    node.touch("hooked")?;
    for (pod, before) in pods.iter().zip(&before) {
        wait::until(&format!("the same answer on {pod}"), || {
            let after = lasting(&agent, pod)?;
            ensure!(after == *before, "{before} became {after}");
            Ok(())
        })?;
    }
    // One with no state folder has the runtime's word.
    for agent in [&agent, &stranger] {
        let answer = expect_stage(agent, "hooked", "running", &[])?;
        let ages = [&answer["stage"]["age_seconds"], &answer["containers"][0]["layers"][0]["age_seconds"]];
        ensure!(ages.iter().all(|told| told.as_f64() >= Some(age)), "{age} s before, and now {answer:#}");
        expect_stage(agent, "failed", "ended", &["it has failed: container main", "code 6"])?;
        expect_stage(agent, "unwatched", "ended", &["OOM killer", "by the runtime's account"])?;
        assert_eq!(expect_end(agent, "unwatched", "oom")?["reported"], true);
    }
    Ok(agent)
}

fn a_pull_holds_up_the_next_and_its_own_deletion(node: &Node, agent: &Agent) -> Result<()> {
    // A stand-in for a registry, which keeps its first client waiting and turns the others away.
    let registry = node.listen()?;
    let image = |name: &str| {
        anyhow::Ok(json!({ "image": format!("{}/{name}", registry.local_addr()?), "imagePullPolicy": "Always" }))
    };
    node.apply(&Pod::new("big").merge_container(MAIN, image("big")?))?;
    let small = Pod::new("small").merge_container(MAIN, image("small")?);
    let (held, sender) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for mut client in registry.incoming().flatten() {
            // The runtime tries TLS first, and gives a handshake only 10 s.
            let mut first = [0];
            if client.read_exact(&mut first).is_ok() && first == *b"H" {
                _ = held.send(client);
            } else {
                _ = std::io::Write::write_all(&mut client, b"HTTP/1.1 400 Bad Request\r\n\r\n");
                thread::sleep(Duration::from_millis(100));
            }
        }
    });
    let client = sender.recv_timeout(wait::PATIENCE)?;
    expect_stage(agent, "big", "image", &["/big", "to be pulled"])?;
    node.apply(&small)?;
    wait::until("a wait that is worth a word", || {
        let answer = expect_stage(agent, "small", "image", &["behind the pull of pod default/big"])?;
        ensure!(seconds_in(&answer, "image") > 2.0, "{answer:#}");
        Ok(())
    })?;
    let bundle = agent.command(&["bundle", "-", "--pod", "small"])?.success()?;
    ensure!(bundle.contains("hidden") && !bundle.contains("\"big\"") && !bundle.contains("/big"), "{bundle}");
    node.delete("big")?;
    expect_stage(agent, "big", "image", &["it is deleted, and held", "to be pulled"])?;
    drop((client, sender));
    node.wait_until_gone("big")?;
    wait::until("the time behind the other pull", || {
        let started = json(agent, &["explain", "small"])?["started"].to_string();
        ensure!(started.contains("of it behind default/big"), "{started}");
        Ok(())
    })
}

fn a_forbidden_sysctl_is_a_readmission(node: &Node, agent: &Agent) -> Result<()> {
    let path = node.folder().join("kubelet.yaml");
    fs::write(&path, fs::read_to_string(&path)?.replace(SYSCTL, "kernel.msgmnb"))?;
    let init = node.container_pid("tuned", MAIN)?;
    // So that the kubelet always rejects the pod before the probes are on, as on a busy node.
    agent.freeze()?;
    node.restart(Component::Kubelet)?;
    wait::until("the pod to be stopped", || Some(()).filter(|()| !node.is_alive(init)).context("it runs"))?;
    agent.thaw()?;
    expect_end(agent, "tuned", "readmission").map(drop)
}
