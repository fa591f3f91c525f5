//! What `explain --json` prints. These fields are public: they may be added, never changed.

use serde::{Deserialize, Serialize};

use crate::{
    detectors::Kind,
    finding::{Finding, FindingId},
    names::{ContainerId, Layer, PodUid, Workload},
    observation::{Method, State},
    reports::DeathView,
    world::{ends::Reason, pleg::Pleg, stage::Stage, truth::Unjudged},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// True only with proof from every layer, false where something is wrong, and `None` otherwise.
    pub healthy: Option<bool>,
    pub summary: String,
    /// What is wrong with a pod, in a few words that are the same for each pod of a workload that has it.
    #[serde(default)]
    pub cause: Option<String>,
    pub next_step: Option<String>,
    /// What it has told already, so that no note repeats it.
    #[serde(skip)]
    pub(super) tells: Option<Told>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Told {
    Finding(FindingId),
    Obstacle,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct PodExplanation {
    pub namespace: String,
    pub pod: String,
    #[serde(default)]
    pub workload: Option<Workload>,
    pub stage: StageView,
    /// Each begins where the one before ends, and the last is its stage.
    pub spans: Vec<SpanView>,
    /// Its start by stage, in words.
    pub started: Option<String>,
    pub stopping: Option<String>,
    pub restarts: Vec<RestartsView>,
    pub containers: Vec<ContainerView>,
    /// The latest of each container.
    pub deaths: Vec<DeathView>,
    pub calls: Vec<CallView>,
    /// What is worth knowing and decides nothing.
    pub notes: Vec<String>,
    pub verdict: Verdict,
    /// Its open findings, and their causes first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StageView {
    pub name: Stage,
    /// For how long it is known to have been there.
    pub age_seconds: f64,
    pub waiting_for: Option<String>,
    /// Its worker's functions, the innermost first, and then a line for each goroutine that the worker has started.
    pub stack: Vec<String>,
    /// Nothing else says where it waits.
    pub is_stack_telling: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SpanView {
    pub stage: Stage,
    pub began_at: String,
    pub seconds: f64,
    pub waiting_for: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RestartsView {
    pub container: String,
    pub count: u32,
    /// Of the ends that are known, the commonest first.
    pub reasons: Vec<ReasonCount>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ReasonCount {
    pub reason: Reason,
    pub count: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerView {
    pub container: String,
    pub container_id: ContainerId,
    pub pod_uid: PodUid,
    pub layers: Vec<LayerView>,
    /// Why it cannot be compared with the kernel.
    pub unjudged: Option<Unjudged>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerView {
    pub layer: Layer,
    /// `None` where the agent does not know what the layer says.
    pub state: Option<State>,
    /// For how long the agent has seen it say so.
    pub age_seconds: Option<f64>,
    pub behind_seconds: Option<f64>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct CallView {
    pub call: Method,
    pub about: Option<String>,
    pub age_seconds: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeExplanation {
    /// Empty while the node's object is out of view.
    pub conditions: Vec<ConditionView>,
    pub pressure: Vec<PressureView>,
    pub cordoned: bool,
    /// Those that are starting or stopping.
    pub pods: Vec<MovingPod>,
    pub notes: Vec<String>,
    pub pleg_mode: Option<Pleg>,
    pub pleg_fell_back: bool,
    pub relist_age_seconds: f64,
    pub running_containers: usize,
    pub unjudged_containers: usize,
    pub layers: Vec<LayerBacklog>,
    pub calls: Vec<CallView>,
    pub blind: Vec<Kind>,
    pub verdict: Verdict,
    /// Those that are open, the worst root first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerBacklog {
    pub layer: Layer,
    pub watched: bool,
    pub containers_behind: usize,
    pub oldest_pending_seconds: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ConditionView {
    #[serde(rename = "type")]
    pub name: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub since: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct PressureView {
    pub condition: String,
    pub description: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct MovingPod {
    pub namespace: String,
    pub pod: String,
    pub deleted: bool,
    pub stage: Stage,
    pub age_seconds: f64,
    pub waiting_for: Option<String>,
}
