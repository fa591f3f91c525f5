//! A worker loses its network configuration, its credentials and its way to the API server.

use std::fs::{self, File};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, Node, wait};

use super::{KUBERNETES, expect_fault, expect_verdict, laptop_of_an_admin, late_agent};

/// A credential helper, as on EKS and GKE. Its tokens are good for three seconds.
const HELPER: &str = r#"#!/bin/sh
flock --shared gate true
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s","expirationTimestamp":"%s"}}' \
    "$(cat token)" "$(date -u -d +3seconds +%FT%TZ)"
"#;

#[test]
fn a_node_that_is_not_ready_or_not_heard_says_why() -> Result<()> {
    let cluster = Node::builder(KUBERNETES).with_controllers().without_kubelet().start()?;
    let node =
        Node::builder(KUBERNETES).without_kubelet().kubelet_flag("--kubeconfig=helped").join(&cluster, "worker")?;
    let token = use_a_credential_helper(&node)?;
    let [network, aside] = ["cni/10-testbed.conflist", "aside"].map(|file| node.folder().join(file));
    fs::rename(&network, &aside)?;
    node.launch(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;

    // A new node is told as it is, and for a while is no finding.
    expect_verdict(&agent, false, &["NotReady", "network is not ready"])?;
    agent.outlast_stale_after()?;
    agent.assert_only(&[])?;
    expect_of_both(&node, &agent, "network_not_ready", &["the runtime's network is not ready", "/etc/cni/net.d"])?;
    fs::copy(&aside, &network)?;
    expect_verdict(&agent, true, &[])?;

    fs::write(node.folder().join("token"), "expired")?;
    expect_of_both(&node, &agent, "heartbeat_refused", &["its lease is not renewed", "HTTP 401", "credentials"])?;
    fs::write(node.folder().join("token"), token)?;
    expect_verdict(&agent, true, &[])?;

    let gate = File::create(node.folder().join("gate"))?;
    gate.lock()?;
    expect_of_both(&node, &agent, "heartbeat_not_sent", &["has not tried to renew", "credential helper"])?;
    drop(gate);
    expect_verdict(&agent, true, &[])?;

    let laptop = laptop_of_an_admin(&cluster)?;
    cluster.with_packets_dropped(&node, || {
        agent.wait_until_down("api")?;
        expect_of_both(&node, &agent, "heartbeat_timed_out", &["heartbeat has failed for over", "time out"])?;
        wait::until("the plugin to say what the API knows", || {
            let asked = laptop.shell("kubectl plegwatch explain node/worker")?;
            ensure!(asked.status.code() == Some(3) && asked.stdout.contains("Kubelet stopped posting"), "{asked:?}");
            Ok(())
        })
    })?;
    expect_verdict(&agent, true, &[])?;
    let findings = agent.findings()?;
    let causes: Vec<_> = findings.iter().map(|finding| finding.cause.as_str()).collect();
    assert_eq!(causes, ["network_not_ready", "heartbeat_refused", "heartbeat_not_sent", "heartbeat_timed_out"]);
    let timeline = agent.command(&["timeline"])?.success()?;
    ensure!(timeline.contains("the kubelet fails to renew its lease"), "{timeline}");

    cluster.stop(Component::ApiServer)?;
    expect_fault(&agent, ["node_not_ready", "heartbeat_unreachable"], &["connections to the API server are refused"])
        .map(drop)
}

fn expect_of_both(node: &Node, agent: &Agent, cause: &str, phrases: &[&str]) -> Result<()> {
    let late = late_agent(node)?;
    [agent, &late].into_iter().try_for_each(|agent| expect_fault(agent, ["node_not_ready", cause], phrases).map(drop))
}

/// Returns the token that works.
fn use_a_credential_helper(node: &Node) -> Result<String> {
    let mut config: Value = serde_json::from_slice(&fs::read(node.folder().join("kubeconfig"))?)?;
    let token = config["users"][0]["user"]["token"].as_str().unwrap_or_default().to_owned();
    fs::write(node.folder().join("token"), &token)?;
    let command = node.write_script("helper", HELPER)?;
    config["users"][0]["user"] = json!({ "exec": { "apiVersion": "client.authentication.k8s.io/v1", "command": command, "interactiveMode": "Never" } });
    fs::write(node.folder().join("helped"), config.to_string())?;
    Ok(token)
}
