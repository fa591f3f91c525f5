//! The Events that the kubelet raises about pods.
//!
//! The reasons are listed in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/events/event.go>, and
//! the messages of `Killing` in `computePodActions`, in
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/kuberuntime/kuberuntime_manager.go>.

use super::statuses::PodStop;
use crate::observation::{ProbeKind, RaisedEvent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning<'a> {
    MountFailed,
    /// Something that a sandbox needs has failed: its cgroup, its claims, or the call that makes it.
    SandboxFailed,
    NetworkNotReady,
    SandboxChanged,
    Pulling {
        image: Option<&'a str>,
    },
    /// With the registry's own error.
    PullFailed,
    /// It only says once more that there is no image.
    NoImage,
    /// The container could not be made or started.
    ContainerFailed,
    ProbeFailed(ProbeKind),
    Killing(Option<Killing>),
    PodStopped(PodStop),
    Other,
}

/// Why the kubelet stops one container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Killing {
    Probe(ProbeKind),
    PostStartFailed,
    Redefined,
    Resized,
    RestartRule,
}

impl Killing {
    /// `None` for "Stopping container", which is said of every stop of a whole pod.
    pub fn of(message: &str) -> Option<Self> {
        let known = [
            ("failed liveness probe", Self::Probe(ProbeKind::Liveness)),
            ("failed startup probe", Self::Probe(ProbeKind::Startup)),
            ("FailedPostStartHook", Self::PostStartFailed),
            ("definition changed", Self::Redefined),
            ("resize requires restart", Self::Resized),
        ];
        // `ContainersToReset` says no more than this, and nothing else says it.
        let by_rule = (message == "killing").then_some(Self::RestartRule);
        by_rule.or_else(|| known.into_iter().find(|(words, _)| message.contains(words)).map(|(_, why)| why))
    }
}

impl RaisedEvent {
    pub(crate) fn meaning(&self) -> Meaning<'_> {
        let message = self.message.as_deref().unwrap_or_default();
        match self.reason.as_str() {
            "FailedMount" | "FailedMapVolume" => Meaning::MountFailed,
            "FailedPrepareDynamicResources" | "FailedCreatePodContainer" | "FailedCreatePodSandBox" => {
                Meaning::SandboxFailed
            }
            "NetworkNotReady" => Meaning::NetworkNotReady,
            "SandboxChanged" => Meaning::SandboxChanged,
            "Pulling" => Meaning::Pulling { image: message.split('"').nth(1) },
            "InspectFailed" => Meaning::PullFailed,
            "Failed" if message.starts_with("Failed to pull image") => Meaning::PullFailed,
            "Failed" if message.strip_prefix("Error: ").is_some_and(super::statuses::is_about_image) => {
                Meaning::NoImage
            }
            "ErrImageNeverPull" => Meaning::NoImage,
            "Failed" => Meaning::ContainerFailed,
            "Unhealthy" => super::probes::kind(message).map_or(Meaning::Other, Meaning::ProbeFailed),
            "Killing" => Meaning::Killing(Killing::of(message)),
            reason => PodStop::of(reason, message).map_or(Meaning::Other, Meaning::PodStopped),
        }
    }
}
