//! Each command of `kubectl plegwatch`, as someone with only the reader's roles types it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Component, Laptop, MAIN, Node, Phase, Pod, Signal, folders, wait};

use super::exposure;
use super::pod_agent::AGENT_PORT;
use super::reader::{FINE, Reader, TROUBLE, UNKNOWN};
use super::release::{NAMESPACE, Release};
use super::workloads;

const WORKER: &str = "worker-1";

#[test]
fn every_command_answers_from_a_laptop() -> Result<()> {
    let admission = folders::checkout().join("tests/scenarios/shipped/admission.yaml");
    let strict = format!("--admission-control-config-file={}", admission.display());
    // The agent is on another machine than the API server, so that a firewall can come between them.
    let control_plane =
        Node::builder(super::KUBERNETES).api_server_flag(&strict).with_controllers().without_kubelet().start()?;
    let release = Release::install(&control_plane, &[])?;
    let node = release.add_node(WORKER)?;
    let reader = Reader::admit(&control_plane)?;
    start_workloads(&node)?;

    ask_about_a_deployment(&reader)?;
    ask_about_the_node(&reader)?;
    ask_about_a_deleted_pod(&node, &reader)?;
    workloads::begin(&control_plane, &reader)?;
    wait::until("the scheduler's word", || {
        reader.expect("kubectl plegwatch explain large", TROUBLE, &["Insufficient cpu"])
    })?;
    complete_through_kubectl(&reader)?;
    let admin = admit_an_admin(&control_plane)?;
    exposure::check_what_a_reader_reaches(&node, &reader, &admin, "look-alike")?;
    exposure::check_what_a_listener_sees(&control_plane, &node, &reader, &admin, "look-alike")?;
    ask_through_a_firewall(&node, &reader, &admin)?;
    workloads::follow(&control_plane, &reader)?;
    ask_while_both_daemons_are_stopped(&node, &reader)
}

fn start_workloads(node: &Node) -> Result<()> {
    let unbound = |pod: Pod| {
        let mut manifest = pod.manifest().clone();
        manifest["spec"]["nodeName"].take();
        manifest
    };
    let labels = json!({ "app": "web" });
    let template = json!({ "metadata": { "labels": labels }, "spec": unbound(Pod::new("web"))["spec"] });
    let spec = json!({ "replicas": 2, "selector": { "matchLabels": labels }, "template": template });
    let deployment =
        json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec });
    let large =
        unbound(Pod::new("large").merge_container(MAIN, json!({ "resources": { "requests": { "cpu": "999" } } })));
    fs::write(node.folder().join("workloads.json"), format!("{deployment}{large}"))?;
    node.kubectl(&["create", "--filename=workloads.json"])?;

    // Were this tenant's pod taken for an agent, every command would fail, since agents would be in two namespaces.
    let metadata = json!({ "labels": { "app.kubernetes.io/name": "plegwatch" }, "annotations": { "plegwatch.io/reader": "default" } });
    node.apply(&Pod::new("look-alike").container("plegwatch", &[]).merge(json!({ "metadata": metadata })))?;
    node.apply(&Pod::new("import").once().timed(Duration::ZERO, 7))
}

fn ask_about_a_deployment(reader: &Reader) -> Result<()> {
    wait::until("two healthy pods", || {
        reader.expect("kubectl plegwatch explain deploy/web", FINE, &[WORKER, "running"])?;
        let answer = reader.json("kubectl plegwatch explain -l app=web")?;
        ensure!(each(&answer["pods"], "/verdict/healthy") == [true, true], "{answer:#}");
        Ok(())
    })?;
    reader.expect("kubectl plegwatch timeline deploy/web", FINE, &["Found 2 pods", "kernel", "runtime", "cache"])?;

    let pod = reader.json("kubectl get pods -l app=web")?["items"][0].take();
    for pointer in ["/metadata/uid", "/status/containerStatuses/0/containerID"] {
        let id = pod.pointer(pointer).and_then(Value::as_str).context(pointer)?;
        let answer = reader.json(&format!("kubectl plegwatch explain -n kube-public {id}"))?;
        ensure!(answer["pod"] == pod["metadata"]["name"] && answer["node"] == WORKER, "{answer:#}");
    }
    Ok(())
}

