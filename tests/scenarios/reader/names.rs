//! The agent's own commands, typed as kubectl has taught.

use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::{Agent, NODE_NAME, Node, wait};

fn json(agent: &Agent, arguments: &[&str]) -> Result<Value> {
    Ok(serde_json::from_str(&agent.command(&[arguments, &["-o", "json"]].concat())?.success()?)?)
}

pub fn a_pod_goes_by_kubectls_names(node: &Node, agent: &Agent) -> Result<()> {
    let pod = wait::until("the pod to be healthy", || {
        ensure!(json(agent, &["explain", "shop/web-7d4b9"])?["verdict"]["healthy"] == true);
        node.api("/api/v1/namespaces/shop/pods/web-7d4b9")
    })?;
    let [uid, id] = ["/metadata/uid", "/status/containerStatuses/0/containerID"]
        .map(|pointer| pod.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
    let short_id = &id.split_once("://").unwrap_or_default().1[..13];
    for name in [&["-n", "shop", "web"][..], &["pod/web-7d4b9"], &["shop/web"], &[uid], &[id], &[short_id]] {
        assert_eq!(json(agent, &[&["explain"], name].concat())?["pod"], "web-7d4b9", "{name:?}");
    }
    assert_eq!(json(agent, &["explain", &format!("node/{NODE_NAME}")])?["node"]["name"], NODE_NAME);
    for slip in [&["explain", "wbe-7d4b9"][..], &["timeline", "-n", "default", "web-7d4b9"], &["exits", "7d4b9"]] {
        let refused = agent.command(slip)?;
        assert!(!refused.status.success() && refused.stderr.contains("Did you mean shop/web-7d4b9?"), "{refused:?}");
    }

    let uid = node.pod_uid("neighbour")?;
    node.delete("neighbour")?;
    node.wait_until_gone("neighbour")?;
    wait::until("the deleted pod's end", || {
        ensure!(json(agent, &["explain", &uid])?["deaths"][0]["reason"] == "deleted");
        Ok(())
    })?;
    assert_eq!(json(agent, &["timeline", "neigh"])?[0]["pod_uid"], uid);
    assert_eq!(json(agent, &["exits", "-n", "shop"])?, Value::Array(Vec::new()));
    assert!(agent.command(&["timeline"])?.success()?.contains("history since 2"));
    Ok(())
}

pub fn bundle_in_a_read_only_folder_gives_advice_that_works(node: &Node) -> Result<()> {
    let program = Agent::program().display().to_string();
    node.run(&["sh", "-c", "mkdir /run/read-only && mount -t tmpfs -o ro none /run/read-only"])?;
    let there = |arguments: &[&str]| node.output(&[&["env", "--chdir=/run/read-only", &program], arguments].concat());
    let advice = there(&["bundle"])?.stderr;
    let commands = [&format!("`kubectl plegwatch bundle node/{NODE_NAME}`"), "/plegwatch bundle - > incident.pwr`"];
    assert!(commands.iter().all(|command| advice.contains(command)), "{advice}");
    assert!(there(&["bundle", "-"])?.success()?.starts_with("plegwatch recording "));
    Ok(())
}
