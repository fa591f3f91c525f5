//! A finding, as `plegwatch findings --json` prints it.

use serde::Deserialize;
use serde_json::{Map, Value};

/// Declared apart from the agent's own type, so that a change to the public format fails a test.
#[derive(Clone, Debug, Deserialize)]
pub struct Finding {
    pub id: u64,
    pub kind: String,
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

pub(super) fn describe(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let state = if finding.open { "open" } else { "closed" };
        format!("\n  #{} {} ({state}): {}", finding.id, finding.kind, finding.summary)
    };
    if findings.is_empty() { "no findings".to_owned() } else { findings.iter().map(line).collect() }
}
