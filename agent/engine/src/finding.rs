//! A finding, as users see it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::names::{ContainerId, Layer, PodUid, vocabulary};

vocabulary! {
    Kind {
        UnitMismatch = "unit_mismatch",
        StaleCache = "stale_cache",
        StaleRuntime = "stale_runtime",
        StaleApi = "stale_api",
        StatusResyncLoop = "status_resync_loop",
        WorkerBlocked = "worker_blocked",
        DuplicateContainer = "duplicate_container",
        StatusRegression = "status_regression",
        StalePodResources = "stale_pod_resources",
        RelistStalled = "relist_stalled",
        RuntimeCallStuck = "runtime_call_stuck",
        ExitMisreported = "exit_misreported",
        ClockStep = "clock_step",
    }
}

/// Counts up from 1 in each run of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingId(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub kind: Kind,
    pub layer: Layer,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: Option<PodUid>,
    pub container: Option<String>,
    pub container_id: Option<ContainerId>,
    /// RFC 3339.
    pub opened_at: String,
    pub open: bool,
    pub closed_at: Option<String>,
    pub closed_because: Option<String>,
    pub caused_by: Option<FindingId>,
    pub summary: String,
    pub evidence: Map<String, Value>,
    pub next_step: String,
}

impl Finding {
    /// The step to show people. An effect's own, such as restarting the kubelet, would leave its cause in place.
    pub fn advice(&self) -> String {
        match self.caused_by {
            Some(FindingId(cause)) => format!("See finding #{cause}, which explains this one."),
            None => self.next_step.clone(),
        }
    }
}
