//! Why a container ended: the kernel's account of how, joined to the kubelet's account of why.

use std::time::Duration;

use super::{
    World,
    container::{Container, Role},
    coverage::Need,
    ends::Reason,
    exits::Exit,
    life::OomKill,
    pod::Pod,
    probes::{self, PortState},
    shortage::{because, meanwhile},
};
use crate::{
    names::Source,
    observation::{
        ExitStatus, LimitOwner, PodSummary, ProbeFailure, ProbeGroup, Process, ReportedEnd, Shortage, SignalSent,
        UnheededStop,
    },
    time::{Elapsed, Instant},
    upstream::{
        processes::{is_kubelet, passes_stops_on},
        statuses::PodStop,
    },
};

/// Ends this close together have one cause.
pub const TOGETHER: Duration = Duration::from_secs(1);

/// A process that goes on for longer after a signal has dealt with it, and ends for a reason of its own.
const OBEYED_WITHIN: Duration = Duration::from_secs(10);

const SIGKILL: u8 = 9;
/// Some images stop on it, and some programs only print their threads and go on.
const SIGQUIT: u8 = 3;
const STOP_SIGNALS: [u8; 3] = [2, SIGKILL, 15];
const CRASH_SIGNALS: [u8; 7] = [4, 5, 6, 7, 8, 11, 31];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    pub reason: Reason,
    /// What the kernel's account does not say.
    pub detail: Option<String>,
    /// The kubelet asked it to stop, and had it killed this much later.
    pub killed_after: Option<Duration>,
    pub unheeded_stop: Option<UnheededStop>,
    pub probe_failure: Option<ProbeFailure>,
    pub port_state: Option<PortState>,
    pub short_of: Vec<Shortage>,
}

impl Diagnosis {
    pub fn of(reason: Reason) -> Self {
        Self { reason, ..Self::default() }
    }

    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..Self::of(reason) }
    }

    fn out_of_memory(kill: &OomKill) -> Self {
        Self::of(match kill.limit.as_ref().map(|limit| &limit.owner) {
            Some(LimitOwner::Container) => Reason::OomContainer,
            Some(LimitOwner::Pod) => Reason::OomPod,
            Some(LimitOwner::Node) => Reason::OomNode,
            Some(LimitOwner::Inner(_)) | None => Reason::Oom,
        })
    }

    fn by_itself(status: ExitStatus) -> Self {
        Self::of(match status {
            ExitStatus::Code(0) => Reason::Completed,
            ExitStatus::Code(_) => Reason::Failed,
            ExitStatus::Signal(signal) if CRASH_SIGNALS.contains(&signal) => Reason::Crashed,
            ExitStatus::Signal(_) => Reason::Unknown,
        })
    }

    /// A runtime gives a fatal signal as 128 and its number, and knows neither its sender nor the kubelet's reason.
    pub(super) fn of_reported(end: &ReportedEnd, pod: &PodSummary) -> (ExitStatus, Self) {
        let status = match u8::try_from(end.exit_code).unwrap_or(u8::MAX) {
            code @ 129..=159 => ExitStatus::Signal(code - 128),
            code => ExitStatus::Code(code),
        };
        let diagnosis = match PodStop::of(&pod.reason, &pod.message) {
            _ if end.is_oom_kill() => Self::of(Reason::Oom),
            _ if end.is_failed_start() => Self::of(Reason::StartFailed),
            _ if end.admits_ignorance(None) => Self::new(Reason::Unknown, "the runtime lost its true exit code"),
            Some(stop) => Self::of_pod_stop(stop, &pod.reason, &pod.message),
            None => Self::by_itself(status),
        };
        (status, diagnosis)
    }

    /// Completes "the container …". A signal that only passed the kubelet's stop on is left to the timeline.
    pub(super) fn describe(&self, exit: &Exit, is_reported: bool) -> String {
        let is_passed_on = exit.last_signal.iter().flat_map(|sent| &sent.sender).any(|by| passes_stops_on(&by.name))
            && !matches!(self.reason, Reason::Killed | Reason::Unknown);
        let how = match exit.status {
            _ if self.reason == Reason::StartFailed => "could not be started".to_owned(),
            _ if is_reported && self.reason == Reason::Oom => "was killed by the OOM killer".to_owned(),
            ExitStatus::Code(code) if is_reported || (is_passed_on && exit.child_oom.is_none()) => {
                format!("exited with code {code}")
            }
            _ if is_passed_on => Exit { last_signal: None, ..exit.clone() }.to_string(),
            _ => exit.to_string(),
        };
        let how = self.detail.as_ref().map_or(how.clone(), |detail| format!("{how}: {detail}"));
        let how = if self.probe_failure.is_some() { how + &because(&self.short_of) } else { how };
        let grace = self.killed_after.map_or(String::new(), |after| {
            let why = self.unheeded_stop.as_ref().map_or(String::new(), |stop| format!(", since {stop}"));
            format!(
                "{}its grace period ran out after {}{why}",
                if self.detail.is_some() { ", and " } else { ": " },
                Elapsed(after)
            )
        });
        let how = match exit.status {
            ExitStatus::Code(126) if self.reason == Reason::Failed => {
                how + ", by which a shell says that a command is not executable"
            }
            ExitStatus::Code(127) if self.reason == Reason::Failed => {
                how + ", by which a shell or the loader says that a command or a library is missing"
            }
            _ => how,
        };
        format!("{how}{grace}{}", if self.probe_failure.is_some() { String::new() } else { meanwhile(&self.short_of) })
    }

    /// What to do about it, beyond reading the container's log.
    pub(crate) fn advice(&self) -> String {
        probes::advice(self.probe_failure, self.port_state.as_ref(), &self.short_of)
            .unwrap_or_else(|| self.reason.advice().to_owned())
    }
}

