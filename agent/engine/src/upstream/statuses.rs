//! The reasons in a pod's status.
//!
//! Those of a container are in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/container/sync_result.go>
//! and `pkg/kubelet/images/types.go`. Those of a rejection are in `admissionRejectionReasons`, in
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/kubelet.go>.

use crate::observation::{ReportedEnd, Resource};

/// Why the kubelet ends a whole pod. Its Event and its status spell these alike, but for preemption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodStop {
    Evicted,
    Deadline,
    Rejected,
}

/// The Event of a rejection has only its reason to go by.
const REJECTIONS: [&str; 15] = [
    "AppArmor",
    "InitContainerRestartPolicyForbidden",
    "InvalidNodeInfo",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "NodeShutdown",
    "OutOf",
    "PodOSNotSupported",
    "PodOSSelectorNodeLabelDoesNotMatch",
    "SMTAlignmentError",
    "SysctlForbidden",
    "TaintToleration",
    "TopologyAffinityError",
    "UnexpectedAdmissionError",
];

/// `rejectPod` puts this before every message.
const REJECTED: &str = "Pod was rejected: ";

impl PodStop {
    pub fn of(reason: &str, message: &str) -> Option<Self> {
        match reason {
            _ if message.starts_with(REJECTED) => Some(Self::Rejected),
            "Evicted" | "Preempting" | "Terminated" => Some(Self::Evicted),
            "DeadlineExceeded" => Some(Self::Deadline),
            _ => REJECTIONS.iter().any(|start| reason.starts_with(start)).then_some(Self::Rejected),
        }
    }
}

/// A status's message, without the words that only say that the pod was rejected.
pub fn detail(message: &str) -> &str {
    message.strip_prefix(REJECTED).unwrap_or(message).trim_end_matches(['.', ' '])
}

/// What the node was short of, by an eviction's message or by a condition's name. The words are in
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/eviction/helpers.go>.
pub fn evicted_for(message: &str) -> &'static [Resource] {
    const PHRASES: [(&str, &[Resource]); 7] = [
        ("low on resource: memory", &[Resource::Memory]),
        ("low on resource: ephemeral-storage", &[Resource::DiskSpace]),
        ("low on resource: inodes", &[Resource::Inodes]),
        ("low on resource: pids", &[Resource::Pids]),
        ("MemoryPressure", &[Resource::Memory]),
        ("DiskPressure", &[Resource::DiskSpace, Resource::Inodes]),
        ("PIDPressure", &[Resource::Pids]),
    ];
    PHRASES.iter().find(|(phrase, _)| message.contains(phrase)).map_or(&[], |(_, resources)| resources)
}

/// Why a container is shown waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    ItsTurn,
    NextStart,
    Image,
    Creation,
}

impl Waiting {
    pub fn of(reason: &str) -> Self {
        match reason {
            "ContainerCreating" | "PodInitializing" | "RestartingAllContainers" | "" => Self::ItsTurn,
            "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError" => Self::NextStart,
            _ if is_about_image(reason) => Self::Image,
            _ => Self::Creation,
        }
    }
}

/// Of a status's reason, or of the message of the Event that comes before it.
pub fn is_inspect_error(text: &str) -> bool {
    text == "ImageInspectError" || text.starts_with("Failed to inspect image")
}

pub(super) fn is_about_image(reason: &str) -> bool {
    let starts = ["ErrImage", "Image", "InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed"];
    starts.iter().any(|start| reason.starts_with(start))
}

impl ReportedEnd {
    pub(crate) fn is_oom_kill(&self) -> bool {
        self.reason == "OOMKilled"
    }

    pub(crate) fn is_failed_start(&self) -> bool {
        matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun")
    }

    /// Its 137 is a placeholder, which the kubelet writes for each container that a restart rule removes.
    pub(crate) fn is_by_restart_rule(&self) -> bool {
        self.reason == "RestartingAllContainers"
    }

    /// What a runtime of that name says of a container that ended while nothing watched it.
    pub(crate) fn admits_ignorance(&self, runtime: Option<&str>) -> bool {
        match (self.exit_code, self.reason.as_str()) {
            (255, "Unknown" | "OOMKilled") => true,
            (255 | -1, "Error") => runtime.is_some_and(|runtime| runtime.starts_with("cri-o ")),
            _ => false,
        }
    }
}

/// The names under which a kubelet writes, alone or built into a distribution's binary.
pub fn is_kubelets_manager(name: &str) -> bool {
    ["kubelet", "k3s", "kubelite", "microshift", "hyperkube", "Go-http-client"].iter().any(|own| name.starts_with(own))
}
