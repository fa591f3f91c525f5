//! A container's end, kept after its record has gone.

use std::{collections::VecDeque, time::Duration};

use super::{
    World,
    container::Container,
    diagnosis::Diagnosis,
    exits::{Exit, SETTLING},
};
use crate::{
    names::{ContainerId, PodName, PodUid, Workload, vocabulary},
    observation::{ApiContainer, ApiPod, ExitStatus},
    time::Instant,
};

/// A kubelet that has just started can act before its Events are in view. The pod's status then brings the reason,
/// but only at a tick of the status manager after the pod's worker has gone. Those are 10 s apart.
const REASON_AWAITED: Duration = Duration::from_secs(35);

/// What runtimes report for a container that never had a process.
const START_FAILURE: ExitStatus = ExitStatus::Code(128);

pub const EXITS_KEPT: usize = 512;
pub const EXITS_KEPT_OF_ONE_CONTAINER: usize = 5;

vocabulary! {
    #[derive(Default)]
    Reason {
        Completed = "completed",
        /// With a code of its own.
        Failed = "failed",
        Crashed = "crashed",
        StartFailed = "start_failed",
        OomContainer = "oom_container",
        OomPod = "oom_pod",
        OomNode = "oom_node",
        /// At a limit that the workload set itself, or one that cannot be told.
        Oom = "oom",
        LivenessProbe = "liveness_probe",
        StartupProbe = "startup_probe",
        PostStartHook = "post_start_hook",
        SpecChanged = "spec_changed",
        /// With the rest of its pod, by a `RestartAllContainers` rule.
        RestartRule = "restart_rule",
        SandboxDied = "sandbox_died",
        ShimDied = "shim_died",
        Evicted = "evicted",
        Deadline = "deadline",
        Deleted = "deleted",
        Readmission = "readmission",
        /// By a process that is not acting for the kubelet.
        Killed = "killed",
        #[default]
        Unknown = "unknown",
    }
}

impl Reason {
    /// It takes all of a pod's containers at once.
    pub(crate) fn is_pod_wide(self) -> bool {
        matches!(self, Self::SandboxDied | Self::ShimDied | Self::RestartRule)
    }

    /// What to do about it, beyond reading the container's log.
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Completed => "If it is meant to end, run it in a Job. If not, keep its process in the foreground.",
            Self::StartFailed => "Check its command, its user and its mounts against its image.",
            Self::OomContainer | Self::Oom => {
                "Raise its resources.limits.memory, or find out what it needs so much for."
            }
            Self::OomPod => "Raise the pod's memory limits. An emptyDir in memory counts against them.",
            Self::OomNode => {
                "Raise its resources.requests.memory to what it uses, and look for a pod that uses more than it asks for."
            }
            Self::LivenessProbe | Self::StartupProbe => "Check the probe against what the program does.",
            Self::PostStartHook => "Mend its lifecycle.postStart.",
            Self::Killed => "Find out why that process signals it.",
            Self::SandboxDied | Self::ShimDied => "The pod is not at fault: look at the runtime's log on the node.",
            _ => "",
        }
    }

    /// The container did its work, or its owner asked for its end.
    pub fn is_ordinary(self) -> bool {
        matches!(self, Self::Completed | Self::Deleted | Self::SpecChanged)
    }
}

#[derive(Clone, Default)]
pub struct End {
    pub pod_uid: PodUid,
    pub pod: Option<PodName>,
    pub workload: Option<Workload>,
    pub container: String,
    pub id: ContainerId,
    pub at: Instant,
    pub ran: Option<Duration>,
    pub exit: Exit,
    pub diagnosis: Diagnosis,
    /// The agent did not see it, so this is the runtime's account.
    pub is_reported: bool,
}

impl End {
    pub(super) fn reason_final_at(&self) -> Instant {
        let was_sent = self.exit.last_signal.as_ref().is_some_and(|sent| sent.sender.is_some());
        self.at + if self.diagnosis.reason == Reason::Unknown && was_sent { REASON_AWAITED } else { SETTLING }
    }

