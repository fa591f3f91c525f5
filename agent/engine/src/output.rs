//! Everything that the engine asks of its caller.

use std::time::Duration;

use crate::{
    explain::ExitView,
    finding::Finding,
    names::{ContainerId, Layer, PodName, PodUid, Source, Transition, vocabulary},
    observation::Goroutine,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Sample(Sample),
    Ask(Query),
    /// A finding has opened, changed or closed.
    Finding(Change, Box<Finding>),
    /// A container has ended, and why is known.
    Ended(Box<ExitView>),
    /// A table was full, so an observation was dropped.
    Overflow,
}

vocabulary! {
    Change {
        Opened = "opened",
        Updated = "updated",
        Closed = "closed",
    }
}

/// A question for a source. One that gets no answer is asked again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// Whether a container's init lives. The container may never have been seen in the kernel.
    Kernel {
        id: ContainerId,
        pod: PodUid,
    },
    /// The threads around a container or sandbox, or else only the node's daemons.
    Inspect(Option<ContainerId>),
    /// All that the node still has of a pod: its processes, shims, network plugins, cgroup and mounts.
    InspectPod(PodUid),
    Stack(Goroutine),
    Runtime {
        id: ContainerId,
        may_be_sandbox: bool,
    },
    Api {
        pod: PodUid,
        name: PodName,
    },
    PodResources,
}

impl Query {
    pub fn source(&self) -> Source {
        match self {
            Self::Kernel { .. } | Self::Inspect(_) | Self::InspectPod(_) => Source::Kernel,
            Self::Stack(_) => Source::Kubelet,
            Self::Runtime { .. } => Source::Runtime,
            Self::Api { .. } => Source::Api,
            Self::PodResources => Source::PodResources,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    Lag {
        layer: Layer,
        transition: Transition,
        lag: Duration,
    },
    Offset {
        field: OffsetField,
        seconds: f64,
    },
    Phase {
        phase: ContainerPhase,
        took: Duration,
    },
    /// From a kernel event to the arrival of the CRI event that reports it.
    EventDelay(Duration),
    CacheWrite {
        writer: Pleg,
        accepted: bool,
    },
    WorkerWait(Duration),
    Exit(ExitCause),
    Relist {
        took: Duration,
        succeeded: bool,
    },
}

vocabulary! {
    OffsetField {
        EventCreatedAt = "event_created_at",
        StartedAt = "started_at",
        FinishedAt = "finished_at",
        CacheWrite = "cache_write",
    }
}

vocabulary! {
    ContainerPhase {
        Setup = "setup",
        Teardown = "teardown",
    }
}

vocabulary! {
    Pleg {
        Generic = "generic",
        Evented = "evented",
    }
}

vocabulary! {
    /// What ended a container.
    ExitCause {
        Code = "code",
        Signal = "signal",
        Oom = "oom",
    }
}
