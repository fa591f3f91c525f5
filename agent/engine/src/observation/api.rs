//! What the API serves.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{NodeReading, PodSpec, State};
use crate::{
    names::{ContainerId, PodName, PodUid, Workload, vocabulary},
    time::{Instant, WallTime},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiEvent {
    Pod(ApiPod),
    /// This node's own object.
    Node(NodeReading),
    Deleted {
        pod: PodUid,
    },
    /// A finished pod is no longer followed, since the node has too many. It is still in the API.
    SetAside {
        pod: PodUid,
    },
    /// The end of a full listing. Pods that it does not name are gone.
    Listed {
        pods: Vec<PodUid>,
    },
    /// The answer to [`crate::Query::Api`], read past the watch.
    Checked {
        asked: Instant,
        pod: PodUid,
        found: Option<ApiPod>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiPod {
    pub uid: PodUid,
    /// The API object's own UID, where it is a static pod's mirror.
    pub mirror_uid: Option<String>,
    pub name: PodName,
    pub terminating: bool,
    pub guaranteed: bool,
    pub summary: PodSummary,
    pub containers: Vec<ApiContainer>,
    /// Ends that name no run, by container name. The kubelet makes these up for containers that it cannot find.
    pub invented_ends: Vec<(String, ReportedEnd)>,
    /// Recordings in format 1 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<PodDetails>>,
}

/// What has been asked of a pod, and what its owner is told of its progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodDetails {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
    pub ready: bool,
    /// The field manager that owns the Ready condition's status.
    pub ready_writer: String,
    /// Whether any kubelet has written its status.
    pub acknowledged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<Deletion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    pub containers: Vec<ContainerProgress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<WallTime>,
    /// When the kubelet took it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted_at: Option<WallTime>,
    /// Its readiness gates, and whether each is met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<(String, bool)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<PodSpec>,
    /// Only where they are large. The runtime lists them with each sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    /// When the grace period ends, by the API server's clock.
    pub due: WallTime,
    pub grace: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerProgress {
    pub name: String,
    pub is_init: bool,
    pub running: bool,
    pub ready: bool,
    pub restarts: u32,
    /// It runs, and has passed its startup probe if it has one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub started: bool,
    /// While it is shown terminated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The reason, and the message if it is of a kind that holds no output of a workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<(String, Option<String>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodSummary {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
}

vocabulary! {
    #[derive(Default)]
    Phase {
        Pending = "Pending",
        Running = "Running",
        Succeeded = "Succeeded",
        Failed = "Failed",
        #[default]
        Unknown = "Unknown",
    }
}

impl Phase {
    pub const fn is_terminal(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// One run of a container, from its `state` or its `lastState`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiContainer {
    pub id: ContainerId,
    pub name: String,
    pub state: State,
    pub end: Option<ReportedEnd>,
    /// The runtime's times, in whole seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<WallTime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<WallTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedEnd {
    pub exit_code: i32,
    pub reason: String,
}
