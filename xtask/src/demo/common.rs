//! The faults that people meet most, of which `kubectl describe` shows only the symptom.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, MAIN, NODE_NAME, Node, Pod, wait};

use super::story::{Story, quote};

const KUBERNETES: &str = "1.34.3";

pub fn show() -> Result<(Agent, Node)> {
    let story = Story::new(&[]);
    story.tell(&format!("Starting a real node: kubelet {KUBERNETES}, containerd and runc, with plegwatch on it."));
    let node = Node::builder(KUBERNETES).start()?;
    let agent = Agent::on(&node).patient().watch()?;
    let ask = |arguments: &[&str], awaited: &[&str]| {
        let answer = wait::until(&format!("an answer with {awaited:?}"), || {
            let answer = agent.command(arguments)?.success()?;
            let words = answer.split_whitespace().collect::<Vec<_>>().join(" ");
            ensure!(awaited.iter().all(|phrase| words.contains(phrase)), "{answer}");
            Ok(answer)
        })?;
        story.tell(&format!("plegwatch {}", arguments.join(" ")));
        quote(&answer);
        anyhow::Ok(())
    };
    let warnings = |pod: &str| {
        story.tell(&format!("Meanwhile, the warnings in kubectl describe pod {pod}:"));
        let description = node.kubectl(&["describe", "pod", pod])?;
        quote(&description.lines().filter(|line| line.starts_with("  Warning")).collect::<Vec<_>>().join("\n"));
        anyhow::Ok(())
    };

    story.tell("Starting pods that have too little CPU, listen on loopback, start slowly, or ignore SIGTERM.");
    node.apply_all(&pods())?;
    ask(&["explain", "search"], &["on loopback"])?;
    warnings("search")?;
    ask(&["starts", "ledger"], &["post_start"])?;
    ask(&["explain", "checkout"], &["throttled at its CPU limit", "been restarted 2 times"])?;
    warnings("checkout")?;
    ask(&["exits", "--summary"], &["liveness_probe"])?;

    story.tell("Cordoning the node, and deleting two pods, as a drain would.");
    node.kubectl(&["cordon", NODE_NAME])?;
    ["ledger", "mailer"].into_iter().try_for_each(|pod| node.delete(pod))?;
    ask(&["explain"], &["example.com/backup", "no handler"])?;
    agent.assert_only(&[])?;
    story.tell("Removing the node.");
    Ok((agent, node))
}

fn pods() -> [Pod; 4] {
    let probe = json!({ "httpGet": { "port": 8080 }, "periodSeconds": 2 });
    let little_cpu = json!({ "livenessProbe": probe, "resources": { "limits": { "cpu": "50m" } } });
    let hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["sleep", "9"] } } } });
    [
        Pod::new("checkout").acting("work=150").merge_container(MAIN, little_cpu),
        Pod::new("search").acting("loopback").merge_container(MAIN, json!({ "readinessProbe": probe })),
        Pod::new("ledger")
            .init_container("migrate", &["sleep", "3"])
            .merge_container(MAIN, hook)
            .merge(json!({ "metadata": { "finalizers": ["example.com/backup"] } })),
        Pod::new("mailer").slow_to_stop(Duration::from_secs(300)),
    ]
}
