//! Node conditions with the real chart, and a drain as a reader sees it.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Component, NODE_NAME, Node, Pod, Signal, wait};

use super::pod_agent::PodAgent;
use super::reader::Reader;
use super::release::{NAMESPACE, Release};

const TYPE: &str = "ContainerRuntimeProblem";

#[test]
fn a_stopped_runtime_sets_a_condition_and_an_agent_can_set_nothing_else() -> Result<()> {
    let node = Node::builder("1.34.3").with_controllers().start()?;
    let release =
        Release::install(&node, &["--set=nodeConditions.enabled=true,nodeConditions.after=3s,staleAfter=10s"])?;
    let reader = Reader::admit(&node)?;
    hold_a_drain_by_a_budget(&node, &reader)?;

    node.process(Component::Runtime)?.signal(Signal::STOP)?;
    let set = wait::until("the condition", || condition(&node, NODE_NAME)?.context("there is none"))?;
    ensure!(set["status"] == "True" && set["reason"] == "RestartRuntime", "{set:#}");
    ensure!(set["message"].to_string().contains("is stopped"), "{set:#}");
    node.process(Component::Runtime)?.signal(Signal::CONT)?;
    wait_until_cleared(&node, NODE_NAME)?;

    create(&node, &json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "other" } }))?;
    check_the_agents_token(&node)?;

    // As an agent leaves it that has died with its node.
    let leave_one =
        || node.kubectl(&["patch", "node", "other", "--subresource=status", "--patch", &own_condition().to_string()]);
    leave_one()?;
    release.upgrade(&["--set=nodeConditions.enabled=false"])?;
    assert_eq!(condition(&node, "other")?, None);
    release.upgrade(&["--set=nodeConditions.enabled=true"])?;
    leave_one()?;
    release.uninstall()?;
    assert_eq!(condition(&node, "other")?, None);
    Ok(())
}

fn hold_a_drain_by_a_budget(node: &Node, reader: &Reader) -> Result<()> {
    node.run_pods(&[Pod::new("db").merge(json!({ "metadata": { "labels": { "app": "db" } } })), Pod::new("free")])?;
    node.kubectl(&["create", "poddisruptionbudget", "keep-db", "--selector=app=db", "--min-available=1"])?;
    node.kubectl(&["cordon", NODE_NAME])?;
    wait::until("the budget in the node's answer", || {
        let answer = reader.json(&format!("kubectl plegwatch explain node/{NODE_NAME}"))?;
        let budget =
            json!({ "namespace": "default", "name": "keep-db", "pods": ["db"], "healthy_pods": 1, "needed_pods": 1 });
        ensure!(answer["budgets"] == json!([budget]), "{answer:#}");
        Ok(())
    })?;
    node.kubectl(&["uncordon", NODE_NAME]).map(drop)
}

fn check_the_agents_token(node: &Node) -> Result<()> {
    let pod = format!("--bound-object-name={}", PodAgent::on(node)?.pod.trim_start_matches("pod/"));
    let token = node.kubectl(&["create", "token", "plegwatch", NAMESPACE, "--bound-object-kind=Pod", &pod])?;
    let patch =
        |name, change: &Value| node.patch_with_token(token.trim(), &format!("/api/v1/nodes/{name}/status"), change);
    for (name, change, refusal) in [
        ("other", own_condition(), "only its own node"),
        (
            NODE_NAME,
            json!({ "status": { "conditions": [{ "type": "Ready", "status": "False" }] } }),
            "only its own conditions",
        ),
        (NODE_NAME, json!({ "metadata": { "labels": { "pool": "trusted" } } }), "nothing but conditions"),
        (NODE_NAME, json!({ "status": { "capacity": { "cpu": "99" } } }), "nothing but conditions"),
    ] {
        let tried = patch(name, &change)?;
        ensure!(tried.status >= 400 && tried.body.contains(refusal), "{change}: {}", tried.body);
    }
    // The token itself is good, and the agent takes off a condition that has no fault behind it.
    patch(NODE_NAME, &own_condition())?.success()?;
    wait_until_cleared(node, NODE_NAME)
}

fn own_condition() -> Value {
    json!({ "status": { "conditions": [{ "type": TYPE, "status": "True", "message": "plegwatch: left behind" }] } })
}

fn create(node: &Node, object: &Value) -> Result<()> {
    fs::write(node.folder().join("object.json"), object.to_string())?;
    node.kubectl(&["create", "--filename=object.json"]).map(drop)
}

fn condition(node: &Node, name: &str) -> Result<Option<Value>> {
    let object = node.api(&format!("/api/v1/nodes/{name}"))?;
    Ok(object["status"]["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == TYPE).cloned())
}

fn wait_until_cleared(node: &Node, name: &str) -> Result<()> {
    wait::until("the condition to clear", || condition(node, name)?.map_or(Ok(()), |left| anyhow::bail!("{left}")))
}
