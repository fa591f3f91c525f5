//! What has happened.

use serde::{Deserialize, Serialize};

use super::{findings::Finding, status::Node, workload::Workload};
use crate::{extensible, pod_name::PodName};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Exit {
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: String,
    /// Only the plugin adds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(flatten)]
    pub death: Death,
}

extensible! {
    pub struct Death {
        pub container: String,
        pub container_id: String,
        pub at: String,
        pub age_seconds: f64,
        pub cause: String,
        pub reason: String,
        pub grace_ran_out: bool,
        pub exit_code: i32,
        pub description: String,
        /// `None` if the agent never saw the pod in the API.
        pub workload: Option<Workload>,
        pub ran_seconds: Option<f64>,
        pub probe_failure: Option<String>,
        #[serde(default)]
        pub short_of: Vec<Shortage>,
        #[serde(default)]
        pub reported: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub of_earlier_pod: bool,
    }

    pub struct Shortage {
        pub resource: String,
        pub description: String,
        pub held_by: Option<String>,
    }

    pub struct Start {
        pub namespace: String,
        pub pod: String,
        pub pod_uid: String,
        pub workload: Option<Workload>,
        pub began_at: String,
        pub seconds: f64,
        pub stages: Vec<StageTime>,
    }

    pub struct StageTime {
        pub stage: String,
        pub seconds: f64,
    }

    pub struct Timeline {
        pub node: Node,
        /// `None` for the node's own.
        pub pod: Option<PodName>,
        pub until: String,
        pub findings: Vec<Finding>,
        pub steps: Vec<Step>,
    }

    pub struct Step {
        pub time: String,
        pub monotonic_ns: u64,
        pub layer: String,
        pub namespace: Option<String>,
        pub pod: Option<String>,
        /// Empty in the node's timeline, for a step that is no pod's.
        pub pod_uid: String,
        pub container: Option<String>,
        pub container_id: Option<String>,
        pub event: String,
        pub trouble: bool,
        pub routine: bool,
        pub transition: Option<String>,
        pub after_kernel_seconds: Option<f64>,
        pub after_previous_layer_seconds: Option<f64>,
    }
}
