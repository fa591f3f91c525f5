//! Everything that the engine can be told. These types are also the recording format, so names may only be added.

use serde::{Deserialize, Serialize};

use crate::{
    names::{ContainerId, Pid, PodName, PodUid, Source, vocabulary},
    time::{CriTime, Instant, WallTime},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub at: Instant,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The wall clock, at the start and after each step.
    Clock(WallTime),
    /// From now on, nothing that this source sees is missed.
    Up(Source),
    Down(Source),
    /// The source is still up, but something may have been missed.
    Gap(Source),
    Kernel(KernelEvent),
    Kubelet(KubeletEvent),
    Runtime(RuntimeEvent),
    Api(ApiEvent),
    /// The answer to [`crate::Query::PodResources`]: the pods that are listed with exclusive CPUs or memory.
    PodResources {
        asked: Instant,
        holdings: Vec<Holding>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelEvent {
    CgroupCreated {
        id: ContainerId,
        pod: PodUid,
    },
    Started {
        id: ContainerId,
        pod: PodUid,
        pid: Pid,
    },
    Exited {
        id: ContainerId,
        pod: PodUid,
        status: ExitStatus,
    },
    CgroupRemoved {
        id: ContainerId,
        pod: PodUid,
    },
    /// Every container cgroup, read at the start and after a loss.
    Census {
        asked: Instant,
        containers: Vec<Resident>,
    },
    /// The answer to [`crate::Query::Kernel`].
    Checked {
        asked: Instant,
        id: ContainerId,
        presence: Presence,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resident {
    pub id: ContainerId,
    pub pod: PodUid,
    pub presence: Presence,
}

/// What `/proc` and the cgroup files say of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Its init exists and is no zombie. It may be in the middle of exiting.
    Alive(Pid),
    Dead,
    /// A cgroup with no init: not started yet, long over, or run by a sandboxing runtime such as gVisor.
    Empty,
    NoCgroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitStatus {
    Code(u8),
    Signal(u8),
}

impl ExitStatus {
    pub const fn from_wait_status(status: u64) -> Self {
        match status.to_le_bytes() {
            [signal, code, ..] if signal & 0x7f == 0 => Self::Code(code),
            [signal, ..] => Self::Signal(signal & 0x7f),
        }
    }

    /// As runtimes and Kubernetes report it.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Code(code) => code.into(),
            Self::Signal(signal) => 128 + i32::from(signal),
        }
    }
}

vocabulary! {
    /// What a layer says of a container.
    State {
        /// It has not heard of the kernel's last event, and nothing else is known.
        Unaware = "unaware",
        Created = "created",
        Running = "running",
        Exited = "exited",
        /// It does not list the container.
        Absent = "absent",
        Unknown = "unknown",
    }
}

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
}

vocabulary! {
    /// Probes that work only together.
    ProbeGroup {
        Cache = "cache",
        Events = "events",
        Relists = "relists",
        Syncs = "syncs",
        Reconciles = "reconciles",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriEvent {
    pub id: ContainerId,
    pub state: State,
    pub created_at: CriTime,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerStatus {
    pub id: ContainerId,
    pub name: String,
    pub state: State,
    pub created_at: CriTime,
    pub started_at: CriTime,
    pub finished_at: CriTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeEvent {
    /// The answer to [`crate::Query::Runtime`].
    Answer { asked: Instant, id: ContainerId, answer: RuntimeAnswer },
    /// From the agent's own, opt-in subscription.
    CriEvent(CriEvent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeAnswer {
    Container {
        pod: Option<PodName>,
        status: ContainerStatus,
    },
    Sandbox {
        pod: Option<PodName>,
        created_at: CriTime,
        timestamp: CriTime,
    },
    NotFound,
    TimedOut,
    /// An error or a reply that makes no sense, which is evidence of nothing.
    Failed,
}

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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub pod: PodName,
    pub cpus: Vec<i64>,
    pub memory_bytes: u64,
}
