//! What the engine asks of its sources.

use crate::{
    names::{ContainerId, PodName, PodUid, Source},
    observation::{Focus, Goroutine},
};

/// A question for a source. One that gets no answer is asked again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// Which of the kubelet and the runtime have a process.
    Daemons,
    /// How full their disks are, and the static pods' manifests.
    Files,
    Look(Focus),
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
            Self::Kernel { .. }
            | Self::Inspect(_)
            | Self::InspectPod(_)
            | Self::Daemons
            | Self::Files
            | Self::Look(_) => Source::Kernel,
            Self::Stack(_) => Source::Kubelet,
            Self::Runtime { .. } => Source::Runtime,
            Self::Api { .. } => Source::Api,
            Self::PodResources => Source::PodResources,
        }
    }
}
