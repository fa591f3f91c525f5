//! The stages of a pod's life.

use crate::{names::vocabulary, observation::Method};

vocabulary! {
    /// Each comment completes "the pod waits for …".
    #[derive(Default)]
    Stage {
        /// the kubelet to hear that it is bound to this node
        Unseen = "unseen",
        /// its volumes to be attached and mounted
        Volumes = "volumes",
        /// its sandbox and network
        Sandbox = "sandbox",
        /// an image
        Image = "image",
        /// a container to be made, which needs its Secrets and ConfigMaps
        Create = "create",
        /// the runtime to start a container
        Start = "start",
        /// a `postStart` hook
        PostStart = "post_start",
        /// an init container, or a sidecar's startup probe
        Init = "init",
        /// its startup and readiness probes and its gates. While that lasts, the stage is `running`
        Probes = "probes",
        /// the next start of a container that has ended
        BackOff = "back_off",
        /// nothing, or a probe or a gate
        Running = "running",
        /// a `preStop` hook
        PreStop = "pre_stop",
        /// its containers to exit
        Stop = "stop",
        /// its sandbox to be stopped and its network removed
        NetworkTeardown = "network_teardown",
        /// its volumes to be unmounted
        Unmount = "unmount",
        /// its cgroup to be removed
        CgroupRemoval = "cgroup_removal",
        /// a controller to remove a finalizer. The node is done with it
        Finalizer = "finalizer",
        /// nothing
        Ended = "ended",
        /// something that has no name here, or that no agent saw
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