fn ask_about_the_node(reader: &Reader) -> Result<()> {
    for (command, phrases) in [
        ("status", &[&format!("{WORKER} full")[..], super::KUBERNETES, "containerd"][..]),
        ("findings", &["No open findings in namespace default", "1 of 1 node answered"]),
        ("explain node/worker", &[WORKER]),
        ("timeline node/worker-1 --since 5m", &["default/web-"]),
    ] {
        wait::until(command, || reader.expect(&format!("kubectl plegwatch {command}"), FINE, phrases))?;
        reader.json(&format!("kubectl plegwatch {command}"))?;
    }
    reader.json("kubectl plegwatch bundle node/worker-1 --file node.pwr").map(drop)
}

fn ask_about_a_deleted_pod(node: &Node, reader: &Reader) -> Result<()> {
    node.wait_for_phase("import", Phase::Failed)?;
    node.delete("import")?;
    node.wait_until_gone("import")?;
    let check_its_end = |line: &str, list: &str| {
        let answer = reader.json(line)?;
        ensure!(each(&answer[list], "/exit_code") == [7], "`{line}` gives {answer:#}");
        Ok(())
    };
    // Its Events name its node. Without its whole name, the agents are searched.
    check_its_end("kubectl plegwatch explain pod/import", "deaths")?;
    check_its_end("kubectl plegwatch exits impo", "exits")?;
    check_its_end("kubectl plegwatch exits -A --since 1h", "exits")?;
    reader.expect(
        "kubectl plegwatch timeline import --html import.html && cat import.html",
        FINE,
        &["default/import"],
    )?;
    reader.expect("kubectl plegwatch bundle import --file import.pwr", FINE, &["import.pwr"])?;
    check_its_end("kubectl plegwatch replay import.pwr --explain import", "deaths")
}

fn complete_through_kubectl(reader: &Reader) -> Result<()> {
    let script = "kubectl_complete-plegwatch";
    let install = format!("kubectl plegwatch completion kubectl > {script} && chmod +x {script} && PATH=$PWD:$PATH");
    reader
        .expect(&format!("{install} kubectl __complete plegwatch explain -n default la"), FINE, &["large :4"])
        .map(drop)
}

fn admit_an_admin(control_plane: &Node) -> Result<Laptop> {
    let admin = Laptop::of("visitor", control_plane)?;
    control_plane.kubectl(&[
        "create",
        "clusterrolebinding",
        "admin",
        "--clusterrole=cluster-admin",
        "--user=visitor",
    ])?;
    wait::until("the right to exec", || {
        admin.shell(&format!("kubectl auth can-i create pods/exec {NAMESPACE}"))?.success()
    })?;
    Ok(admin)
}

fn ask_through_a_firewall(node: &Node, reader: &Reader, admin: &Laptop) -> Result<()> {
    node.with_port_firewalled(AGENT_PORT, || {
        reader.expect("kubectl plegwatch findings -A --request-timeout 2s", UNKNOWN, &["no answer in 2s", WORKER])?;
        let line = "kubectl plegwatch bundle node/worker-1 --file - | kubectl plegwatch replay - --timeline import";
        let timeline = admin.shell(line)?.success()?;
        ensure!(timeline.contains("default/import"), "{timeline}");
        Ok(())
    })
}

fn ask_while_both_daemons_are_stopped(node: &Node, reader: &Reader) -> Result<()> {
    for daemon in [Component::Kubelet, Component::Runtime] {
        node.process(daemon)?.signal(Signal::STOP)?;
    }
    let answer = reader.json("kubectl plegwatch explain deploy/web")?;
    ensure!(answer["coverage"]["answered"] == 1 && each(&answer["pods"], "/node") == [WORKER; 2], "{answer:#}");
    reader.expect("kubectl plegwatch timeline import", FINE, &["default/import"]).map(drop)
}

fn each(list: &Value, pointer: &str) -> Vec<Value> {
    list.as_array().into_iter().flatten().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