    /// Completes "the container …".
    pub fn describe(&self) -> String {
        let source = if self.is_reported { " (by the runtime's account: the agent did not see it end)" } else { "" };
        format!("{}{source}", self.diagnosis.describe(&self.exit, self.is_reported))
    }
}

impl World {
    /// `None` until it has ended, and for an end that nothing witnessed.
    pub fn end_of(&self, container: &Container) -> Option<End> {
        let (at, exit, diagnosis) = match (container.failed_start(), container.life.end.zip(Exit::of(&container.life)))
        {
            (Some((at, error)), _) => {
                let diagnosis = Diagnosis { detail: error.clone(), ..Diagnosis::of(Reason::StartFailed) };
                (*at, Exit { status: START_FAILURE, ..Exit::default() }, diagnosis)
            }
            (None, Some((end, exit))) => {
                let diagnosis = self.diagnose(container, &exit, end.instant());
                (end.instant(), exit, diagnosis)
            }
            (None, None) => return None,
        };
        let mut end = End {
            pod_uid: container.pod.clone(),
            pod: self.about_pod(&container.pod).pod,
            workload: self.workload_of(&container.pod),
            container: container.name()?.to_owned(),
            id: container.id,
            at,
            ran: self.true_start(container).map(|start| at - start),
            exit,
            diagnosis,
            is_reported: false,
        };
        let short_of = self.short_at_end(container, &end);
        end.diagnosis.short_of.extend(short_of);
        Some(end)
    }

    /// The end of a run as the pod's status has it, unless the kernel knows better.
    pub fn reported_end(&self, pod: &ApiPod, run: &ApiContainer) -> Option<End> {
        let (reported, at) = (run.end.as_ref()?, self.instant_of(run.finished_at?));
        let is_known = |known: &Container| known.life.is_running() || self.end_of(known).is_some();
        if !self.is_sandboxed(&pod.uid) && self.containers.get(&run.id).is_some_and(is_known) {
            return None;
        }
        let (status, diagnosis) = Diagnosis::of_reported(reported, &pod.summary);
        Some(End {
            pod_uid: pod.uid.clone(),
            pod: Some(pod.name.clone()),
            workload: self.workload_of(&pod.uid),
            container: run.name.clone(),
            id: run.id,
            at,
            ran: run.started_at.map(|start| at - self.instant_of(start)),
            exit: Exit { status, ..Exit::default() },
            diagnosis,
            is_reported: true,
        })
    }

    /// The latest of one pod from every witness, the oldest first.
    pub fn ends_of(&self, uid: &PodUid) -> Vec<End> {
        let Some(pod) = self.pods.get(uid) else { return Vec::new() };
        let unnoted = self.containers_of(uid).filter(|known| !known.life.death_noted && !self.is_sandboxed(uid));
        let mut ends: Vec<_> =
            pod.history.ends.iter().cloned().chain(unnoted.filter_map(|it| self.end_of(it))).collect();
        for (api, run) in pod.api.iter().flat_map(|api| api.containers.iter().map(move |run| (api, run))) {
            if ends.iter().all(|end| end.id != run.id) {
                ends.extend(self.reported_end(api, run));
            }
        }
        ends.sort_by_key(|end| end.at);
        ends
    }
}

/// The latest few ends of each container, so that one crash loop cannot push out all the others.
#[derive(Clone, Default)]
pub struct RecentEnds(pub VecDeque<End>);

impl RecentEnds {
    pub fn add(&mut self, end: End) {
        let is_its = |earlier: &End| earlier.container == end.container && earlier.pod_uid == end.pod_uid;
        if self.0.iter().filter(|earlier| is_its(earlier)).count() >= EXITS_KEPT_OF_ONE_CONTAINER {
            self.0.iter().position(is_its).and_then(|oldest| self.0.remove(oldest));
        }
        if self.0.len() >= EXITS_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(end);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &End> {
        self.0.iter()
    }
}
