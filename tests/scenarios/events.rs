//! What `kubectl describe` shows, from an agent whose only right to write is to create Events.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Component, MAIN, NODE_NAME, Node, Pod, USERS, wait};

const LOST: (&str, &[(&str, &str)]) = ("plegwatch_lost_events_total", &[("stage", "kubernetes_events")]);

/// The reason and the message of each of the agent's Events that `kubectl describe` shows.
fn described(node: &Node, object: &str) -> Result<Vec<(String, String)>> {
    let event = |line: &str| {
        let (head, message) = line.split_once("  plegwatch  ")?;
        Some((head.split_whitespace().nth(1)?.to_owned(), message.trim().to_owned()))
    };
    Ok(node.kubectl(&["describe", object])?.lines().filter_map(event).collect())
}

/// Waits until there are `count` Events with the reason, and fails if there are more. Returns the last one's message.
fn expect(node: &Node, object: &str, reason: &str, count: usize) -> Result<String> {
    let mut events = wait::until(&format!("{count} {reason} on {object}"), || {
        let (own, others): (Vec<_>, Vec<_>) = described(node, object)?.into_iter().partition(|event| event.0 == reason);
        ensure!(own.len() >= count, "{own:?} and {others:?}");
        Ok(own)
    })?;
    ensure!(events.len() == count, "{events:#?}");
    Ok(events.swap_remove(count - 1).1)
}

/// A kubeconfig of a user who may read pods, and has the roles given.
fn account(node: &Node, user: &str, roles: &[&str]) -> Result<PathBuf> {
    for role in [&["read-pods"], roles].concat() {
        let binding = format!("{user}-{role}");
        node.kubectl(&["create", "clusterrolebinding", &binding, "--clusterrole", role, "--user", user])?;
    }
    node.run(&["cp", "kubeconfig", user])?;
    node.kubectl(&["--kubeconfig", user, "config", "set-credentials", "admin", "--token", user])?;
    Ok(node.folder().join(user))
}

fn losing_a_child(name: &str) -> Pod {
    Pod::new(name)
        .script("sleep 1; dd if=/dev/zero of=/dev/null bs=200M count=1; sleep 9999 & wait")
        .merge_container(MAIN, json!({ "resources": { "limits": { "memory": "32Mi" } } }))
}

#[test]
fn findings_and_hidden_ends_are_described_once_and_within_limits() -> Result<()> {
    let node = Node::builder("1.34.3").kubelet_config(json!({ "singleProcessOOMKill": true })).start()?;
    node.kubectl(&["create", "clusterrole", "read-pods", "--verb=get,list,watch", "--resource=pods"])?;
    node.kubectl(&["create", "clusterrole", "create-events", "--verb=create", "--resource=events"])?;
    let (allowed, forbidden) = (account(&node, USERS[0], &["create-events"])?, account(&node, USERS[1], &[])?);
    let builder = || Agent::on(&node).patient().flags(&["--events"]);
    let agent = builder().kubeconfig(allowed.clone()).watch()?;
    let refused = builder().beside_others().kubeconfig(forbidden).watch()?;
    refused.expect_one_warning("cannot create Kubernetes Events", "Grant `create` on `events`")?;

    hidden_ends_are_told(&node)?;
    assert_eq!(agent.metric(LOST.0, LOST.1)?, 1.0);
    refused.wait_for_metric(LOST.0, LOST.1, |lost| lost >= 10.0)?;
    refused.expect_one_warning("cannot create Kubernetes Events", "They are dropped")?;
    drop((agent, refused));

    let start = || builder().stale_after(Duration::from_secs(3)).kubeconfig(allowed.clone()).start();
    a_restart_repeats_nothing_and_a_relapse_is_told(&node, start)
}

fn hidden_ends_are_told(node: &Node) -> Result<()> {
    let others = ["b", "c", "d", "e", "f"];
    let crowd = others.iter().fold(Pod::new("crowd").once(), |pod, name| pod.container(name, &[]));
    let mirror = node.add_static_pod(&Pod::new("static").once())?;
    node.run_pods(&[crowd, losing_a_child("parent"), Pod::new("shim-killed").once(), Pod::new("deleted")])?;
    // With no controller to empty it, the namespace stays Terminating.
    node.kubectl(&["create", "namespace", "going"])?;
    let lodger = losing_a_child("lodger").merge(json!({ "metadata": { "namespace": "going" } }));
    fs::write(node.folder().join("lodger.json"), lodger.manifest().to_string())?;
    node.kubectl(&["create", "--filename=lodger.json"])?;
    node.kubectl(&["delete", "namespace", "going", "--wait=false"])?;
    node.wait_until_running(&mirror)?;

    let mut victims = vec![node.container_pid(&mirror, MAIN)?, node.shim_pid("shim-killed", MAIN)?];
    for container in others.into_iter().chain([MAIN]) {
        victims.push(node.container_pid("crowd", container)?);
    }
    let victims: Vec<_> = victims.iter().map(|pid| pid.0.to_string()).collect();
    let killer = "./a\u{1b}[2Jb\nc";
    symlink("/bin/bash", node.folder().join(killer))?;
    node.run(&[killer, "-c", &format!("kill -KILL {}", victims.join(" "))])?;
    node.delete("deleted")?;

    let shot = expect(node, &format!("pod/{mirror}"), "KilledByAnotherProcess", 1)?;
    assert!(shot.contains(r"was killed by SIGKILL from a\u001b[2Jb\u000ac (pid "), "{shot}");
    assert!(shot.ends_with(&format!("Run: kubectl plegwatch exits -n default {mirror}")), "{shot}");
    let shim = expect(node, "pod/shim-killed", "ShimDied", 1)?;
    assert!(shim.contains("its shim"), "{shim}");
    let child = expect(node, "pod/parent", "ExitMisreported", 1)?;
    assert!(child.contains("lost its process dd (pid ") && child.contains("memory limit of 32 MiB"), "{child}");
    let lodger = expect(node, &format!("node/{NODE_NAME}"), "ExitMisreported", 1)?;
    assert!(lodger.ends_with("explain -n going lodger"), "{lodger}");
    expect(node, "pod/crowd", "KilledByAnotherProcess", 5)?;

    // kubectl escapes what it prints, so the API's own copy is looked at too.
    let stored = node.api("/api/v1/events?fieldSelector=source=plegwatch")?;
    for event in stored["items"].as_array().into_iter().flatten() {
        let is_text = event["message"].as_str().is_some_and(|message| !message.contains(char::is_control));
        assert!(is_text && event["involvedObject"]["name"] != "deleted" && event["reason"] != "Trial", "{event}");
    }
    Ok(())
}

fn a_restart_repeats_nothing_and_a_relapse_is_told(node: &Node, start: impl Fn() -> Result<Agent>) -> Result<()> {
    let object = format!("node/{NODE_NAME}");
    // Before the first agent too, so that both find the same cause.
    node.stop(Component::Runtime)?;
    let agent = start()?;
    let opened = expect(node, &object, "DaemonDown", 1)?;
    assert!(opened.ends_with(&format!("Run: kubectl plegwatch explain {object}")), "{opened}");

    agent.kill()?;
    let agent = start()?;
    agent.wait_for_finding("daemon_down")?;
    node.start(Component::Runtime)?;
    // Events are sent in order, so a repeat would have come before this.
    expect(node, &object, "DaemonDownClosed", 1)?;
    assert_eq!(expect(node, &object, "DaemonDown", 1)?, opened);

    node.stop(Component::Runtime)?;
    expect(node, &object, "DaemonDown", 2).map(drop)
}
