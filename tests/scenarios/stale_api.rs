//! The kubelet knows, and the API does not.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Component, LAYERS, MAIN, Node, Phase, Pod, Signal, wait};

const POLICY: &str = "mute";

/// Has the API server refuse every status update of the pods whose names begin with `muted`.
fn deny_status_updates(node: &Node) -> Result<()> {
    let object = |kind, spec| json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": POLICY }, "spec": spec });
    let rule =
        json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/status"] });
    let validation = json!({ "expression": "!object.metadata.name.startsWith('muted')" });
    let policy = json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [validation] });
    let binding = json!({ "policyName": POLICY, "validationActions": ["Deny"] });
    let objects = [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)];
    fs::write(node.folder().join("policy.json"), format!("{}\n{}", objects[0], objects[1]))?;
    node.kubectl(&["create", "--filename=policy.json"])?;
    wait::until("the policy to take effect", || {
        let outcome = node.patch_status("muted", json!({}));
        ensure!(outcome.as_ref().is_err_and(|error| error.to_string().contains("denied")), "{outcome:?}");
        Ok(())
    })
}

#[test]
fn a_refused_status_update_is_found_and_its_look_alikes_are_not() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).watch()?;
    let terminating = Pod::new("muted-terminating").slow_to_stop(Duration::from_secs(600));
    node.run_pods(&[Pod::new("muted").once(), terminating, Pod::new("restarted")])?;
    deny_status_updates(&node)?;

    // The look-alikes go first, so that their findings would open before the real one.
    let hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["sleep", "9999999"] } } } });
    node.apply(&Pod::new("in-its-hook").merge_container(MAIN, hook))?;
    agent.expect_lag_samples(&["cache"], "start", 4)?;
    node.delete("muted-terminating")?;
    node.signal_container("muted-terminating", MAIN, Signal::KILL)?;
    node.signal_container("restarted", MAIN, Signal::KILL)?;
    node.wait_for_restarts("restarted", MAIN, 1)?;
    agent.expect_lag_samples(&["cache"], "exit", 2)?;
    node.signal_container("muted", MAIN, Signal::KILL)?;

    let finding = agent.wait_for_finding("stale_api")?;
    finding.assert_on_container(&node, "muted", MAIN)?;
    finding.assert_evidence(json!({ "kernel_exit_code": 137, "cache_state": "exited", "api_state": "running" }))?;
    assert!(node.container_status("in-its-hook", MAIN)?["state"]["waiting"].is_object());

    node.kubectl(&["delete", "validatingadmissionpolicybinding", POLICY])?;
    node.wait_for_phase("muted", Phase::Failed)?;
    agent.wait_until_closed(&finding)?;
    // The hook holds its pod's status back too, which is no fault of the API's.
    let hooked = agent.wait_for_finding("pod_stuck")?;
    hooked.assert_evidence(json!({ "stage": "post_start" }))?;
    agent.assert_only(&["pod_stuck", "stale_api"])
}

#[test]
fn an_api_server_that_is_down_fails_the_heartbeat_and_accuses_no_layer() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).watch()?;
    node.run_pod(&Pod::new("pod").once())?;
    agent.expect_lag_samples(LAYERS, "start", 1)?;
    let process = node.container_pid("pod", MAIN)?;

    node.stop(Component::ApiServer)?;
    agent.wait_until_down("api")?;
    node.signal(process, Signal::KILL)?;
    agent.expect_lag_samples(&["runtime", "cache"], "exit", 1)?;
    // The status manager retries at every tick meanwhile.
    agent.outlast_resync_loop()?;
    assert!(agent.is_enabled("status_resync_loop")? && !agent.is_enabled("stale_api")?);
    let unheard = agent.wait_for_finding("node_not_ready")?;
    agent.assert_sole(&unheard)?;

    node.start(Component::ApiServer)?;
    node.wait_for_phase("pod", Phase::Failed)?;
    agent.wait_for_all_detectors()?;
    agent.wait_until_settled()?;
    agent.assert_sole(&unheard)
}
