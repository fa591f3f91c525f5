//! What the agent's log says.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Agent;

impl Agent {
    pub fn warnings(&self) -> Vec<String> {
        let is_warning = |line: &&str| line.contains(" WARN ") || line.contains(" ERROR ");
        self.log().lines().filter(is_warning).map(str::to_owned).collect()
    }

    /// Waits for the warning that contains `problem`, and fails if it is repeated or lacks `remedy`.
    pub fn expect_one_warning(&self, problem: &str, remedy: &str) -> Result<()> {
        self.wait_for_log(problem)?;
        let mut warnings = self.warnings();
        warnings.retain(|line| line.contains(problem));
        ensure!(matches!(&warnings[..], [one] if one.contains(remedy)), "expected one with {remedy:?}: {warnings:#?}");
        Ok(())
    }

    /// The events at a JSON pointer such as `/kernel/exited`. It needs [`super::AgentBuilder::logging_observations`].
    pub fn observations(&self, pointer: &str) -> Vec<Value> {
        observations_in(&self.log(), pointer)
    }

    pub fn wait_for_observation(&self, pointer: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        self.process.wait_until(&format!("the expected observation of {pointer}"), || {
            let seen = self.observations(pointer);
            seen.iter().find(|event| holds(event)).cloned().with_context(|| format!("{seen:?}"))
        })
    }
}

/// [`Agent::observations`], of any agent's log.
pub fn observations_in(log: &str, pointer: &str) -> Vec<Value> {
    let event = |line: &str| {
        let observation: Value = serde_json::from_str(line.split_once("observation=")?.1).ok()?;
        observation["event"].pointer(pointer).cloned()
    };
    log.lines().filter_map(event).collect()
}
