//! One container's life, as the kernel programs reported it.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Agent, wait};

pub const WHOLE_LIFE: [&str; 4] = ["cgroup_created", "started", "exited", "cgroup_removed"];

/// Waits for the last of `expected`, fails unless the life so far is exactly those stages, and returns their fields.
pub fn life(agent: &Agent, container_id: &str, expected: &[&str]) -> Result<Vec<Value>> {
    let last = expected.last().context("no stage is expected")?;
    let own_stage = |event: &Value| {
        let stage = WHOLE_LIFE.into_iter().find(|stage| event[stage]["id"] == container_id)?;
        Some((stage, event[stage].clone()))
    };
    let (stages, fields) = wait::until(&format!("the kernel's {last}"), || {
        let (stages, fields): (Vec<_>, Vec<_>) = agent.observations("/kernel").iter().filter_map(own_stage).unzip();
        ensure!(stages.contains(last), "{stages:?}");
        Ok((stages, fields))
    })?;
    ensure!(stages == expected, "expected {expected:?}, and got {stages:?}: {fields:?}");
    Ok(fields)
}
