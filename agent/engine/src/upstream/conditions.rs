//! The conditions that the kubelet gives its node.
//!
//! They are set in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/nodestatus/setters.go>, and the
//! parts of Ready's message come from `pkg/kubelet/runtime.go` and `pkg/kubelet/nodeshutdown/`.

use crate::observation::{ApiNode, NodeCondition};

pub const DISK_PRESSURE: &str = "DiskPressure";
const PRESSURES: [&str; 3] = [DISK_PRESSURE, "MemoryPressure", "PIDPressure"];

/// Why a node is not Ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unready {
    ShuttingDown,
    Network,
    Runtime,
    Pleg,
    /// The controller manager has stopped hearing from the kubelet.
    Unheard,
    Other,
}

const PHRASES: [(Unready, &str); 5] = [
    (Unready::ShuttingDown, "node is shutting down"),
    (Unready::Pleg, "PLEG is not healthy"),
    (Unready::Runtime, "container runtime is down"),
    (Unready::Runtime, "container runtime not ready"),
    (Unready::Network, "container runtime network not ready"),
];

impl NodeCondition {
    pub fn holds(&self) -> bool {
        self.status == "True"
    }

    /// For the Ready condition of a node that is not.
    pub(crate) fn why_unready(&self) -> Unready {
        let told = PHRASES.iter().find(|(_, phrase)| self.message.contains(phrase)).map(|(why, _)| *why);
        if self.status == "Unknown" { Unready::Unheard } else { told.unwrap_or(Unready::Other) }
    }

    /// The runtime's own words, without what the kubelet puts before them.
    pub(crate) fn innermost_message(&self) -> &str {
        self.message.rsplit(" message:").next().unwrap_or_default().trim_end_matches(['.', ']'])
    }
}

impl ApiNode {
    /// Its Ready condition, unless that holds.
    pub(crate) fn unready(&self) -> Option<&NodeCondition> {
        self.condition("Ready").filter(|ready| !ready.holds())
    }

    pub(crate) fn pressures(&self) -> impl Iterator<Item = &NodeCondition> {
        PRESSURES.iter().filter_map(|name| self.condition(name)).filter(|pressure| pressure.holds())
    }
}