/// Whether it asked the process to end, and was obeyed. A container's own processes may ask that of each other.
fn was_obeyed(sent: &SignalSent, ended: Instant) -> bool {
    let is_passed_on = sent.sender.as_ref().is_some_and(|by| passes_stops_on(&by.name));
    let asks_to_stop = STOP_SIGNALS.contains(&sent.signal) || (sent.signal == SIGQUIT && is_passed_on);
    asks_to_stop && !sent.is_from_inside && sent.at.is_none_or(|at| ended - at < OBEYED_WITHIN)
}

impl World {
    pub fn diagnose(&self, container: &Container, exit: &Exit, at: Instant) -> Diagnosis {
        let Some(pod) = self.pods.get(&container.pod) else { return Diagnosis::default() };
        let is_fatal = |signal| exit.status == ExitStatus::Signal(signal);
        let sent = exit.last_signal.as_ref().filter(|sent| is_fatal(sent.signal) || was_obeyed(sent, at));
        let sender = sent.and_then(|sent| sent.sender.as_ref()).filter(|sender| sender.pid != container.life.pid);
        let with_child = exit.child_oom.as_ref().filter(|kill| at - kill.at < TOGETHER && sender.is_none());
        if let Some(kill) = exit.init_oom.as_ref().or(with_child.filter(|_| exit.status != ExitStatus::Code(0))) {
            return Diagnosis::out_of_memory(kill);
        }
        let is_a_stranger = sender.is_some_and(|sender| !passes_stops_on(&sender.name));
        let began = container.life.created.map(|created| created.instant());
        if let Some(shim) =
            pod.progress.shim_death(container.id).filter(|shim| began < Some(shim.at) && shim.at <= at + TOGETHER)
            && sent.is_some()
            && !is_a_stranger
        {
            return Diagnosis::new(Reason::ShimDied, shim.to_string());
        }
        // A shared PID namespace dies with the sandbox, whose init is then the sender.
        let with_sandbox = is_fatal(SIGKILL) && sender.is_some_and(|sender| self.is_sandbox_init(container, sender));
        match container.stopping.as_ref().filter(|_| !(is_a_stranger && is_fatal(SIGKILL))) {
            Some((asked, message)) => {
                let told = self.why_stopped(container, pod, *asked, message.as_deref());
                // The kubelet itself kills only when it clears out a pod's cgroup, and it allows no time for that.
                let ran_out = is_fatal(SIGKILL) && sender.is_none_or(|sender| !is_kubelet(&sender.name));
                let unsaid = || Diagnosis::new(Reason::Unknown, "the kubelet stopped it, and did not say why");
                let unheeded_stop = container.unheeded_stop.clone().filter(|_| ran_out);
                Diagnosis { killed_after: ran_out.then(|| at - *asked), unheeded_stop, ..told.unwrap_or_else(unsaid) }
            }
            None if with_sandbox => self.with_its_sandbox(container),
            _ if is_a_stranger => Diagnosis::of(Reason::Killed),
            _ => self.stopped_unheard(container, pod, exit, sender, at).unwrap_or(Diagnosis::by_itself(exit.status)),
        }
    }

