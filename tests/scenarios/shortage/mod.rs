//! What a pod or a daemon was short of and who had it, and who does the work that a pod waits for.

mod daemons;
mod limits;
mod probes;
mod waits;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, MAIN, Node, Pod, wait};

use crate::why::json;

const KUBERNETES: &str = "1.34.3";

/// Waits until the pod's verdict and its next step have each phrase. With no pod, it is the node's.
fn expect(agent: &Agent, pod: Option<&str>, phrases: &[&str]) -> Result<Value> {
    let answer = wait::until(&format!("the verdict on {pod:?} to have {phrases:?}"), || {
        let answer = json(agent, &[&["explain"], pod.as_slice()].concat())?;
        let words = answer["verdict"].to_string();
        ensure!(answer["verdict"]["healthy"] != true && phrases.iter().all(|it| words.contains(it)), "{answer:#}");
        Ok(answer)
    })?;
    println!("{pod:?}: {:#}", answer["verdict"]);
    Ok(answer)
}

fn late_agent(node: &Node) -> Result<Agent> {
    Agent::on(node).beside_others().watch()
}

/// `kind` is such as `livenessProbe`.
fn probed(pod: Pod, kind: &str) -> Pod {
    let timeout = wait::slowdown();
    let probe = json!({ "httpGet": { "port": 8080 }, "periodSeconds": 2 * timeout, "timeoutSeconds": timeout });
    pod.merge_container(MAIN, json!({ kind: probe }))
}
