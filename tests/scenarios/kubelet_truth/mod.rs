//! What the agent learns from the kubelet itself: its calls, its Events and its stacks.

mod late_agent;
mod reasons;
mod sharing;

use anyhow::{Context, Result};
use serde_json::Value;
use testbed::Agent;

/// The first unfinished call of this method that `holds` is true of.
fn wait_for_call(agent: &Agent, method: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    let find = |unfinished: &Value| {
        unfinished["calls"].as_array()?.iter().find(|call| call["method"] == method && holds(call)).cloned()
    };
    find(&agent.wait_for_observation("/kubelet/unfinished", |unfinished| find(unfinished).is_some())?)
        .context(method.to_owned())
}
