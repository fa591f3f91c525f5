//! The kubelet's Events and the runtime's errors arrive, and nothing of a workload's comes with them.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::cni::FaultyPlugin;
use testbed::{Agent, Component, MAIN, Node, Pod};

use super::{sharing, wait_for_call};

const MARKER: &str = "kept-secret-7f3a";

#[test]
fn reasons_errors_and_execs_are_heard_without_a_word_of_any_workload() -> Result<()> {
    let node = Node::builder("1.34.3").without_kubelet().start()?;
    let plugin = FaultyPlugin::install(&node)?;
    node.start(Component::Kubelet)?;
    let agent =
        Agent::on(&node).patient().logging_observations().flags(&["--record=node.pwr", "--state-dir=state"]).watch()?;
    let attached = agent.wait_for_observation("/kubelet/attached", |_| true)?;
    let groups = attached["probes"].as_array().context("no probes")?;
    assert!(groups.contains(&"reasons".into()) && groups.contains(&"stacks".into()), "{attached}");

    node.apply_all(&pods())?;
    let mirror = node.add_static_pod(&Pod::new("static").script("exit 1"))?;
    each_event_has_its_pod_its_container_and_what_is_safe_of_its_message(&node, &agent, &mirror)?;
    execs_have_their_own_timeouts(&node, &agent)?;
    sharing::credentials_are_left_out_of_what_names_the_fault(&node, &agent, MARKER)?;
    failed_calls_have_their_targets_and_errors(&node, &agent, &plugin)?;
    sharing::a_pods_bundle_holds_that_pod_for_that_time(&node, &agent, &pods())?;
    let routine = ["Pulled", "Created", "Started"].map(Value::from);
    assert!(agent.observations("/kubelet/raised").iter().all(|event| !routine.contains(&event["reason"])));
    the_marker_is_in_the_kubelets_events_and_in_nothing_of_the_agents(&node, &agent)
}

fn pods() -> Vec<Pod> {
    let exec = |script: &str| json!({ "exec": { "command": ["sh", "-c", script] } });
    let probe = |script: &str, timeout_seconds: u32| {
        let mut probe = exec(script);
        (probe["periodSeconds"], probe["failureThreshold"]) = (2.into(), 1.into());
        probe["timeoutSeconds"] = timeout_seconds.into();
        probe
    };
    let tell = format!("echo {MARKER}; exit 1");
    let with = |name: &str, patch: Value| {
        let secrets = json!({ "env": [{ "name": "KEY", "value": format!("/{MARKER}") }] });
        Pod::new(name).merge_container(MAIN, secrets).merge_container(MAIN, patch)
    };
    let mount = json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data", "subPathExpr": "$(KEY)" }] });
    vec![
        with("unwell", json!({ "livenessProbe": probe(&tell, 60) })),
        with("unborn", json!({ "startupProbe": probe(&tell, 60) })).once(),
        with("hooked", json!({ "lifecycle": { "postStart": exec(&tell) } })).once(),
        with("waiting", json!({ "lifecycle": { "postStart": exec(&format!("sleep 9999 # {MARKER}")) } })),
        with("overdue", json!({ "readinessProbe": probe(&format!("echo {MARKER}; sleep 9999"), 5) })),
        with("missing", json!({ "command": [MARKER, MARKER] })).once(),
        with("escaping", mount).merge(json!({ "spec": { "volumes": [{ "name": "data", "emptyDir": {} }] } })),
        with("keyless", json!({ "envFrom": [{ "secretRef": { "name": "absent" } }] })),
    ]
}

