//! What kubelets from 1.36 do differently.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, Containerd, LAYERS, MAIN, Node, NodeBuilder, Pleg, Pod, Signal, Supplied, wait};

pub const FALLS_BACK: &str = "not implemented, falling back";

pub fn start(builder: impl FnOnce(NodeBuilder) -> NodeBuilder) -> Result<Node> {
    Supplied::Kubelet.file()?;
    let node = builder(Node::builder("1.34.3")).start()?;
    ensure!(node.kubelet_minor_version()? >= 36, "this needs a kubelet from 1.36");
    Ok(node)
}

pub fn streaming(builder: NodeBuilder) -> NodeBuilder {
    builder.kubelet_config(json!({ "featureGates": { "CRIListStreaming": true } }))
}

/// The kubelet also asks for streams, which this containerd lacks. That must leave no call unfinished.
#[test]
fn a_rule_that_restarts_a_whole_pod_is_a_reason_and_no_finding() -> Result<()> {
    let node = start(|builder| streaming(builder).containerd(Containerd::V2))?;
    let agent = Agent::on(&node).watch()?;
    let rule = json!({ "action": "RestartAllContainers", "exitCodes": { "operator": "In", "values": [42] } });
    let pod = Pod::new("ruled")
        .script("trap 'exit 42' USR1; sleep 9999 & wait")
        .merge_container(MAIN, json!({ "restartPolicy": "Never", "restartPolicyRules": [rule] }))
        .container("side", &[]);
    // The packaged API server does not know this action.
    let name = node.add_static_pod(&pod)?;
    node.wait_until_running(&name)?;
    agent.expect_lag_samples(LAYERS, "start", 2)?;

    node.signal_container(&name, MAIN, Signal::USR1)?;
    node.wait_for_container(&name, "side", "to run again", |status| {
        status["state"]["running"].is_object() && status["lastState"].to_string().contains("RestartingAllContainers")
    })?;
    for (container, reason) in [(MAIN, "failed"), ("side", "restart_rule")] {
        wait::until(&format!("the end of {container}"), || {
            let ends: Vec<Value> = serde_json::from_str(&agent.command(&["exits", "--json"])?.success()?)?;
            let end = ends.iter().find(|end| end["container"] == container).context("none")?;
            ensure!(end["reason"] == reason, "{end:#}");
            Ok(())
        })?;
    }
    agent.outlast_stale_after()?;
    assert!(node.log(Component::Kubelet).contains(FALLS_BACK));
    agent.assert_only(&[])
}

/// From 1.37 the Generic PLEG goes on relisting beside it.
#[test]
fn a_working_evented_pleg_is_not_said_to_have_fallen_back() -> Result<()> {
    let node = start(|builder| builder.pleg(Pleg::Evented).containerd(Containerd::V2))?;
    let agent = Agent::on(&node).patient().watch()?;
    agent.wait_for_all_detectors()?;
    node.run_and_kill("pod")?;
    agent.expect_lag_samples(LAYERS, "exit", 1)?;
    if node.kubelet_minor_version()? >= 37 {
        agent.wait_for_relists(10)?;
        agent.wait_for_pleg_mode("generic")?;
        assert_eq!(agent.metric("plegwatch_cache_writes_total", &[("result", "refused")])?, 0.0);
    } else {
        agent.wait_for_pleg_mode("evented")?;
    }
    assert_eq!(agent.metric("plegwatch_pleg_fallback", &[])?, 0.0);
    agent.assert_none_but(&[], &["worker_blocked"])
}
