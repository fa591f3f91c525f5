//! Why the kubelet stopped a container, by its Events and by what the API asked of the pod.

use std::time::Duration;

use super::{
    World,
    container::Container,
    ends::{Reason, Why, why},
    pod::Pod,
};
use crate::{observation::RaisedEvent, time::Instant};

/// The kubelet acts on a failed probe or a dead sandbox in its next sync, which can wait 5 s for the Evented PLEG.
const ACTED_ON_WITHIN: Duration = Duration::from_secs(30);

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
pub(super) fn in_words(message: &str) -> Option<Why> {
    // It says no more than this, and says it for nothing else: `ContainersToReset` in `kuberuntime_manager.go`.
    if message == "killing" {
        return Some(why(Reason::RestartRule, "another container's exit matched a rule that restarts the whole pod"));
    }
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
    /// Why the kubelet would have asked for a stop at `asked`.
    pub(super) fn why_stopped(&self, container: &Container, pod: &Pod, asked: Instant) -> Option<Why> {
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
            died.map(|_| {
                why(
                    Reason::SandboxDied,
                    format!("the kubelet stopped it after its sandbox {}", self.sandbox_fate(container)),
                )
            })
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
        let finished = || {
            let outlasts = container.stopping.is_some() && self.outlasts_its_pod(container, pod);
            outlasts.then(|| why(Reason::Completed, "the kubelet stopped it once the pod's own containers had ended"))
        };
        by_event
            .or_else(by_status)
            .or_else(deleted)
            .or_else(sandbox_died)
            .or_else(probe)
            .or_else(finished)
            .or_else(removed)
    }

    /// Whether it is a sidecar or a debugger, and none of the containers that it serves is running.
    fn outlasts_its_pod(&self, container: &Container, pod: &Pod) -> bool {
        let Some(details) = pod.api.as_ref().and_then(|api| api.details.as_ref()) else { return false };
        let is_main =
            |known: &Container| details.containers.iter().any(|each| !each.is_init && known.name() == Some(&each.name));
        !is_main(container)
            && !self.containers_of(&container.pod).any(|other| is_main(other) && other.life.is_running())
    }
}
