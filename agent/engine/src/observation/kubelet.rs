//! What is overheard in the kubelet.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Beat, BeatOutcome, ContainerStatus, CriEvent, ProbeFailure};
use crate::{
    names::{ContainerId, PodName, PodUid, vocabulary},
    time::{CriTime, Instant, WallTime},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KubeletEvent {
    /// The probes are on a new kubelet process. [`Event::Up`] follows.
    Attached {
        probes: Vec<ProbeGroup>,
        /// Whether an Evented PLEG is meant to take the Generic one's place.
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
    /// All that has been under way for over a second, whenever that changes. What was under way before the probes
    /// went on counts from when it was found.
    Unfinished {
        relist_began: Option<Instant>,
        calls: Vec<Call>,
    },
    /// One of the calls that start or stop a pod, however short it turns out to be.
    CallBegan(LifecycleCall),
    /// The same call has succeeded.
    CallEnded(LifecycleCall),
    CallFailed {
        method: Method,
        began: Instant,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        target: Option<Target>,
        /// The runtime's words, cut short. Never for an exec.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// One request of its heartbeat has ended.
    Heartbeat {
        beat: Beat,
        outcome: BeatOutcome,
    },
    /// The kubelet has raised a Kubernetes Event, whether or not it reaches the API.
    Raised(RaisedEvent),
    /// The answer to [`crate::Query::Stack`]. `None` if the goroutine is not known, or the read was torn.
    Stack {
        asked: Instant,
        of: Goroutine,
        stack: Option<Stack>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RaisedEvent {
    pub pod: PodUid,
    pub container: Option<String>,
    pub reason: String,
    /// Only for the reasons whose messages hold no output of a workload, and cut short.
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<ProbeFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LifecycleCall {
    pub method: Method,
    pub target: Target,
    /// The name of the container that is being made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goroutine {
    Worker(PodUid),
    SyncLoop,
    StatusWorker,
    /// Its stack is empty between two beats.
    Heartbeat(Beat),
}

/// Whole function names, the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub frames: Vec<String>,
    /// The frames of each goroutine that it has started, and of theirs.
    pub children: Vec<Vec<String>>,
    /// A worker only polls for its pod's volumes. These goroutines do the work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<VolumeOperation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VolumeOperation {
    /// The name of its folder, which for a claim is that of the PersistentVolume.
    pub volume: Option<String>,
    pub frames: Vec<String>,
}

/// A call of the kubelet's to the runtime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub method: Method,
    pub began: Instant,
    /// `None` for a listing, and while the request cannot be read.
    pub target: Option<Target>,
    /// How long a stop or an exec may rightly take, and zero for other calls. `None` while it cannot be read.
    pub grace: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Or a sandbox.
    Container(ContainerId),
    Pod(PodUid),
}

vocabulary! {
    /// The CRI calls that are tracked. A pull rightly takes any time, so it is never among the unfinished ones.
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
        ExecSync = "ExecSync",
        PullImage = "PullImage",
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
        Exec = "exec",
    }
}

impl Method {
    /// Each of these begins a stage. A steady node makes none of them.
    pub const fn is_lifecycle(self) -> bool {
        matches!(self.verb(), Verb::Create | Verb::Start | Verb::Stop)
    }

    pub const fn verb(self) -> Verb {
        match self {
            Self::ListPodSandbox | Self::ListContainers => Verb::List,
            Self::PodSandboxStatus | Self::ContainerStatus => Verb::Status,
            Self::RunPodSandbox | Self::CreateContainer | Self::PullImage => Verb::Create,
            Self::StartContainer => Verb::Start,
            Self::StopContainer | Self::StopPodSandbox => Verb::Stop,
            Self::RemoveContainer | Self::RemovePodSandbox => Verb::Remove,
            Self::UpdateContainerResources => Verb::Update,
            Self::ExecSync => Verb::Exec,
        }
    }
}

vocabulary! {
    /// Probes that work only together.
    ProbeGroup {
        Cache = "cache",
        CriEvents = "events",
        Relists = "relists",
        Syncs = "syncs",
        Reconciles = "reconciles",
        Calls = "calls",
        /// The Kubernetes Events that the kubelet raises.
        PodEvents = "reasons",
        /// No probe: goroutines can be read from outside.
        Stacks = "stacks",
        Heartbeat = "heartbeat",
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

impl Verb {
    /// A pod's worker makes such a call, and waits for it.
    pub(crate) fn changes_a_pod(self) -> bool {
        !matches!(self, Self::List | Self::Status | Self::Exec)
    }
}
