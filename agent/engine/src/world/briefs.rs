//! Troubles in a few words. They hold no time, count or name that differs between a workload's pods, so that pods can
//! be grouped by them.

use super::{
    ends::{End, Reason},
    probes::FailedProbe,
};
use crate::observation::{Lack, ProbeFailure, Shortage, Whose};

impl End {
    pub fn in_brief(&self) -> String {
        let diagnosis = &self.diagnosis;
        let probe = |kind| {
            let failure = diagnosis.probe_failure.unwrap_or(ProbeFailure::Other).in_brief();
            format!("is stopped because its {kind} probe {failure}")
        };
        let how = match diagnosis.reason {
            Reason::Completed | Reason::Failed => &format!("exits with code {}", self.exit.status.exit_code()),
            Reason::LivenessProbe => &probe("liveness"),
            Reason::StartupProbe => &probe("startup"),
            Reason::Crashed => "crashes",
            Reason::StartFailed => "cannot be started",
            Reason::OomContainer => "is OOM-killed at its memory limit",
            Reason::OomPod => "is OOM-killed at the pod's memory limit",
            Reason::OomNode => "is OOM-killed as the node runs out of memory",
            Reason::Oom => "is OOM-killed",
            Reason::PostStartHook => "is stopped because its postStart hook fails",
            Reason::SpecChanged => "is restarted for a change of its spec",
            Reason::RestartRule => "is restarted by a restart rule",
            Reason::SandboxDied => "loses its sandbox",
            Reason::ShimDied => "loses its shim",
            Reason::Evicted => "is evicted",
            Reason::Deadline => "is stopped at the pod's deadline",
            Reason::Deleted => "is stopped for the pod's deletion",
            Reason::Readmission => "is rejected by a restarted kubelet",
            Reason::Killed => "is killed by another process",
            Reason::Unknown => "ends for an unknown reason",
        };
        format!("container {} {how}{}", self.container, in_brief(", while ", &diagnosis.short_of))
    }
}

impl FailedProbe {
    pub fn in_brief(&self, container: &str) -> String {
        let failure = self.failure.unwrap_or(ProbeFailure::Other).in_brief();
        format!("the {} probe of container {container} {failure}{}", self.kind, in_brief(", because ", &self.short_of))
    }
}

impl ProbeFailure {
    /// Completes "the probe …".
    fn in_brief(self) -> String {
        match self {
            Self::Status(status) => return format!("gets HTTP {status}"),
            Self::TimedOut => "times out",
            Self::Refused => "is refused",
            Self::Unreachable => "finds no route",
            Self::Dropped => "gets no answer",
            Self::WrongProtocol => "speaks the wrong protocol",
            Self::NotRun => "cannot be run",
            Self::NotServing | Self::Command | Self::Other => "fails",
        }
        .to_owned()
    }
}

/// Of the first shortage. Empty if there is none.
pub fn in_brief(opening: &str, short_of: &[Shortage]) -> String {
    let words = |shortage: &Shortage| match shortage.lack {
        Lack::Throttled { .. } if matches!(shortage.whose, Whose::Container | Whose::Pod) => {
            "it is throttled at its CPU limit"
        }
        Lack::Throttled { .. } => "it is throttled at a CPU limit above the pod",
        Lack::CpuWait { .. } => "it waits for a CPU",
        Lack::Busy { .. } => "it is busy",
        Lack::Unwritable { .. } => "it cannot write to a volume",
        Lack::Refaults { .. } => "it thrashes for want of memory",
        Lack::DiskWait { .. } => "it waits for a disk",
        Lack::Pids { .. } | Lack::ForksRefused { .. } => "it is out of PIDs",
        Lack::Descriptors { .. } => "it is out of file descriptors",
        Lack::InotifyInstances { .. } | Lack::InotifyWatches { .. } => "it is at a limit of inotify",
        Lack::Memory { .. } => "the node is short of memory",
        Lack::DiskSpace { .. } => "a disk is full",
        Lack::Inodes { .. } => "a disk is out of inodes",
        Lack::Mounts { .. } => "mounts pile up on the node",
        Lack::Addresses { .. } => "the node is out of pod addresses",
    };
    short_of.first().map_or(String::new(), |shortage| format!("{opening}{}", words(shortage)))
}
