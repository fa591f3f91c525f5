//! A finding, as `plegwatch findings --json` prints it.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Node;

/// Declared apart from the agent's own type, so that a change to the public format fails a test.
#[derive(Clone, Debug, Deserialize)]
pub struct Finding {
    pub id: u64,
    pub kind: String,
    pub cause: String,
    pub layer: Option<String>,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: Option<String>,
    pub container: Option<String>,
    pub container_id: Option<String>,
    pub opened_at: Value,
    pub closed_at: Option<Value>,
    pub open: bool,
    pub caused_by: Option<u64>,
    pub summary: String,
    pub evidence: Map<String, Value>,
    pub next_step: String,
}

impl Finding {
    /// Fails unless it names this pod as the API does.
    pub fn assert_on_pod(&self, node: &Node, pod: &str) -> Result<()> {
        let named = [&self.namespace, &self.pod, &self.pod_uid].map(Option::as_deref);
        ensure!(named == ["default", pod, &node.pod_uid(pod)?].map(Some), "not about pod {pod}: {self:#?}");
        Ok(())
    }

    /// Fails unless it names the run of this container that the API shows.
    pub fn assert_on_container(&self, node: &Node, pod: &str, container: &str) -> Result<()> {
        let named = [&self.container, &self.container_id].map(Option::as_deref);
        ensure!(
            named == [container, &node.container_id(pod, container)?].map(Some),
            "not about {container}: {self:#?}"
        );
        self.assert_on_pod(node, pod)
    }

    /// Fails unless the evidence has each member of this object.
    pub fn assert_evidence(&self, expected: Value) -> Result<()> {
        let members: Map<String, Value> = serde_json::from_value(expected)?;
        for (name, value) in members {
            ensure!(self.evidence.get(&name) == Some(&value), "expected {name} to be {value} in {self:#?}");
        }
        Ok(())
    }
}

/// With the evidence, which for a finding that nobody expected may be all that tells what the machine did.
pub(super) fn describe(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let state = if finding.open { "open" } else { "closed" };
        let evidence = Value::Object(finding.evidence.clone());
        format!("\n  #{} {} ({state}): {}. {evidence}", finding.id, finding.kind, finding.summary)
    };
    if findings.is_empty() { "no findings".to_owned() } else { findings.iter().map(line).collect() }
}

/// Each list counts its repeats.
pub(super) fn are_only(found: &[&str], certain: &[&str], possible: &[&str]) -> bool {
    found.iter().chain(certain).all(|kind| {
        let [found, certain, possible] =
            [found, certain, possible].map(|list| list.iter().filter(|each| *each == kind).count());
        (certain..=certain + possible).contains(&found)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_counted_and_not_only_their_kinds() {
        assert!(are_only(&["a", "b", "a"], &["a", "a", "b"], &[]));
        assert!(are_only(&["a"], &["a"], &["b"]) && are_only(&["a", "a"], &["a"], &["a"]));
        for found in [&[][..], &["a", "a"], &["b"], &["a", "b", "b"], &["a", "c"]] {
            assert!(!are_only(found, &["a"], &["b"]), "{found:?}");
        }
    }
}
