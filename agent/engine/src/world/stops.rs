//! Why the kubelet stopped a container, by its Events and by what the API asked of the pod.

use std::time::Duration;

use super::{World, container::Container, diagnosis::Diagnosis, ends::Reason, pod::Pod};
use crate::{
    observation::{ProbeKind, Purpose, Restart},
    time::Instant,
    upstream::{
        events::{Killing, Meaning},
        statuses::{self, PodStop},
    },
};

/// The kubelet acts on a failed probe or a dead sandbox in its next sync, which can wait 5 s for the Evented PLEG.
const ACTED_ON_WITHIN: Duration = Duration::from_secs(30);

impl Diagnosis {
    pub(super) fn of_pod_stop(stop: PodStop, reason: &str, message: &str) -> Self {
        let words = Some(statuses::detail(message)).filter(|words| !words.is_empty());
        let words = words.map_or(String::new(), |words| format!(": {words}"));
        match stop {
            PodStop::Evicted => Self::new(Reason::Evicted, format!("the kubelet evicted the pod{words}")),
            PodStop::Deadline => Self::new(Reason::Deadline, "the pod's activeDeadlineSeconds had passed"),
            PodStop::Rejected => {
                Self::new(Reason::Readmission, format!("a restarted kubelet did not admit the pod again ({reason})"))
            }
        }
    }
}

impl Pod {
    /// How the kubelet has ended the whole pod, with its reason and its message. An Event is heard before the status.
    pub fn stop(&self) -> Option<(PodStop, &str, &str)> {
        let summary = self.api.as_ref().map(|api| &api.summary);
        let by_status = summary.and_then(|it| Some((PodStop::of(&it.reason, &it.message)?, &*it.reason, &*it.message)));
        by_status.or_else(|| {
            self.progress.events.iter().find_map(|(_, event)| match event.meaning() {
                Meaning::PodStopped(stop) => Some((stop, &*event.reason, event.message.as_deref().unwrap_or_default())),
                _ => None,
            })
        })
    }
}

impl World {
    /// Why the kubelet would have asked for a stop at `asked`, with that message in its Event.
    pub(super) fn why_stopped(
        &self,
        container: &Container,
        pod: &Pod,
        asked: Instant,
        message: Option<&str>,
    ) -> Option<Diagnosis> {
        let is_recent = |at: &Instant| *at <= asked && asked - *at < ACTED_ON_WITHIN;
        let failed_probe = |kind| {
            let mut failed = self.failed_probe(pod, container.name()?, kind)?;
            let short_of = std::mem::take(&mut failed.short_of);
            let reason = if kind == ProbeKind::Startup { Reason::StartupProbe } else { Reason::LivenessProbe };
            let diagnosis = Diagnosis::new(reason, format!("its {failed}"));
            Some((
                failed.at,
                Diagnosis { probe_failure: failed.failure, port_state: failed.port_state, short_of, ..diagnosis },
            ))
        };
        let told = |killing| match killing {
            Killing::Probe(kind) => failed_probe(kind).map(|(_, diagnosis)| diagnosis).unwrap_or_else(|| match kind {
                ProbeKind::Startup => Diagnosis::new(Reason::StartupProbe, "its startup probe failed"),
                _ => Diagnosis::new(Reason::LivenessProbe, "its liveness probe failed"),
            }),
            Killing::PostStartFailed => Diagnosis::new(Reason::PostStartHook, "its postStart hook failed"),
            Killing::Redefined => Diagnosis::new(Reason::SpecChanged, "its definition was changed"),
            Killing::Resized => Diagnosis::new(Reason::SpecChanged, "its resources were changed"),
            Killing::RestartRule => Diagnosis::new(
                Reason::RestartRule,
                "another container's exit matched a rule that restarts the whole pod",
            ),
        };
        let sandbox_died = || {
            let changed = pod.progress.last_event(|event| event.meaning() == Meaning::SandboxChanged).map(|(at, _)| at);
            let began = container.life.created.map(|created| created.instant());
            changed
                .filter(|at| is_recent(at) && Some(*at) > began)
                .or(self.sandbox_end(container).filter(is_recent))?;
            let fate = self.sandbox_fate(container);
            Some(Diagnosis::new(Reason::SandboxDied, format!("the kubelet stopped it after its sandbox {fate}")))
        };
        // A pod that is never restarted is killed with no word of the probe that failed.
        let probe = || {
            let failed = [ProbeKind::Startup, ProbeKind::Liveness].into_iter().filter_map(failed_probe);
            failed.filter(|(at, _)| is_recent(at) || *at > asked).max_by_key(|(at, _)| *at).map(|(_, found)| found)
        };
        let is_asked = container.stopping.is_some();
        let finished_by = |time| {
            let detail = "the kubelet stopped it once the pod's own containers had ended";
            (is_asked && self.outlasts_its_pod(container, pod, time)).then(|| Diagnosis::new(Reason::Completed, detail))
        };
        // The kubelet announces all the stops at once, and then has a sidecar wait its turn.
        let ended = container.life.end.map_or(asked, |end| end.instant());
        let removed = || {
            let detail = "its static pod's manifest was changed or removed";
            (is_asked && container.pod.is_static()).then(|| Diagnosis::new(Reason::Deleted, detail))
        };
        // The agent's watch may hear of a deletion a little after the kubelet's.
        (message.and_then(Killing::of).map(told))
            .or_else(|| finished_by(asked).filter(|_| pod.progress.deleted > Some(asked)))
            .or_else(|| self.why_pod_stopped(pod, asked + ACTED_ON_WITHIN))
            .or_else(sandbox_died)
            .or_else(|| finished_by(ended))
            .or_else(probe)
            .or_else(removed)
            .or_else(|| self.not_readmitted(container, pod))
    }

