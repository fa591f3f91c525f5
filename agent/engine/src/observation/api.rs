//! What the API serves.

use serde::{Deserialize, Serialize};

use super::State;
use crate::{
    names::{ContainerId, PodName, PodUid, vocabulary},
    time::Instant,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiEvent {
    Pod(ApiPod),
    Deleted {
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodSummary {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
}

vocabulary! {
    Phase {
        Pending = "Pending",
        Running = "Running",
        Succeeded = "Succeeded",
        Failed = "Failed",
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedEnd {
    pub exit_code: i32,
    pub reason: String,
}
