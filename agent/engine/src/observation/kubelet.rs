//! What is overheard in the kubelet.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ContainerStatus, CriEvent};
use crate::{
    names::{ContainerId, PodName, PodUid, vocabulary},
    time::{CriTime, Instant, WallTime},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KubeletEvent {
    /// The probes are on a new kubelet process. [`Event::Up`] follows if they include the cache's.
    Attached {
        probes: Vec<ProbeGroup>,
        evented_gate: Option<bool>,
    },
    CriEvent(CriEvent),
    CacheWrite(CacheWrite),
    CacheRead {
        pod: PodUid,
        began: Instant,
        entry: Entry,
    },
    CacheDelete {
        pod: PodUid,
    },
    /// The cache-wide time moved outside a relist.
    CacheTick,
    Relist {
        began: Instant,
        succeeded: bool,
    },
    /// The pod's worker has finished acting on its last read.
    SyncEnded {
        pod: PodUid,
    },
    Reconcile {
        pod: PodUid,
        version: u64,
    },
    /// All that has been under way for over a second, whenever that changes.
    Unfinished {
        relist_began: Option<Instant>,
        calls: Vec<Call>,
    },
    CallFailed {
        method: Method,
        began: Instant,
    },
}

/// A call of the kubelet's to the runtime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub method: Method,
    pub began: Instant,
    pub target: Option<Target>,
    /// How long a stop may rightly take.
    pub grace: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Or a sandbox.
    Container(ContainerId),
    Pod(PodUid),
}

vocabulary! {
    /// The CRI calls that are tracked. Image pulls and execs rightly take any time.
    Method {
        ListPodSandbox = "ListPodSandbox",
        ListContainers = "ListContainers",
        PodSandboxStatus = "PodSandboxStatus",
        ContainerStatus = "ContainerStatus",
        RunPodSandbox = "RunPodSandbox",
        CreateContainer = "CreateContainer",
        StartContainer = "StartContainer",
        StopContainer = "StopContainer",
        StopPodSandbox = "StopPodSandbox",
        RemoveContainer = "RemoveContainer",
        RemovePodSandbox = "RemovePodSandbox",
        UpdateContainerResources = "UpdateContainerResources",
    }
}

vocabulary! {
    Verb {
        List = "list",
        Status = "status",
        Create = "create",
        Start = "start",
        Stop = "stop",
        Remove = "remove",
        Update = "update",
    }
}

impl Method {
    pub const fn verb(self) -> Verb {
        match self {
            Self::ListPodSandbox | Self::ListContainers => Verb::List,
            Self::PodSandboxStatus | Self::ContainerStatus => Verb::Status,
            Self::RunPodSandbox | Self::CreateContainer => Verb::Create,
            Self::StartContainer => Verb::Start,
            Self::StopContainer | Self::StopPodSandbox => Verb::Stop,
            Self::RemoveContainer | Self::RemovePodSandbox => Verb::Remove,
            Self::UpdateContainerResources => Verb::Update,
        }
    }
}

vocabulary! {
    /// Probes that work only together.
    ProbeGroup {
        Cache = "cache",
        Events = "events",
        Relists = "relists",
        Syncs = "syncs",
        Reconciles = "reconciles",
        Calls = "calls",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CacheWrite {
    pub pod: PodUid,
    pub time: WallTime,
    /// The `CreatedAt` of the event behind an Evented PLEG's write.
    pub event_time: Option<CriTime>,
    pub accepted: bool,
    pub entry: Entry,
}

/// One pod in the kubelet's cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Status {
        name: Option<PodName>,
        containers: Vec<ContainerStatus>,
    },
    /// The PLEG could not inspect the pod, and stored its error.
    Error,
    /// A read of the kubelet's memory failed or was cut off.
    Unreadable,
}

impl Entry {
    pub fn containers(&self) -> &[ContainerStatus] {
        match self {
            Self::Status { containers, .. } => containers,
            Self::Error | Self::Unreadable => &[],
        }
    }
}
