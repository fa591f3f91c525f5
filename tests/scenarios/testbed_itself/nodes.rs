//! Nodes of every make run pods, and can be disturbed in the ways that scenarios need.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Component, Containerd, IMAGE, MAIN, Node, OciRuntime, Phase, Pod, RestartPolicy, Signal, wait};

#[test]
fn two_nodes_run_at_once_and_leave_the_host_alone() -> Result<()> {
    let host = || ["hostname", "panic", "panic_on_oops"].map(|key| fs::read(format!("/proc/sys/kernel/{key}")).ok());
    let before = host();
    let oldest = Node::builder("1.25").containerd(Containerd::V1_6).oci_runtime(OciRuntime::Crun).with_cri_proxy();
    let starting = thread::spawn(|| oldest.start());
    let new = Node::builder("1.34.3").containerd(Containerd::V1_7).start()?;
    let old = starting.join().unwrap()?;

    old.run_pod(&Pod::new("on-old"))?;
    new.run_pod(&Pod::new("on-new"))?;

    assert_eq!(old.kubectl(&["get", "pods", "-o", "name"])?, "pod/on-old\n");
    assert_eq!(new.kubectl(&["get", "pods", "-o", "name"])?, "pod/on-new\n");
    let task = format!("/run/containerd/io.containerd.runtime.v2.task/k8s.io/{}", old.container_id("on-old", MAIN)?);
    assert!(old.run(&["cat", &format!("{task}/runtime")])?.ends_with("/crun"));
    assert_eq!(host(), before);
    Ok(())
}

#[test]
fn pods_outlive_restarts_and_an_upgrade() -> Result<()> {
    let node = Node::builder("1.33.4").without_kubelet().start()?;
    let pod = Pod::new("static");
    let mirror = node.add_static_pod(&pod)?;
    node.start(Component::Kubelet)?;
    node.wait_until_running(&mirror)?;
    let process = node.container_pid(&mirror, MAIN)?;
    assert_eq!(node.pod_uid(&mirror)?.len(), 32);

    for component in [Component::Runtime, Component::ApiServer, Component::Kubelet] {
        node.restart(component)?;
    }
    assert!(node.is_alive(process));

    node.upgrade_kubelet("1.34.3")?;
    node.kubelet_metrics()?.value("kubernetes_build_info", &[("minor", "34")])?;
    node.remove_static_pod(&pod)?;
    node.wait_until_gone(&mirror)
}

#[test]
fn the_workload_tells_its_times_and_its_exit_code() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let sleep = Duration::from_millis(200);
    let pods = [Pod::new("timed").timed(sleep, 7), Pod::new("threads").leader_exits_first(3, sleep, 7)];
    node.apply_all(&pods.map(|pod| pod.restart_policy(RestartPolicy::Never)))?;

    for pod in ["timed", "threads"] {
        node.wait_for_phase(pod, Phase::Failed)?;
        assert_eq!(node.container_status(pod, MAIN)?["state"]["terminated"]["exitCode"], 7);
        let times = node.workload_times(pod)?;
        assert!(times.exit.monotonic >= times.start.monotonic + sleep);
        node.delete(pod)?;
        node.wait_until_gone(pod)?;
    }
    Ok(())
}

#[test]
fn controllers_run_a_daemon_set_with_its_token() -> Result<()> {
    let node = Node::builder("1.31.4").with_controllers().start()?;
    let script = "test -s /var/run/secrets/kubernetes.io/serviceaccount/token && sleep 9999";
    let container = json!({ "name": MAIN, "image": IMAGE, "command": ["sh", "-c", script] });
    let labels = json!({ "app": "daemon" });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    let daemon_set = json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": { "name": "daemon" },
        "spec": { "selector": { "matchLabels": labels }, "template": template },
    });
    fs::write(node.folder().join("daemon.json"), daemon_set.to_string())?;
    node.kubectl(&["apply", "-f", "daemon.json"])?;

    wait::until("the daemon to be ready", || {
        let status = &node.api("/apis/apps/v1/namespaces/default/daemonsets/daemon")?["status"];
        ensure!(status["numberReady"] == 1, "{status}");
        Ok(())
    })
}

#[test]
fn a_frozen_shim_leaves_a_dead_container_running_until_it_thaws() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.run_pod(&Pod::new("victim").restart_policy(RestartPolicy::Never))?;

    let shim = node.signal_shim("victim", MAIN, Signal::STOP)?;
    let process = node.signal_container("victim", MAIN, Signal::KILL)?;
    wait::until("the process to die", || {
        ensure!(!node.is_alive(process), "it lives");
        Ok(())
    })?;
    assert_eq!(node.pod("victim")?["status"]["phase"], "Running");

    node.signal(shim, Signal::CONT)?;
    node.wait_for_phase("victim", Phase::Failed)
}
