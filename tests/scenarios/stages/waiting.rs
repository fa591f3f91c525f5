//! What is said of the pods that wait for their owners, or within what they allow.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use testbed::waiting_pods::{self, ABSENT_IMAGE};
use testbed::{Agent, IMAGE, MAIN, Node, wait};

use super::expect_stage;

const GRACE: Duration = Duration::from_secs(600);

pub fn provoke(node: &Node) -> Result<()> {
    waiting_pods::start(node, wait::stretched(GRACE))
}

pub fn expect_each_stage(agent: &Agent) -> Result<()> {
    let (wrong, undecided) = (Value::Bool(false), Value::Null);
    for (pod, stage, phrases, healthy) in [
        ("no-secret", "create", &[r#"secret "absent" not found"#][..], &wrong),
        ("no-image", "image", &[ABSENT_IMAGE], &wrong),
        ("crashing", "back_off", &["container main", "code 3"], &wrong),
        ("preparing", "init", &["init container setup"], &undecided),
        ("finalized", "finalizer", &["example.com/keep"], &undecided),
        ("draining", "pre_stop", &["preStop hook", "of its grace period left"], &undecided),
        ("deaf", "stop", &["container main to exit", "of its grace period left"], &undecided),
        ("no-config", "volumes", &[r#"configmap "absent" not found"#], &wrong),
    ] {
        let answer = expect_stage(agent, pod, stage, phrases)?;
        assert_eq!(&answer["verdict"]["healthy"], healthy, "{answer:#}");
    }
    Ok(())
}

/// For an agent that has no probe in the kubelet.
pub fn expect_the_apis_part(agent: &Agent) -> Result<()> {
    agent.wait_for_sources(&["api"])?;
    for (pod, stage, phrases) in [
        ("no-secret", "create", &[r#"secret "absent" not found"#][..]),
        ("no-image", "image", &[ABSENT_IMAGE]),
        ("crashing", "back_off", &["container main"]),
        ("preparing", "init", &["init container setup"]),
        ("finalized", "finalizer", &["example.com/keep"]),
        ("deaf", "stop", &["of its grace period left"]),
        ("no-config", "unknown", &["its containers to start"]),
    ] {
        let answer = expect_stage(agent, pod, stage, phrases)?;
        let admits = answer["notes"].to_string().contains("cannot see: the kubelet's stacks, the kubelet's Events");
        assert!(admits && answer["verdict"]["healthy"] != true, "{answer:#}");
    }
    Ok(())
}

/// For an agent that has found a pod stuck, so that the waits which began with it are older than `--stale-after`.
pub fn expect_ages(agent: &Agent) -> Result<()> {
    let oldest = |stage| agent.metric("plegwatch_oldest_stage_seconds", &[("stage", stage)]);
    for stage in ["volumes", "create", "image", "init", "post_start", "pre_stop", "stop", "unmount", "finalizer"] {
        let age = oldest(stage)?;
        assert!(age >= 10.0, "{stage}: {age}");
    }
    assert_eq!(oldest("network_teardown")?, 0.0);
    Ok(())
}

pub fn follow_the_advice(node: &Node) -> Result<()> {
    node.kubectl(&["create", "configmap", "absent"])?;
    node.kubectl(&["create", "secret", "generic", "absent"])?;
    node.kubectl(&["set", "image", "pod/no-image", &format!("{MAIN}={IMAGE}")])?;
    node.kubectl(&["patch", "pod", "finalized", "--type=merge", r#"--patch={"metadata":{"finalizers":null}}"#])?;
    Ok(())
}

pub fn expect_recovery(node: &Node, agent: &Agent) -> Result<()> {
    node.wait_until_gone("finalized")?;
    for pod in ["no-secret", "no-image", "no-config"] {
        node.wait_until_running(pod)?;
        expect_stage(agent, pod, "running", &["every layer agrees"])?;
    }
    Ok(())
}
