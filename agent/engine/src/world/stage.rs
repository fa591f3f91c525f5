//! The stages of a pod's life.

use crate::{names::vocabulary, observation::Method};

vocabulary! {
    #[derive(Default)]
    Stage {
        /// Bound to this node, and the kubelet has not heard of it.
        Unseen = "unseen",
        Volumes = "volumes",
        Sandbox = "sandbox",
        Image = "image",
        Create = "create",
        Start = "start",
        PostStart = "post_start",
        Init = "init",
        /// It ran, and was not yet Ready. While that lasts, it is shown as running.
        Probes = "probes",
        BackOff = "back_off",
        Running = "running",
        PreStop = "pre_stop",
        Stop = "stop",
        NetworkTeardown = "network_teardown",
        Unmount = "unmount",
        CgroupRemoval = "cgroup_removal",
        Finalizer = "finalizer",
        Ended = "ended",
        #[default]
        Unknown = "unknown",
    }
}

impl Stage {
    /// A pod may rightly stay there for ever.
    pub fn is_rest(self) -> bool {
        matches!(self, Self::Running | Self::Ended)
    }

    /// It is on a pod's way out.
    pub fn is_stop(self) -> bool {
        matches!(
            self,
            Self::PreStop | Self::Stop | Self::NetworkTeardown | Self::Unmount | Self::CgroupRemoval | Self::Finalizer
        )
    }

    /// Neither the kernel nor the API shows it.
    pub(crate) fn is_seen_only_in_the_kubelet(self) -> bool {
        !self.is_rest() && !matches!(self, Self::Unseen | Self::Init | Self::BackOff | Self::Finalizer | Self::Unknown)
    }

    /// Its times go into a histogram. Those of the others are the workload's or a controller's own, or nothing.
    pub fn is_timed(self) -> bool {
        !self.is_rest() && !matches!(self, Self::BackOff | Self::Finalizer | Self::CgroupRemoval | Self::Unknown)
    }

    pub(crate) fn of_call(method: Method) -> Option<Self> {
        match method {
            Method::RunPodSandbox => Some(Self::Sandbox),
            Method::PullImage => Some(Self::Image),
            Method::CreateContainer => Some(Self::Create),
            Method::StartContainer => Some(Self::Start),
            Method::StopContainer => Some(Self::Stop),
            Method::StopPodSandbox => Some(Self::NetworkTeardown),
            _ => None,
        }
    }
}
