//! What a pod belongs to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The controller that people name, from the pod's owner. A pod that has none is its own, of the kind `Pod`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Workload {
    /// As the API spells it, such as `Deployment`.
    pub kind: String,
    pub name: String,
    /// The ReplicaSet or the Job between it and the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}

impl Workload {
    /// Whether its pods are those of `wanted`, which may be the ReplicaSet or the Job in between.
    pub fn includes(&self, wanted: &Self) -> bool {
        let is = |kind: &str, name: &str| kind.eq_ignore_ascii_case(&wanted.kind) && name == wanted.name;
        let between = if self.kind == "CronJob" { "Job" } else { "ReplicaSet" };
        is(&self.kind, &self.name) || self.through.as_ref().is_some_and(|name| is(between, name))
    }

    /// All of its revisions or runs together.
    pub fn whole(&self) -> Self {
        Self { through: None, ..self.clone() }
    }
}

/// As kubectl takes it: `deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_ascii_lowercase(), self.name)
    }
}
