//! What is wrong with a pod or a node. The engine's `explain` module says what each field means.

use serde::{Deserialize, Serialize};

use super::{findings::Finding, history::Death, status::Node, workload::Workload};
use crate::extensible;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Explanation {
    Pod(PodExplanation),
    Node(NodeExplanation),
}

impl Explanation {
    pub fn verdict(&self) -> &Verdict {
        match self {
            Self::Pod(pod) => &pod.verdict,
            Self::Node(node) => &node.verdict,
        }
    }
}

extensible! {
    pub struct Verdict {
        pub healthy: Option<bool>,
        pub summary: String,
        /// A pod's trouble in a few words, which are the same for every pod that has it.
        pub cause: Option<String>,
        pub next_step: Option<String>,
    }

    pub struct PodExplanation {
        pub namespace: String,
        pub pod: String,
        pub workload: Option<Workload>,
        pub stage: Stage,
        #[serde(default)]
        pub spans: Vec<Span>,
        pub started: Option<String>,
        pub stopping: Option<String>,
        #[serde(default)]
        pub restarts: Vec<Restarts>,
        /// Only the plugin adds these, and no agent ever has them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub from_kubernetes: Vec<Quote>,
        pub containers: Vec<Container>,
        pub deaths: Vec<Death>,
        pub calls: Vec<Call>,
        pub notes: Vec<String>,
        pub verdict: Verdict,
        pub findings: Vec<Finding>,
    }

    pub struct Stage {
        pub name: String,
        pub age_seconds: f64,
        pub waiting_for: Option<String>,
        pub stack: Vec<String>,
        #[serde(default)]
        pub is_stack_telling: bool,
    }

    pub struct Span {
        pub stage: String,
        pub began_at: String,
        pub seconds: f64,
        pub waiting_for: Option<String>,
    }

    pub struct Restarts {
        pub container: String,
        pub count: u32,
        pub reasons: Vec<ReasonCount>,
    }

    pub struct ReasonCount {
        pub reason: String,
        pub count: u32,
    }

    /// Words from a pod's status, or from one of its Events.
    pub struct Quote {
        pub source: String,
        pub container: Option<String>,
        pub text: String,
    }

    pub struct Container {
        pub container: String,
        pub container_id: String,
        pub pod_uid: String,
        pub layers: Vec<LayerState>,
        pub unjudged: Option<String>,
    }

    pub struct LayerState {
        pub layer: String,
        pub state: Option<String>,
        pub age_seconds: Option<f64>,
        pub behind_seconds: Option<f64>,
    }

    pub struct Call {
        pub call: String,
        pub about: Option<String>,
        pub age_seconds: f64,
    }

    pub struct NodeExplanation {
        pub node: Node,
        #[serde(default)]
        pub conditions: Vec<Condition>,
        #[serde(default)]
        pub pressure: Vec<Pressure>,
        #[serde(default)]
        pub cordoned: bool,
        #[serde(default)]
        pub pods: Vec<MovingPod>,
        /// Only the plugin adds these.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub budgets: Vec<Budget>,
        #[serde(default)]
        pub notes: Vec<String>,
        pub pleg_mode: Option<String>,
        pub pleg_fell_back: bool,
        pub relist_age_seconds: f64,
        pub running_containers: usize,
        pub unjudged_containers: usize,
        pub layers: Vec<LayerBacklog>,
        pub calls: Vec<Call>,
        pub blind: Vec<String>,
        pub verdict: Verdict,
        pub findings: Vec<Finding>,
    }

    pub struct Condition {
        #[serde(rename = "type")]
        pub name: String,
        pub status: String,
        pub reason: String,
        pub message: String,
        pub since: Option<String>,
    }

    pub struct Pressure {
        pub condition: String,
        pub description: String,
    }

    pub struct MovingPod {
        pub namespace: String,
        pub pod: String,
        pub deleted: bool,
        pub stage: String,
        pub age_seconds: f64,
        pub waiting_for: Option<String>,
    }

    /// A PodDisruptionBudget that allows no eviction now.
    pub struct Budget {
        pub namespace: String,
        pub name: String,
        /// Those on the node that it holds.
        pub pods: Vec<String>,
        pub healthy_pods: u32,
        pub needed_pods: u32,
    }

    pub struct LayerBacklog {
        pub layer: String,
        pub watched: bool,
        pub containers_behind: usize,
        pub oldest_pending_seconds: f64,
    }
}
