//! What the node's owner is told of drains, tenants' faults, manifests and a full disk.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Component, MAIN, NODE_NAME, Node, Pod, wait};

use super::{KUBERNETES, expect_verdict, late_agent};
use crate::why::json;

#[test]
fn a_node_tells_what_holds_its_drain_and_what_is_its_own_fault() -> Result<()> {
    let node = Node::builder(KUBERNETES).with_controllers().start()?;
    let agent = Agent::on(&node).watch()?;
    outlive_a_tenants_fault(&node, &agent)?;
    define_a_static_pod_twice(&node, &agent)?;
    hold_a_drain(&node, &agent)?;
    run_short_of_disk(&node, &agent)?;
    let kinds: Vec<_> = agent.findings()?.into_iter().map(|finding| finding.kind).collect();
    ensure!(kinds.iter().all(|kind| kind != "daemon_down" && kind != "node_not_ready"), "{kinds:?}");
    Ok(())
}

fn outlive_a_tenants_fault(node: &Node, agent: &Agent) -> Result<()> {
    let limit = json!({ "resources": { "limits": { "memory": "32Mi" } } });
    node.apply(&Pod::new("tenant").script("tail /dev/zero; exec sleep 9999").merge_container(MAIN, limit))?;
    // On cgroup v2 the kubelet has the whole container killed, and Kubernetes tells that itself.
    if node.host_path("/sys/fs/cgroup/memory").exists() {
        assert_eq!(agent.wait_for_finding("exit_misreported")?.cause, "child_oom_killed");
    }
    node.run_pod(&Pod::new("leaving"))?;
    node.kubectl(&["drain", NODE_NAME, "--force"])?;
    let answer = expect_verdict(agent, true, &[])?;
    ensure!(answer["cordoned"] == true, "{answer:#}");
    node.kubectl(&["uncordon", NODE_NAME]).map(drop)
}

fn define_a_static_pod_twice(node: &Node, agent: &Agent) -> Result<()> {
    let pod = Pod::new("proxy");
    let mirror = node.add_static_pod(&pod)?;
    let [file, backup] = ["manifests/proxy.json", "manifests/proxy.json.bak"].map(|name| node.folder().join(name));
    fs::copy(&file, &backup)?;
    node.wait_until_running(&mirror)?;
    expect_verdict(agent, true, &[])?;

    node.add_static_pod(&pod.clone().command(&["sleep", "7777"]))?;
    let phrases = ["2 files define static pod default/proxy-testbed", "proxy.json.bak"];
    for agent in [agent, &late_agent(node)?] {
        expect_verdict(agent, false, &phrases)?;
        wait::until("the pod's own verdict to say so", || {
            let verdict = json(agent, &["explain", &mirror])?["verdict"].take();
            ensure!(verdict["healthy"] == false && verdict.to_string().contains(phrases[0]), "{verdict:#}");
            Ok(())
        })?;
    }
    fs::remove_file(backup)?;
    node.remove_static_pod(&pod)
}

/// The plugin's part, a disruption budget, is in `shipped::conditions`.
fn hold_a_drain(node: &Node, agent: &Agent) -> Result<()> {
    let hook = json!({ "lifecycle": { "preStop": { "exec": { "command": ["sleep", "9999"] } } } });
    node.run_pods(&[
        Pod::new("finalized").merge(json!({ "metadata": { "finalizers": ["example.com/backup"] } })),
        Pod::new("hooked")
            .merge_container(MAIN, hook)
            .merge(json!({ "spec": { "terminationGracePeriodSeconds": 600 } })),
        Pod::new("mounted")
            .merge(json!({ "spec": { "volumes": [{ "name": "data", "emptyDir": {} }] } }))
            .merge_container(MAIN, json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] })),
    ])?;
    let inner =
        format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir/data/inner", node.pod_uid("mounted")?);
    node.run(&["sh", "-ec", "mkdir $0; mount -t tmpfs -o size=1m tmpfs $0", &inner])?;
    let _drain = node.spawn("drain", &["kubectl", "drain", NODE_NAME, "--force", "--delete-emptydir-data"])?;
    expect_waits(agent, &inner)?;
    expect_waits(&late_agent(node)?, &inner)?;
    node.run(&["umount", &inner]).map(drop)
}

fn expect_waits(agent: &Agent, mount: &str) -> Result<()> {
    wait::until("each pod that holds the drain, with its wait", || {
        let answer = json(agent, &["explain"])?;
        for (pod, wait) in [("finalized", "example.com/backup"), ("hooked", "preStop hook"), ("mounted", mount)] {
            let mut pods = answer["pods"].as_array().into_iter().flatten();
            let is_told = pods
                .any(|it| it["pod"] == pod && it["deleted"] == true && it["waiting_for"].to_string().contains(wait));
            ensure!(is_told, "{pod}: {:#}", answer["pods"]);
        }
        Ok(())
    })?;
    let text = agent.command(&["explain"])?.stdout;
    println!("{text}");
    ensure!(text.contains("Stopping:  default/hooked: pre_stop for "), "{text}");
    Ok(())
}

fn run_short_of_disk(node: &Node, agent: &Agent) -> Result<()> {
    let file = node.folder().join("kubelet.yaml");
    fs::write(
        &file,
        fs::read_to_string(&file)?.replace(r#""memory.available": "1Mi""#, r#""nodefs.available": "99.99%""#),
    )?;
    node.restart(Component::Kubelet)?;
    for agent in [agent, &late_agent(node)?] {
        let answer =
            expect_verdict(agent, false, &["under DiskPressure", "the file system /", "/var/lib/kubelet", "% of its"])?;
        assert_eq!(answer["pressure"][0]["condition"], "DiskPressure");
    }
    Ok(())
}
