//! A finding, as users see it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    cause::{Cause, Severity},
    detectors::Kind,
    names::{ContainerId, Layer, PodName, PodUid, Workload},
    subject::Subject,
};

/// The same for the same fault of the same thing, whichever agent finds it. It is the 64-bit FNV-1a hash.
pub(crate) fn uid(node: &str, kind: Kind, subject: &Subject) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", format!("{node}/{kind}/{subject}").bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Counts up from 1 in each run of the agent, or on from the run before if there is a state folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingId(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub uid: String,
    pub kind: Kind,
    pub severity: Severity,
    /// A [`crate::Cause`]'s word.
    pub cause: String,
    pub layer: Layer,
    pub node: String,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: Option<PodUid>,
    #[serde(default)]
    pub workload: Option<Workload>,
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
    pub fn pod_name(&self) -> Option<PodName> {
        Some(PodName { namespace: self.namespace.clone()?, name: self.pod.clone()? })
    }

    /// It is no fault of the node's.
    pub fn is_the_workloads(&self) -> bool {
        Cause::OF_THE_WORKLOAD.contains(&self.cause.as_str())
    }

    pub fn close(&mut self, at: String, because: &str) {
        (self.open, self.closed_at, self.closed_because) = (false, Some(at), Some(because.to_owned()));
    }

    /// The step to show people. An effect's own, such as restarting the kubelet, would leave its cause in place.
    pub fn advice(&self) -> String {
        match self.caused_by {
            Some(FindingId(cause)) => format!("See finding #{cause}, which explains this one."),
            None => self.next_step.clone(),
        }
    }
}
