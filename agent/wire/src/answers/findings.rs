//! What an agent has found.

use serde_json::{Map, Value};

use super::workload::Workload;
use crate::extensible;

extensible! {
    pub struct Findings {
        /// The oldest first.
        pub findings: Vec<Finding>,
        /// The kinds that it cannot find now.
        pub blind: Vec<String>,
        pub unjudged_containers: usize,
        /// Then the findings are out of date, and it is blind to every kind.
        pub engine_stalled: bool,
    }

    pub struct Finding {
        /// Means something only on its node.
        pub id: u64,
        pub uid: String,
        pub kind: String,
        pub severity: String,
        pub cause: String,
        pub layer: String,
        pub node: String,
        pub namespace: Option<String>,
        pub pod: Option<String>,
        pub pod_uid: Option<String>,
        pub workload: Option<Workload>,
        pub container: Option<String>,
        pub container_id: Option<String>,
        pub opened_at: String,
        pub open: bool,
        pub closed_at: Option<String>,
        pub closed_because: Option<String>,
        pub caused_by: Option<u64>,
        pub summary: String,
        pub evidence: Map<String, Value>,
        pub next_step: String,
    }
}

impl Finding {
    pub fn advice(&self) -> String {
        advice(self.caused_by, &self.next_step)
    }
}

/// The step to show people. An effect's own, such as restarting the kubelet, would leave its cause in place.
pub fn advice(caused_by: Option<u64>, next_step: &str) -> String {
    caused_by.map_or_else(|| next_step.to_owned(), |cause| format!("See finding #{cause}, which explains this one."))
}
