//! Why a container ended: the kernel's account of how, joined to the kubelet's account of why.

use std::time::Duration;

use super::{
    World,
    container::{Container, Role},
    coverage::Need,
    exits::Death,
    life::OomKill,
    stops::in_words,
};
use crate::{
    names::{Source, vocabulary},
    observation::{ExitStatus, LimitOwner, ProbeGroup, Process, SignalSent},
    time::{Elapsed, Instant},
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

/// Ends this close together have one cause.
const TOGETHER: Duration = Duration::from_secs(1);

const SIGKILL: u8 = 9;
/// Some images stop on it, and some programs only print their threads and go on.
const SIGQUIT: u8 = 3;
const STOP_SIGNALS: [u8; 3] = [2, SIGKILL, 15];
const CRASH_SIGNALS: [u8; 7] = [4, 5, 6, 7, 8, 11, 31];

/// The beginnings of the names of the programs that pass a stop on.
const MESSENGERS: [&str; 6] = ["runc", "crun", "youki", "containerd", "crio", "conmon"];
/// The same, of those that are or hold the kubelet.
const KUBELETS: [&str; 3] = ["kubelet", "kubelite", "k3s"];

pub(super) fn why(reason: Reason, detail: impl Into<String>) -> Why {
    Why { reason, detail: Some(detail.into()), killed_after: None }
}

fn is_kubelet(process: &Process) -> bool {
    KUBELETS.iter().any(|name| process.name.starts_with(name))
}

fn is_messenger(process: &Process) -> bool {
    is_kubelet(process) || MESSENGERS.iter().any(|name| process.name.starts_with(name))
}

fn asks_to_stop(sent: &SignalSent) -> bool {
    STOP_SIGNALS.contains(&sent.signal) || (sent.signal == SIGQUIT && sent.sender.as_ref().is_some_and(is_messenger))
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

impl World {
    pub fn why_ended(&self, container: &Container, death: &Death, at: Instant) -> Why {
        let Some(pod) = self.pods.get(&container.pod) else { return Why::default() };
        let is_fatal = |signal| death.status == ExitStatus::Signal(signal);
        let sent = death.last_signal.as_ref().filter(|sent| is_fatal(sent.signal) || asks_to_stop(sent));
        let sender = sent.and_then(|sent| sent.sender.as_ref()).filter(|sender| sender.pid != container.life.pid);
        let with_child = death.child_oom.as_ref().filter(|kill| at - kill.at < TOGETHER && sender.is_none());
        if let Some(kill) = death.init_oom.as_ref().or(with_child.filter(|_| death.status != ExitStatus::Code(0))) {
            return out_of_memory(kill);
        }
        let is_a_stranger = sender.is_some_and(|sender| !is_messenger(sender));
        let began = container.life.created.map(|created| created.instant());
        if let Some(shim) =
            pod.progress.shim_death(container.id).filter(|shim| began < Some(shim.at) && shim.at <= at + TOGETHER)
            && sent.is_some()
            && !is_a_stranger
        {
            return why(Reason::ShimDied, shim.to_string());
        }
        // A shared PID namespace dies with the sandbox, whose init is then the sender.
        let with_sandbox = is_fatal(SIGKILL) && sender.is_some_and(|sender| self.is_sandbox_init(container, sender));
        match container.stopping.as_ref().filter(|_| !(is_a_stranger && is_fatal(SIGKILL))) {
            Some((asked, message)) => {
                let told = message.as_deref().and_then(in_words).or_else(|| self.why_stopped(container, pod, *asked));
                // The kubelet itself kills only when it clears out a pod's cgroup, and it allows no time for that.
                let ran_out = is_fatal(SIGKILL) && sender.is_none_or(|sender| !is_kubelet(sender));
                Why {
                    killed_after: ran_out.then(|| at - *asked),
                    ..told.unwrap_or_else(|| why(Reason::Unknown, "the kubelet stopped it, and did not say why"))
                }
            }
            // The sandbox's own exit comes last, once the shim has reaped the others.
            None if with_sandbox && self.sandbox_end(container).is_none() => {
                why(Reason::Unknown, "it shared the PID namespace of its sandbox, which has yet to finish exiting")
            }
            None if with_sandbox => why(
                Reason::SandboxDied,
                format!("it shared the PID namespace of its sandbox, which {}", self.sandbox_fate(container)),
            ),
            _ if is_a_stranger => Why { reason: Reason::Killed, ..Why::default() },
            _ if sender.is_some() => {
                self.why_stopped(container, pod, at).unwrap_or_else(|| self.unexplained_stop(container, sender))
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

    fn unexplained_stop(&self, container: &Container, sender: Option<&Process>) -> Why {
        let began = container.life.start.map_or(Instant::default(), |start| start.instant());
        let has_heard_all = self.coverage.has(Need::Probes(ProbeGroup::PodEvents))
            && self.coverage.has_watched_since(Source::Kubelet, began);
        match has_heard_all {
            true if sender.is_some_and(is_kubelet) => {
                why(Reason::Unknown, "the kubelet cleared out the cgroup of a pod that it took for ended")
            }
            true => why(Reason::Killed, "the kubelet had not asked for that, so another client of the runtime did"),
            false => why(Reason::Unknown, "the kubelet's reasons were not in view"),
        }
    }

    /// The first of its pod's sandboxes to end after it was created.
    fn ended_sandbox(&self, container: &Container) -> Option<(Instant, &Container)> {
        let began = container.life.created.map(|created| created.instant());
        let sandboxes = self.containers_of(&container.pod).filter(|other| other.role == Role::Sandbox);
        let ended = sandboxes.filter_map(|sandbox| Some((sandbox.life.end?.instant(), sandbox)));
        ended.filter(|(end, _)| Some(*end) > began).min_by_key(|(end, _)| *end)
    }

    pub(super) fn sandbox_end(&self, container: &Container) -> Option<Instant> {
        self.ended_sandbox(container).map(|(end, _)| end)
    }

    /// Completes "its sandbox …". One that the kubelet went on to stop had lost something else, such as its address.
    pub(super) fn sandbox_fate(&self, container: &Container) -> String {
        let death = self.ended_sandbox(container).and_then(|(_, sandbox)| Death::of(&sandbox.life));
        let was_stopped = |death: &Death| death.last_signal.iter().flat_map(|sent| &sent.sender).any(is_messenger);
        death.filter(|death| !was_stopped(death)).map_or("was found unusable".to_owned(), |death| death.to_string())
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
        let grace = self.killed_after.map(|after| format!("its grace period ran out after {}", Elapsed(after)));
        let more: Vec<_> = self.detail.iter().chain(&grace).map(String::as_str).collect();
        if more.is_empty() { how } else { format!("{how}: {}", more.join(", and ")) }
    }
}
