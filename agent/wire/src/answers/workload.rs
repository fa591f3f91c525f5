//! What a pod belongs to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The controller that people name, from the pod's owner. A pod that has none is its own, of the kind `Pod`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Workload {
    /// As the API spells it, such as `Deployment`.
    pub kind: String,
    pub name: String,
    /// The ReplicaSet or the Job between it and the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}

/// As kubectl takes it: `deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_ascii_lowercase(), self.name)
    }
}
