//! A watch of the API that works, and could never show what is wrong.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use testbed::{Agent, MAIN, NODE_NAME, Node, Pod};

use crate::why::json;

const REMEDY: &str = "Pass --node-name testbed";

#[test]
fn a_wrong_node_name_or_a_forbidden_read_takes_the_api_down_and_an_empty_node_does_not() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let builder = || Agent::on(&node).beside_others().patient();
    let right = builder().logging_observations().watch()?;
    let early = builder().node_name("wrong").start()?;
    let empty = builder().node_name("").start()?;
    empty.expect_one_warning("api source is down: --node-name is empty", "leave it out")?;
    assert_eq!(api_check(&node, "")?["ok"], false);
    assert_eq!(api_check(&node, NODE_NAME)?["ok"], true);

    // The wrong name's listing is not empty: it is another node's.
    node.apply(&Pod::new("elsewhere").merge(serde_json::json!({ "spec": { "nodeName": "wrong" } })))?;
    node.run_pod(&Pod::new("web"))?;
    let late = builder().node_name("wrong").logging_observations().start()?;
    for agent in [&early, &late] {
        agent.expect_one_warning("api source is down: this node is not called wrong", REMEDY)?;
    }
    assert!(!late.log().contains("api source is up"));
    let check = api_check(&node, "wrong")?;
    assert!(check["ok"] == false && check["detail"].to_string().contains(REMEDY), "{check}");
    a_password_in_the_servers_url_is_not_shown(&node)?;
    for agent in [early, empty] {
        assert_eq!(agent.metric("plegwatch_source_up", &[("source", "api")])?, 0.0);
        assert_eq!(agent.metric("plegwatch_node_info", &[("api", "on")])?, 1.0);
        assert!(!agent.is_enabled("stale_api")?);
        let verdict = &json(&agent, &["explain", "web"])?["verdict"];
        assert!(verdict["healthy"].is_null(), "{verdict}");
    }
    expect_the_runtime_to_be_listed(&node, &late, "web")?;

    let unread = builder().kubeconfig(account_that_cannot_get(&node)?).start()?;
    unread.expect_one_warning("api source is down", "grant get, list and watch")?;
    node.kubectl(&["patch", "clusterrole", "lister", "--type=json", "--patch", GRANT_GET])?;
    unread.wait_for_sources(&["api"])?;

    assert_eq!(right.warnings(), [""; 0]);
    assert_eq!(right.observations("/node_named"), [NODE_NAME]);
    right.assert_only(&[])
}

fn a_password_in_the_servers_url_is_not_shown(node: &Node) -> Result<()> {
    let kubeconfig = fs::read_to_string(node.folder().join("kubeconfig"))?.replace("https://", "https://me:SECRET@");
    fs::write(node.folder().join("logged-in"), kubeconfig)?;
    let report = node.run(&[&Agent::program().to_string_lossy(), "doctor", "--kubeconfig=logged-in"])?;
    assert!(report.contains("https://***@") && !report.contains("SECRET"), "{report}");
    Ok(())
}

fn api_check(node: &Node, name: &str) -> Result<Value> {
    let program = Agent::program().display().to_string();
    let report = node.run(&[&program, "doctor", "--json", "--kubeconfig=kubeconfig", "--node-name", name])?;
    Ok(serde_json::from_str::<Value>(&report)?["sources"][3].take())
}

/// With no API to tell it, the agent has only the runtime's word on what was there before it.
fn expect_the_runtime_to_be_listed(node: &Node, agent: &Agent, pod: &str) -> Result<()> {
    let (uid, id) = (node.pod_uid(pod)?, node.container_id(pod, MAIN)?);
    let running: Vec<(String, String)> =
        serde_json::from_value(agent.wait_for_observation("/runtime/listed/running", |_| true)?)?;
    assert!(matches!(&running[..], [sandbox, main] if sandbox.1 == uid && *main == (id, uid.clone())), "{running:?}");
    agent.wait_for_observation("/runtime/answer/answer/container", |answer| answer["pod_uid"] == uid)?;
    agent.wait_for_observation("/runtime/answer/answer/sandbox", |answer| {
        answer["pod_uid"] == uid && answer["handler"] == ""
    })?;
    assert_eq!(agent.observations("/runtime/listed").len(), 1);
    Ok(())
}

const GRANT_GET: &str = r#"[{ "op": "add", "path": "/rules/0/verbs/-", "value": "get" }]"#;

fn account_that_cannot_get(node: &Node) -> Result<PathBuf> {
    node.kubectl(&["create", "clusterrole", "lister", "--verb=list,watch", "--resource=pods"])?;
    node.kubectl(&["create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=lister"])?;
    let mut config: Value =
        serde_json::from_str(&node.kubectl(&["config", "view", "--raw", "--flatten", "--output=json"])?)?;
    config["users"][0]["user"]["as"] = "lister".into();
    let path = node.folder().join("lister.kubeconfig");
    fs::write(&path, config.to_string())?;
    Ok(path)
}
