//! What a check is about, and how a sentence names it.

use std::fmt;

use crate::{
    names::{ContainerId, Layer, PodName, PodUid},
    observation::{Method, Target},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Node(NodePart),
    Pod(PodUid),
    Container(ContainerId),
    Call(CallKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodePart {
    Clock,
    Runtime,
    /// The kubelet's PLEG, with the pod cache that it writes.
    Pleg,
    /// The kubelet's loop that hands news to its pod workers.
    SyncLoop,
    /// The kubelet's loop that sends statuses to the API.
    StatusWorker,
    /// Its process as a whole.
    Kubelet,
    /// What the kubelet tells the API of the node.
    Heartbeat,
}

impl NodePart {
    pub const ALL: [Self; 7] =
        [Self::Clock, Self::Runtime, Self::Pleg, Self::SyncLoop, Self::StatusWorker, Self::Kubelet, Self::Heartbeat];

    /// The layer that goes wrong when it does.
    pub const fn layer(self) -> Layer {
        match self {
            Self::Clock => Layer::Kernel,
            Self::Runtime => Layer::Runtime,
            Self::Pleg | Self::SyncLoop | Self::Kubelet => Layer::Cache,
            Self::StatusWorker | Self::Heartbeat => Layer::Api,
        }
    }
}

/// Stands for every attempt at one call.
pub type CallKey = (Method, Option<Target>);

/// A finding's `uid` is made from this text, so it must never change.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(part) => write!(f, "{}", part.layer()),
            Self::Pod(uid) => write!(f, "{uid}"),
            Self::Container(id) => write!(f, "{id}"),
            Self::Call((method, None)) => write!(f, "{method}"),
            Self::Call((method, Some(Target::Pod(uid)))) => write!(f, "{method} {uid}"),
            Self::Call((method, Some(Target::Container(id)))) => write!(f, "{method} {id}"),
        }
    }
}

#[derive(Default)]
pub struct About {
    pub pod_uid: Option<PodUid>,
    pub pod: Option<PodName>,
    pub container: Option<String>,
    pub container_id: Option<ContainerId>,
}

impl About {
    /// The pod as a sentence names it.
    pub fn pod_text(&self) -> String {
        match (&self.pod, &self.pod_uid) {
            (Some(name), _) => format!("pod {name}"),
            (None, Some(uid)) => format!("the pod with UID {uid}"),
            (None, None) => "an unknown pod".to_owned(),
        }
    }

    /// The container, or else the pod, as a sentence names it.
    pub fn text(&self) -> String {
        match self.container.clone().or(self.container_id.map(ContainerId::short)) {
            Some(container) => format!("container {container} of {}", self.pod_text()),
            None => self.pod_text(),
        }
    }
}
