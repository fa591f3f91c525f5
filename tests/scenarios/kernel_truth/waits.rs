//! What a pod's processes and the kubelet are waiting for, as the kernel source reports it.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use testbed::cni::FaultyPlugin;
use testbed::{Agent, MAIN, Node, Pod, Signal, faults, wait};

use super::cgroups::Cgroups;

pub fn pods() -> Vec<Pod> {
    let mount = json!({ "name": "data", "mountPath": "/data", "mountPropagation": "HostToContainer" });
    let reader = Pod::new("reader")
        .script("trap : USR1; sleep 9999 & wait; stat /data/remote/file; sleep 9999")
        .merge_container(MAIN, json!({ "volumeMounts": [mount] }))
        .merge(json!({ "spec": { "volumes": [{ "name": "data", "emptyDir": {} }] } }));
    let throttled = Pod::new("throttled")
        .script("while :; do :; done")
        .merge_container(MAIN, json!({ "resources": { "limits": { "cpu": "10m" } } }));
    vec![reader, throttled, Pod::new("emptied").once(), Pod::new("leaving"), Pod::new("unmountable")]
}

pub fn check_processes(node: &Node, agent: &Agent) -> Result<()> {
    let id = node.container_id("reader", MAIN)?;
    node.run(&[
        "ctr",
        "--namespace=k8s.io",
        "task",
        "exec",
        "--detach",
        "--exec-id=left",
        &id,
        "tail",
        "-f",
        "/dev/null",
    ])?;
    let found = inspect(node, agent, "reader", |found| has_thread(found, "container", "tail"))?;
    assert!(has_thread(&found, "init", "sh") && has_thread(&found, "shim", "containerd-shim"), "{found}");
    assert_eq!(found["pod_cgroup"], format!("kubepods/besteffort/pod{}", node.pod_uid("reader")?));

    let id = node.container_id("throttled", MAIN)?;
    let is_throttled = |hit: &Value| hit["container"] == id && hit["resource"] == "cpu";
    inspect(node, agent, "throttled", |found| items(&found["limits_hit"]).any(is_throttled))?;

    let (cgroups, init) = (Cgroups::of(node, "emptied")?, node.container_pid("emptied", MAIN)?);
    let shim = node.signal_shim("emptied", MAIN, Signal::STOP)?;
    node.signal(init, Signal::KILL)?;
    cgroups.remove()?;
    inspect(node, agent, "emptied", |found| {
        items(&found["threads"])
            .any(|row| row["part"] == "shim" && row["process"]["pid"] == shim.0 && row["state"] == "T")
    })?;
    node.signal(shim, Signal::CONT)
}

pub fn check_plugins(node: &Node, agent: &Agent, plugin: &FaultyPlugin) -> Result<()> {
    let _gates = [plugin.hang("ADD")?, plugin.hang("DEL")?];
    node.apply(&Pod::new("no-network"))?;
    node.delete("leaving")?;
    let plugins = |found: &Value| {
        let rows = items(&found["threads"]).filter(|row| row["part"] == "network_plugin");
        rows.map(|row| row["process"]["name"].clone()).collect::<Vec<_>>()
    };
    for pod in ["no-network", "leaving"] {
        inspect(node, agent, pod, |found| plugins(found) == ["ptp", "flock"])?;
    }
    inspect(node, agent, "reader", |found| plugins(found).is_empty())?;
    // An agent that calls the teardown stuck inspects the sandbox.
    let impatient =
        Agent::on(node).beside_others().stale_after(Duration::from_secs(5)).logging_observations().watch()?;
    impatient.wait_for_observation("/kernel/inspected/inspection", |found| plugins(found) == ["ptp", "flock"]).map(drop)
}

/// It leaves the kubelet stuck, until the mounts' servers are dropped on return.
pub fn check_mounts(node: &Node, agent: &Agent) -> Result<()> {
    let volumes = |pod| node.pod_uid(pod).map(|uid| format!("/var/lib/kubelet/pods/{uid}/volumes"));
    let inside = format!("{}/kubernetes.io~empty-dir/data/remote", volumes("reader")?);
    let _server = faults::dead_mount(node, &inside)?;
    node.signal_container("reader", MAIN, Signal::USR1)?;
    let mount = |path: &str, trouble| json!({ "path": path, "filesystem": "fuse.dead", "trouble": trouble });
    let expected = json!([mount(&inside, "dead"), mount(&inside, "foreign")]);
    let found =
        inspect(node, agent, "reader", |found| found["mounts"] == expected && has_thread(found, "container", "stat"))?;
    assert!(!agent.log().contains("remote/file"), "{found}");

    let volume = format!("{}/kubernetes.io~csi/data/mount", volumes("unmountable")?);
    let _server = faults::dead_mount(node, &volume)?;
    node.force_delete("unmountable")?;
    let mut anothers = mount(&volume, "dead");
    anothers["is_only_a_daemons"] = json!(true);
    inspect(node, agent, "throttled", |found| {
        items(&found["mounts"]).any(|each| *each == anothers) && has_thread(found, "daemon", "kubelet")
    })
    .map(drop)
}

/// Asks until the pod's latest inspection is as expected, and returns that.
fn inspect(node: &Node, agent: &Agent, pod: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    let uid = node.pod_uid(pod)?;
    wait::until(&format!("the expected inspection of pod {pod}"), || {
        agent.command(&["explain", pod])?.success()?;
        let latest = agent.observations("/kernel/pod_inspected").into_iter().rfind(|answer| answer["pod"] == uid);
        let inspection = latest.context("there is none")?["inspection"].take();
        ensure!(holds(&inspection), "{inspection}");
        Ok(inspection)
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn has_thread(inspection: &Value, part: &str, name: &str) -> bool {
    items(&inspection["threads"]).any(|row| row["part"] == part && row["process"]["name"] == name)
}
