//! Incidents of the Generic PLEG, and whether the agent says why.

mod deaths;
mod stuck;
mod zombies;

use anyhow::Result;
use serde_json::Value;
use testbed::Agent;

pub fn json(agent: &Agent, arguments: &[&str]) -> Result<Value> {
    Ok(serde_json::from_str(&agent.command(&[arguments, &["--json"]].concat())?.success()?)?)
}

/// With its lines unwrapped.
pub fn text(agent: &Agent, arguments: &[&str]) -> Result<String> {
    Ok(agent.command(arguments)?.success()?.split_whitespace().collect::<Vec<_>>().join(" "))
}
