//! Waits that are followed to whoever does the work. The registry and the CSI driver are stand-ins.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::csi::{DRIVER, DeafDriver};
use testbed::registry::SlowRegistry;
use testbed::{Agent, Component, MAIN, NODE_NAME, Node, Pod};

use super::{KUBERNETES, expect, late_agent, limits};

const LEASES: &str = "/var/lib/cni/networks/testbed";

#[test]
fn each_limit_and_wait_is_followed_to_its_cause_on_one_node() -> Result<()> {
    let node = Node::builder(KUBERNETES).kubelet_config(json!({ "podPidsLimit": 64 })).without_kubelet().start()?;
    let network = node.folder().join("cni/10-testbed.conflist");
    fs::write(&network, fs::read_to_string(&network)?.replace("/16", "/26"))?;
    node.restart(Component::Runtime)?;
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;
    let (registry, driver) = (SlowRegistry::start(&node)?, DeafDriver::install(&node)?);
    let pulling = |name: &str| {
        Pod::new(name).merge_container(MAIN, json!({ "image": registry.image(name), "imagePullPolicy": "Always" }))
    };

    node.apply_all(&[pulling("large"), Pod::new("stateful").volume("/data", driver.volume())])?;
    limits::provoke(&node)?;
    node.run(&["sh", "-ec", "mkdir /run/empty; mount -t tmpfs -o size=8m,mode=755 empty /run/empty"])?;
    let stranger = Pod::new("stranger")
        .script("mkdir /data/index")
        .once()
        .volume("/data", local_volume(&node, "index", "/run/empty")?);
    node.apply(&stranger.merge(json!({ "spec": { "securityContext": { "runAsUser": 10001 } } })))?;
    expect(
        &agent,
        Some("large"),
        &[&registry.image("large"), "The pull is moving: ", &format!("have come from {}", registry.address)],
    )?;
    node.apply(&pulling("small"))?;
    expect(&agent, Some("small"), &["default/large", "That pull is moving"])?;
    registry.stall();
    limits::expect_each(&node, &agent)?;
    expect(&agent, Some("stranger"), &["its user, 10001, could not write to its volume index", "fsGroup"])?;

    let late = late_agent(&node)?;
    for agent in [&agent, &late] {
        expect(agent, Some("large"), &[&format!("pull has stalled: nothing has come from {}", registry.address)])?;
        let finding = agent.wait_for_finding_where("the driver to be blamed", |it| it.cause == "csi_driver")?;
        ensure!(finding.kind == "pod_stuck" && finding.pod.as_deref() == Some("stateful"), "{finding:#?}");
        let served = format!("The driver is {DRIVER}, which pod default/csi-node serves");
        expect(agent, Some("stateful"), &["NodePublishVolume for volume data", &served])?;
    }
    drop(late);
    change_the_owner_of_many_files(&node, &agent)?;
    pile_up_mounts(&node, &agent)?;
    limits::expect_the_stop_to_be_remembered(&agent)?;
    leak_addresses(&node, &agent)
}

fn change_the_owner_of_many_files(node: &Node, agent: &Agent) -> Result<()> {
    let workload = testbed::folders::built("workload").display().to_string();
    node.run(&[
        "sh",
        "-ec",
        "mkdir /run/many; mount -t tmpfs -o size=64m,nr_inodes=1100k many /run/many; $0 make-files /run/many 1000",
        &workload,
    ])?;
    let pod = Pod::new("archivist").volume("/data", local_volume(node, "archive", "/run/many")?);
    node.apply(&pod.merge(json!({ "spec": { "securityContext": { "fsGroup": 2000 } } })))?;
    expect(agent, Some("archivist"), &["change the owner of every file in volume archive", "OnRootMismatch"]).map(drop)
}

/// Each container's start doubles them, as each restart of one would.
fn pile_up_mounts(node: &Node, agent: &Agent) -> Result<()> {
    const STARTS: usize = 10;
    fs::create_dir_all(node.host_path("/run/shared/inner"))?;
    let spreading = |name, path| json!({ "name": name, "mountPath": path, "mountPropagation": "Bidirectional" });
    let mounts = json!({ "securityContext": { "privileged": true }, "volumeMounts": [spreading("outer", "/shared"), spreading("inner", "/shared/inner")] });
    let volumes = [("outer", "/run/shared"), ("inner", "/run/shared/inner")]
        .map(|(name, path)| json!({ "name": name, "hostPath": { "path": path } }));
    let pod = Pod::new("spreader").merge(json!({ "spec": { "volumes": volumes } }));
    let with_step =
        |pod: Pod, step: String| pod.init_container(&step, &["true"]).merge_container(&step, mounts.clone());
    node.run_pod(&(0..STARTS).map(|start| format!("step-{start}")).fold(pod, with_step))?;
    let phrases =
        ["mount table has", "most of all at /run/shared/inner", "where pod default/spreader has a Bidirectional mount"];
    expect(agent, Some("spreader"), &phrases).map(drop)
}

fn leak_addresses(node: &Node, agent: &Agent) -> Result<()> {
    let free = (2..63).map(|host| node.host_path(&format!("{LEASES}/10.88.0.{host}"))).filter(|lease| !lease.exists());
    // Pods that are still stopping give theirs back.
    ["shell", "obedient", "leaky", "starved", "watcher", "chatty"]
        .into_iter()
        .try_for_each(|pod| node.wait_until_gone(pod))?;
    node.wait_until_running("archivist")?;
    let in_use = 61 - free.clone().count();
    free.into_iter().try_for_each(|lease| fs::write(lease, format!("{}\r\neth0", "f".repeat(64))))?;
    node.apply(&Pod::new("homeless"))?;
    let counts = format!("host-local has 61 leases in {LEASES}, and the sandboxes that exist own {in_use} of them");
    expect(agent, Some("homeless"), &["no IP addresses available", &counts, "crictl pods"]).map(drop)
}

/// Binds a claim to a folder of the node, as the controller manager would.
fn local_volume(node: &Node, name: &str, path: &str) -> Result<Value> {
    let (size, access) = (json!({ "storage": "1Gi" }), json!(["ReadWriteOnce"]));
    let here =
        json!({ "matchExpressions": [{ "key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME] }] });
    let claim = json!({ "accessModes": access, "resources": { "requests": size }, "volumeName": name });
    node.create(
        &json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": name }, "spec": claim }),
    )?;
    let uid = node.api(&format!("/api/v1/namespaces/default/persistentvolumeclaims/{name}"))?["metadata"]["uid"].take();
    node.create(&json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name }, "spec": {
        "accessModes": access,
        "capacity": size,
        "local": { "path": path },
        "claimRef": { "namespace": "default", "name": name, "uid": uid },
        "nodeAffinity": { "required": { "nodeSelectorTerms": [here] } },
    } }))?;
    node.kubectl(&[
        "patch",
        "pvc",
        name,
        "--subresource=status",
        "--type=merge",
        r#"--patch={"status":{"phase":"Bound","capacity":{"storage":"1Gi"}}}"#,
    ])?;
    Ok(json!({ "persistentVolumeClaim": { "claimName": name } }))
}