    /// A new kubelet can reject a pod before its Events are in view, and then publish a final phase with no reason.
    /// Nothing else ends, without a word, a pod whose containers always restart.
    pub(super) fn not_readmitted(&self, container: &Container, pod: &Pod) -> Option<Diagnosis> {
        let (api, spec) = (pod.api.as_ref()?, pod.spec_of(container.name()?)?);
        let is_ended_for_good = api.summary.phase.is_terminal() && api.summary.reason.is_empty() && !api.terminating;
        let is_meant_to_last = spec.purpose == Purpose::App && spec.restart == Restart::Always;
        let detail = "a restarted kubelet did not admit the pod again, and the pod's Events say why";
        (is_ended_for_good && is_meant_to_last && self.has_outlived_a_kubelet(container))
            .then(|| Diagnosis::new(Reason::Readmission, detail))
    }

    fn has_outlived_a_kubelet(&self, container: &Container) -> bool {
        let [start, end] = [container.life.start, container.life.end].map(|it| it.map(|it| it.instant()));
        self.daemons.kubelet.ends.iter().any(|kubelet| start < Some(kubelet.at) && Some(kubelet.at) < end)
    }

    pub(super) fn why_pod_stopped(&self, pod: &Pod, heard_by: Instant) -> Option<Diagnosis> {
        let is_deleted = pod.progress.deleted.is_some_and(|deleted| deleted <= heard_by);
        let stopped = pod.stop().map(|(stop, reason, message)| Diagnosis::of_pod_stop(stop, reason, message));
        stopped.or_else(|| is_deleted.then(|| Diagnosis::new(Reason::Deleted, "the pod was deleted")))
    }

    /// Whether it is a sidecar or a debugger, and the containers that it serves had all ended for good by then.
    fn outlasts_its_pod(&self, container: &Container, pod: &Pod, then: Instant) -> bool {
        let members = self.members(&container.pod, pod);
        let is_app = members.iter().any(|it| it.purpose == Purpose::App && container.name() == Some(it.name));
        let ran_on = |other: &Container| {
            let is_served = members.iter().any(|it| it.purpose != Purpose::Sidecar && other.name() == Some(it.name));
            is_served
                && other.id != container.id
                && other.life.start.is_some()
                && other.life.end.is_none_or(|end| end.instant() > then)
        };
        !is_app && members.are_done() && !self.containers_of(&container.pod).any(ran_on)
    }
}