fn each_event_has_its_pod_its_container_and_what_is_safe_of_its_message(
    node: &Node,
    agent: &Agent,
    mirror: &str,
) -> Result<()> {
    for (pod, reason, part) in [
        ("unwell", "Unhealthy", Some("Liveness probe failed")),
        ("unwell", "Killing", Some("Container main failed liveness probe, will be restarted")),
        ("unborn", "Unhealthy", Some("Startup probe failed")),
        ("hooked", "FailedPostStartHook", None),
        ("hooked", "Killing", Some("FailedPostStartHook")),
        ("missing", "Failed", Some("executable file not found")),
        ("escaping", "Failed", Some("must not be an absolute path")),
        ("keyless", "Failed", Some(r#"secret "absent" not found"#)),
        (mirror, "BackOff", Some("Back-off restarting failed container main")),
    ] {
        let uid = testbed::wait::until(pod, || node.pod_uid(pod))?;
        agent.wait_for_observation("/kubelet/raised", |event| {
            let message = event["message"].as_str();
            let fits = part.map_or(message.is_none(), |part| message.is_some_and(|message| message.contains(part)));
            event["pod"] == uid && event["container"] == MAIN && event["reason"] == reason && fits
        })?;
    }
    Ok(())
}

fn execs_have_their_own_timeouts(node: &Node, agent: &Agent) -> Result<()> {
    node.wait_until_running("overdue")?;
    let overdue = json!({ "container": node.container_id("overdue", MAIN)? });
    assert_eq!(wait_for_call(agent, "ExecSync", |call| call["target"] == overdue)?["grace"]["secs"], 5);
    let timed_out = agent.wait_for_observation("/kubelet/call_failed", |failed| {
        failed["method"] == "ExecSync" && failed["target"] == overdue
    })?;
    assert_eq!(timed_out["error"], Value::Null);
    wait_for_call(agent, "ExecSync", |hook| hook["grace"]["secs"] == 0 && hook["target"].is_object()).map(drop)
}

fn failed_calls_have_their_targets_and_errors(node: &Node, agent: &Agent, plugin: &FaultyPlugin) -> Result<()> {
    let error_of = |method: &str, target: Value| {
        let is_it = |failed: &Value| failed["method"] == method && failed["target"] == target;
        anyhow::Ok(agent.wait_for_observation("/kubelet/call_failed", is_it)?["error"].to_string())
    };
    node.wait_for_container("missing", MAIN, "to have an ID", |status| status["containerID"].is_string())?;
    let error = error_of("StartContainer", json!({ "container": node.container_id("missing", MAIN)? }))?;
    assert!(error.contains("executable file not found"), "{error}");

    plugin.fail("ADD", "no addresses are left")?;
    node.apply(&Pod::new("offline"))?;
    let error = error_of("RunPodSandbox", json!({ "pod": node.pod_uid("offline")? }))?;
    assert!(error.contains(r#"ptp\" failed (add): no addresses are left"#), "{error}");
    Ok(())
}

fn the_marker_is_in_the_kubelets_events_and_in_nothing_of_the_agents(node: &Node, agent: &Agent) -> Result<()> {
    for pod in ["unwell", "missing", "escaping", "logged-in", "redirected"] {
        testbed::wait::until("the kubelet to give the marker away", || {
            let events = node.api(&format!("/api/v1/events?fieldSelector=involvedObject.name={pod}"))?;
            events.to_string().contains(MARKER).then_some(()).context(pod)
        })?;
    }
    let mut outputs = vec![agent.get("/metrics")?.success()?];
    for pod in pods().into_iter().chain(["logged-in", "redirected"].map(Pod::new)) {
        for command in ["explain", "timeline"] {
            outputs.push(agent.command(&[command, pod.name(), "--json"])?.success()?);
        }
    }
    let bundle = agent.command(&["bundle", "-"])?.success()?;
    assert!(bundle.contains("executable file not found"), "a bundle must be plain text to be searched");
    agent.terminate()?;
    outputs.extend([bundle, agent.log(), std::fs::read_to_string(node.folder().join("node.pwr"))?]);
    outputs.push(sharing::text_of_state(&node.folder().join("state"))?);
    let leaks: Vec<_> = outputs.iter().flat_map(|output| output.lines()).filter(|line| line.contains(MARKER)).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
    Ok(())
}
