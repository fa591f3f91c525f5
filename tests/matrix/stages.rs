//! Stages that only the kubelet's stacks and Events can tell.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, MAIN, Node, Pleg, Pod, Signal, wait};

pub fn check(node: &Node, agent: &Agent) -> Result<()> {
    let waiting = Pod::new("no-config")
        .merge(json!({ "spec": { "volumes": [{ "name": "data", "configMap": { "name": "absent" } }] } }))
        .merge_container(MAIN, json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] }));
    node.apply(&waiting)?;
    // An Evented 1.29 or 1.30 panics when it stops a container that it has started twice.
    if node.pleg() == Pleg::Generic {
        let hook = json!({ "lifecycle": { "preStop": { "exec": { "command": ["sleep", "500"] } } } });
        node.run_pod(&Pod::new("draining").slow_to_stop(Duration::from_secs(600)).merge_container(MAIN, hook))?;
        node.delete("draining")?;
        expect(agent, "draining", "pre_stop", ["of its grace period left", "executePreStopHook"])?;
        node.signal_container("draining", MAIN, Signal::KILL)?;
        node.wait_until_gone("draining")?;
    }
    expect(agent, "no-config", "volumes", [r#"configmap \"absent\" not found"#, "WaitForAttachAndMount"])?;
    node.delete("no-config")?;
    node.wait_until_gone("no-config")
}

fn expect(agent: &Agent, pod: &str, name: &str, phrases: [&str; 2]) -> Result<()> {
    wait::until(&format!("pod {pod} to be in {name}"), || {
        let answer: Value = serde_json::from_str(&agent.command(&["explain", pod, "--json"])?.success()?)?;
        let stage = &answer["stage"];
        ensure!(stage["name"] == name && phrases.iter().all(|each| stage.to_string().contains(each)), "{answer:#}");
        Ok(())
    })
}