    fn with_its_sandbox(&self, container: &Container) -> Diagnosis {
        let shared = "it shared the PID namespace of its sandbox, which";
        // The sandbox's own exit comes last, once the shim has reaped the others.
        match self.sandbox_end(container) {
            None => Diagnosis::new(Reason::Unknown, format!("{shared} has yet to finish exiting")),
            Some(_) => Diagnosis::new(Reason::SandboxDied, format!("{shared} {}", self.sandbox_fate(container))),
        }
    }

    /// For a container that the kubelet was not heard stopping. `None` if it ended by itself.
    fn stopped_unheard(
        &self,
        container: &Container,
        pod: &Pod,
        exit: &Exit,
        sender: Option<&Process>,
        at: Instant,
    ) -> Option<Diagnosis> {
        let began = container.life.start.map_or(Instant::default(), |start| start.instant());
        // An agent that was held up hears of the kubelet's end before it finds that its probes have gone with it.
        let kubelet_ended = self.daemons.kubelet.ends.back().map(|end| end.at).filter(|ended| *ended < at);
        let has_heard_all = self.coverage.has(Need::Probes(ProbeGroup::PodEvents))
            && self.coverage.has_watched_since(Source::Kubelet, began)
            && kubelet_ended < self.coverage.since(Source::Kubelet);
        let Some(sender) = sender else {
            // A stop may take all of its grace period, and its signal may have come before the agent.
            let was_asked = exit.last_signal.as_ref().map_or(container.life.start?.exact().is_none(), |sent| {
                sent.sender.as_ref().is_some_and(|by| passes_stops_on(&by.name))
            });
            return self.why_pod_stopped(pod, at).filter(|_| was_asked && !has_heard_all);
        };
        // The kubelet clears a pod's cgroup out all at once, so the sandbox's end is then no cause of the others'.
        let why = match is_kubelet(&sender.name) && !has_heard_all {
            true => self.why_pod_stopped(pod, at).or_else(|| self.not_readmitted(container, pod)),
            false => self.why_stopped(container, pod, at, None),
        };
        why.or(Some(match has_heard_all {
            true if is_kubelet(&sender.name) => {
                Diagnosis::new(Reason::Unknown, "the kubelet cleared out the cgroup of a pod that it took for ended")
            }
            true => Diagnosis::new(
                Reason::Killed,
                "the kubelet had not asked for that, so another client of the runtime did",
            ),
            false => Diagnosis::new(Reason::Unknown, "the kubelet's reasons were not in view"),
        }))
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
        let exit = self.ended_sandbox(container).and_then(|(_, sandbox)| Exit::of(&sandbox.life));
        let was_stopped =
            |exit: &Exit| exit.last_signal.iter().flat_map(|sent| &sent.sender).any(|by| passes_stops_on(&by.name));
        exit.filter(|exit| !was_stopped(exit)).map_or("was found unusable".to_owned(), |exit| exit.to_string())
    }

    fn is_sandbox_init(&self, container: &Container, process: &Process) -> bool {
        self.containers_of(&container.pod)
            .any(|other| other.role == Role::Sandbox && other.life.pid.is_some() && other.life.pid == process.pid)
    }
}
