//! What the runtime says, to the agent or to the kubelet.

use serde::{Deserialize, Serialize};

use super::State;
use crate::{
    names::{ContainerId, PodName, PodUid},
    time::{CriTime, Instant},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeEvent {
    /// Its name and version, before each [`super::Event::Up`].
    Identified(String),
    /// The answer to [`crate::Query::Runtime`].
    Answer { asked: Instant, id: ContainerId, answer: RuntimeAnswer },
    /// The running containers and the ready sandboxes, once after each connect.
    Listed { running: Vec<(ContainerId, PodUid)> },
    /// From the agent's own, opt-in subscription.
    CriEvent(CriEvent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeAnswer {
    Container {
        pod: Option<PodName>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pod_uid: Option<PodUid>,
        status: ContainerStatus,
    },
    Sandbox {
        pod: Option<PodName>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pod_uid: Option<PodUid>,
        /// The runtime handler of the pod's RuntimeClass. Empty for the runtime's default.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        handler: Option<String>,
        created_at: CriTime,
        timestamp: CriTime,
    },
    NotFound,
    TimedOut,
    /// An error or a reply that makes no sense, which is evidence of nothing.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriEvent {
    pub id: ContainerId,
    pub state: State,
    pub created_at: CriTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerStatus {
    pub id: ContainerId,
    pub name: String,
    pub state: State,
    pub created_at: CriTime,
    pub started_at: CriTime,
    pub finished_at: CriTime,
}
