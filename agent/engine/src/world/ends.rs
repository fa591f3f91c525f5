//! Why a container ended: the kernel's account of how, joined to the kubelet's account of why.

use std::time::Duration;

use super::{
    World,
    container::{Container, Role},
    coverage::Need,
    exits::Death,
    life::OomKill,
    pod::Pod,
};
use crate::{
    names::{Source, vocabulary},
    observation::{ExitStatus, LimitOwner, ProbeGroup, Process, RaisedEvent},
    time::{Instant, Span},
};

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
    /// The container did its work, or its owner asked for its end.
    pub fn is_ordinary(self) -> bool {
        matches!(self, Self::Completed | Self::Deleted | Self::SpecChanged)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Why {
    pub reason: Reason,
    /// What the kernel's account does not say.
    pub detail: Option<String>,
    /// The kubelet asked it to stop, and had it killed this much later.
    pub killed_after: Option<Duration>,
}

/// The kubelet acts on a failed probe or a dead sandbox in its next sync, which can wait 5 s for the Evented PLEG.
const ACTED_ON_WITHIN: Duration = Duration::from_secs(30);

/// Ends this close together have one cause.
const TOGETHER: Duration = Duration::from_secs(1);

const SIGKILL: u8 = 9;
const STOP_SIGNALS: [u8; 4] = [2, 3, SIGKILL, 15];
const CRASH_SIGNALS: [u8; 7] = [4, 5, 6, 7, 8, 11, 31];

/// The beginnings of the names of the programs that pass a stop on.
const MESSENGERS: [&str; 7] = ["runc", "crun", "youki", "containerd", "crio", "conmon", "kubelet"];

const ADMISSION_FAILURES: [&str; 8] = [
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "OutOf",
    "TaintToleration",
    "TopologyAffinityError",
    "UnexpectedAdmissionError",
    "SMTAlignmentError",
];

fn why(reason: Reason, detail: impl Into<String>) -> Why {
    Why { reason, detail: Some(detail.into()), killed_after: None }
}

fn is_messenger(process: &Process) -> bool {
    MESSENGERS.iter().any(|name| process.name.starts_with(name))
}

fn out_of_memory(kill: &OomKill) -> Why {
    let reason = match kill.limit.as_ref().map(|limit| &limit.owner) {
        Some(LimitOwner::Container) => Reason::OomContainer,
        Some(LimitOwner::Pod) => Reason::OomPod,
        Some(LimitOwner::Node) => Reason::OomNode,
        Some(LimitOwner::Inner(_)) | None => Reason::Oom,
    };
    Why { reason, ..Why::default() }
}

/// The reasons that end a whole pod. Its Event and its status spell them alike, but for preemption.
fn pod_wide(reason: &str, message: Option<&str>) -> Option<Why> {
    let words = message.filter(|message| !message.is_empty()).map_or(String::new(), |message| format!(": {message}"));
    match reason {
        "Evicted" | "Preempting" | "Terminated" => {
            Some(why(Reason::Evicted, format!("the kubelet evicted the pod{words}")))
        }
        "DeadlineExceeded" => Some(why(Reason::Deadline, "the pod's activeDeadlineSeconds had passed")),
        _ if ADMISSION_FAILURES.iter().any(|failure| reason.starts_with(failure)) => {
            Some(why(Reason::Readmission, format!("a restarted kubelet did not admit the pod again ({reason})")))
        }
        _ => None,
    }
}

/// What the message of a `Killing` Event, or of the `Unhealthy` before it, says.
fn in_words(message: &str) -> Option<Why> {
    let message = message.to_lowercase();
    let known = [
        ("liveness probe", Reason::LivenessProbe, "its liveness probe failed"),
        ("startup probe", Reason::StartupProbe, "its startup probe failed"),
        ("poststarthook", Reason::PostStartHook, "its postStart hook failed"),
        ("definition changed", Reason::SpecChanged, "its definition was changed"),
        ("resize requires restart", Reason::SpecChanged, "its resources were changed"),
    ];
    known.into_iter().find(|(words, ..)| message.contains(words)).map(|(_, reason, detail)| why(reason, detail))
}

impl World {
    pub fn why_ended(&self, container: &Container, death: &Death, at: Instant) -> Why {
        let Some(pod) = self.pods.get(&container.pod) else { return Why::default() };
        let is_fatal = |signal| death.status == ExitStatus::Signal(signal);
        let sent =
            death.last_signal.as_ref().filter(|sent| is_fatal(sent.signal) || STOP_SIGNALS.contains(&sent.signal));
        let sender = sent.and_then(|sent| sent.sender.as_ref()).filter(|sender| sender.pid != container.life.pid);
        let with_child = death.child_oom.as_ref().filter(|kill| at - kill.at < TOGETHER && sender.is_none());
        if let Some(kill) = death.init_oom.as_ref().or(with_child.filter(|_| death.status != ExitStatus::Code(0))) {
            return out_of_memory(kill);
        }
        let is_a_stranger = sender.is_some_and(|sender| !is_messenger(sender));
        let began = container.life.created.map(|created| created.instant());
        if let Some(shim) =
            pod.progress.shim_death.as_ref().filter(|shim| began < Some(shim.at) && shim.at <= at + TOGETHER)
            && sent.is_some()
            && !is_a_stranger
        {
            return why(Reason::ShimDied, shim.to_string());
        }
        // A shared PID namespace dies with the sandbox, whose init is then the sender.
        let with_sandbox = self.sandbox_end(container).is_some_and(|end| end.max(at) - end.min(at) < TOGETHER);
        match container.stopping.as_ref().filter(|_| !(is_a_stranger && is_fatal(SIGKILL))) {
            Some((asked, message)) => {
                let why = message.as_deref().and_then(in_words).or_else(|| self.why_stopped(container, pod, *asked));
                Why { killed_after: is_fatal(SIGKILL).then(|| at - *asked), ..why.unwrap_or_default() }
            }
            None if is_fatal(SIGKILL)
                && with_sandbox
                && sender.is_some_and(|sender| self.is_sandbox_init(container, sender)) =>
            {
                why(Reason::SandboxDied, "it shared the PID namespace of its sandbox, which died")
            }
            _ if is_a_stranger => Why { reason: Reason::Killed, ..Why::default() },
            _ if sender.is_some() => {
                self.why_stopped(container, pod, at).unwrap_or_else(|| self.unexplained_stop(container))
            }
            _ => Why {
                reason: match death.status {
                    ExitStatus::Code(0) => Reason::Completed,
                    ExitStatus::Code(_) => Reason::Failed,
                    ExitStatus::Signal(signal) if CRASH_SIGNALS.contains(&signal) => Reason::Crashed,
                    ExitStatus::Signal(_) => Reason::Unknown,
                },
                ..Why::default()
            },
        }
    }

    /// Why the kubelet would have asked for a stop at `asked`.
    fn why_stopped(&self, container: &Container, pod: &Pod, asked: Instant) -> Option<Why> {
        let progress = &pod.progress;
        let of_event = |event: &RaisedEvent| pod_wide(&event.reason, event.message.as_deref());
        let by_event = progress.events.iter().find_map(|(_, event)| of_event(event));
        let by_status = || pod.api.as_ref().and_then(|api| pod_wide(&api.summary.reason, Some(&api.summary.message)));
        // The agent's watch may hear of a deletion a little after the kubelet's.
        let is_deleted = progress.deleted.is_some_and(|deleted| deleted <= asked + ACTED_ON_WITHIN);
        let deleted = || is_deleted.then(|| why(Reason::Deleted, "the pod was deleted"));
        let is_recent = |at: &Instant| *at <= asked && asked - *at < ACTED_ON_WITHIN;
        let changed = progress.last_event(|event| event.reason == "SandboxChanged").map(|(at, _)| at);
        let sandbox_died = || {
            let died = changed.filter(is_recent).or(self.sandbox_end(container).filter(is_recent));
            died.map(|_| why(Reason::SandboxDied, "its sandbox had died, and the kubelet made a new one"))
        };
        let probe = || {
            let its = progress.events.iter().rev().filter(|(at, event)| {
                is_recent(at) && event.reason == "Unhealthy" && event.container.as_deref() == container.name()
            });
            its.filter_map(|(_, event)| event.message.as_deref()).find_map(in_words)
        };
        let removed = || {
            let is_static = container.pod.is_static() && container.stopping.is_some();
            is_static.then(|| why(Reason::Deleted, "its static pod's manifest was changed or removed"))
        };
        by_event.or_else(by_status).or_else(deleted).or_else(sandbox_died).or_else(probe).or_else(removed)
    }

    fn unexplained_stop(&self, container: &Container) -> Why {
        let began = container.life.start.map_or(Instant::default(), |start| start.instant());
        let has_heard_all = self.coverage.has(Need::Probes(ProbeGroup::Reasons))
            && self.coverage.has_watched_since(Source::Kubelet, began);
        match has_heard_all {
            true => why(Reason::Killed, "the kubelet had not asked for that, so another client of the runtime did"),
            false => why(Reason::Unknown, "the kubelet's reasons were not in view"),
        }
    }

    fn sandbox_end(&self, container: &Container) -> Option<Instant> {
        let began = container.life.created.map(|created| created.instant());
        let sandboxes = self.containers_of(&container.pod).filter(|other| other.role == Role::Sandbox);
        sandboxes.filter_map(|sandbox| sandbox.life.end).map(|end| end.instant()).filter(|end| Some(*end) > began).min()
    }

    fn is_sandbox_init(&self, container: &Container, process: &Process) -> bool {
        self.containers_of(&container.pod).any(|other| other.role == Role::Sandbox && other.life.pid == process.pid)
    }
}

impl Why {
    /// Completes "the container …".
    pub fn describe(&self, death: &Death) -> String {
        let how =
            if self.reason == Reason::StartFailed { "could not be started".to_owned() } else { death.to_string() };
        let grace = self.killed_after.map(|after| format!("its grace period ran out after {}", Span(after)));
        let more: Vec<_> = self.detail.iter().chain(&grace).map(String::as_str).collect();
        if more.is_empty() { how } else { format!("{how}: {}", more.join(", and ")) }
    }
}
