//! What a pod waits for while its worker is not seen at work, as its containers' states and its Events tell.

use std::time::Duration;

use super::{
    World,
    coverage::Need,
    members::{Member, Members, Standing},
    pod::Pod,
    probes::FailedProbe,
    stage::Stage,
    steps::{Cleanups, StepState},
    wait::Wait,
};
use crate::{
    names::{PodUid, Source},
    observation::{ApiPod, Beat, Method, Phase, PodDetails, ProbeGroup, ProbeKind, Purpose},
    time::Instant,
    upstream::events::Meaning,
};

/// The kubelet tries a mount again within two minutes.
const EVENTS_LAST: Duration = Duration::from_secs(150);

/// The kubelet lets go of a pod that had already ended within this time.
pub const LET_GO_WITHIN: Duration = Duration::from_secs(5);

impl World {
    pub(super) fn wait_by_states(&self, uid: &PodUid, pod: &Pod, members: &Members<'_>) -> Wait {
        let running = self.containers_of(uid).filter(|run| run.life.is_running()).find_map(|run| run.name());
        let Some((api, details)) = pod.api.as_ref().zip(pod.details()) else {
            return match running {
                _ if pod.progress.deleted.is_some() => self.leaving(uid, pod, running),
                Some(_) => Wait::Nothing(Stage::Running),
                None if pod.ended.is_some() => Wait::Nothing(Stage::Ended),
                None => self.setback(pod).unwrap_or(Wait::Nothing(Stage::Unknown)),
            };
        };
        let is_unwatched = self.containers_of(uid).all(|run| run.life.start.is_none());
        let running = running.or(members.iter().find(|it| it.runs() && is_unwatched).map(|it| it.name));
        let is_rejected = pod.stop().is_some() && pod.containers.is_empty() && !members.iter().any(Member::has_started);
        if !api.terminating && (api.summary.phase.is_terminal() || is_rejected) {
            return self.cgroup_in_vain(pod).unwrap_or(Wait::Nothing(Stage::Ended));
        }
        if api.terminating || members.are_done() || pod.stop().is_some() {
            return self.leaving(uid, pod, running);
        }
        if is_unseen(pod, api, details) {
            return Wait::Kubelet { backlog: self.backlog() };
        }
        let is_starting = match members.is_empty() {
            true => api.summary.phase != Phase::Running,
            false => members.apps().any(|app| !app.has_started()),
        };
        let setback = || {
            self.setback(pod).filter(|_| {
                running.is_none() && (members.iter().all(|it| !it.has_started()) || pod.containers.is_empty())
            })
        };
        (members.iter().find_map(held_back))
            .or_else(setback)
            .or_else(|| self.unseen_hook(pod, members))
            .or_else(|| {
                members
                    .iter()
                    .find(|it| it.purpose == Purpose::Init && it.runs())
                    .map(|it| Wait::Init { container: it.name.to_owned() })
            })
            .or_else(|| members.iter().find_map(between_runs))
            .or_else(|| is_starting.then(|| self.next_start(pod, members)))
            .or_else(|| self.readiness(pod, details, members))
            .unwrap_or(Wait::Nothing(Stage::Running))
    }

    /// The latest Event that holds a pod back before it has a sandbox.
    fn setback(&self, pod: &Pod) -> Option<Wait> {
        let last_step = pod.progress.step.as_ref().filter(|step| step.state == StepState::Done).map(|step| step.since);
        let mut recent =
            pod.progress.events.iter().rev().filter(|(at, _)| self.now - *at < EVENTS_LAST && Some(*at) > last_step);
        recent.find_map(|(_, event)| {
            let error = event.message.clone();
            match event.meaning() {
                Meaning::MountFailed => Some(Wait::Volumes { error: error.or_else(|| Some(event.reason.clone())) }),
                Meaning::NetworkNotReady => Some(Wait::Network { error }),
                Meaning::SandboxFailed => Some(Wait::Sandbox { reason: event.reason.clone(), error }),
                _ => None,
            }
        })
    }

    /// The status is published only after the hook, which may have begun before the probes went on.
    fn unseen_hook(&self, pod: &Pod, members: &Members<'_>) -> Option<Wait> {
        let is_unpublished = |it: &&Member<'_>| it.runs() && it.shown.is_none_or(|shown| !shown.running);
        let mut unpublished =
            members.iter().filter(is_unpublished).filter(|_| pod.worker_is_unheard() && pod.progress.step.is_none());
        unpublished.find_map(|member| self.post_start(pod, member.name, self.true_start(member.run?)?))
    }

    fn next_start(&self, pod: &Pod, members: &Members<'_>) -> Wait {
        let is_unproven = |it: &&Member<'_>| it.purpose == Purpose::Sidecar && it.runs() && awaits_startup_probe(it);
        if let Some(sidecar) = members.iter().find(is_unproven) {
            let failed = self.failure_in_run(pod, sidecar, ProbeKind::Startup);
            return self
                .unprobed(pod, sidecar, Stage::Init)
                .unwrap_or(Wait::Sidecar { container: sidecar.name.to_owned(), failed });
        }
        // With no prober left, the status calls it started, while the kubelet goes on waiting for the probe's result.
        let last = members.iter().rfind(|it| it.has_started());
        let restarted = last.filter(|it| it.purpose == Purpose::Sidecar && it.runs() && it.restarts() > 0);
        if let Some(unprobed) = restarted.and_then(|sidecar| self.unprobed(pod, sidecar, Stage::Init)) {
            return unprobed;
        }
        // A worker waits for the volumes before its first call to the runtime.
        let is_before_sandbox = pod.read_at.is_some() && pod.progress.step.is_none() && pod.containers.is_empty();
        if is_before_sandbox && !members.iter().any(Member::has_started) {
            Wait::Volumes { error: None }
        } else {
            Wait::Next
        }
    }

    /// A startup probe that runs either raises an Event or changes the status, and the agent would have heard both.
    fn unprobed(&self, pod: &Pod, member: &Member<'_>, stage: Stage) -> Option<Wait> {
        let probe =
            member.spec?.probe(ProbeKind::Startup).filter(|_| stage == Stage::Init || awaits_startup_probe(member))?;
        let began = self.true_start(member.run?)?;
        let watched = self.coverage.since(Source::Kubelet)?.max(self.coverage.since(Source::Api)?).max(began);
        let runs_within = Duration::from_secs(u64::from(probe.first_run_seconds?) + u64::from(probe.timeout_seconds));
        let is_published =
            member.shown?.running && member.run?.api.behind_since.is_none() && self.loops.unpublished.is_empty();
        let has_synced = pod.progress.sync_ended > watched && !pod.syncing;
        let is_silent = self.failure_in_run(pod, member, ProbeKind::Startup).is_none()
            && self.coverage.has(Need::Probes(ProbeGroup::PodEvents))
            && self.failing_beat(Beat::Lease).is_none()
            && self.now > watched + runs_within + self.stale_after;
        let (container, silent_for) = (member.name.to_owned(), self.now - began);
        (is_published && has_synced && is_silent).then_some(Wait::Unprobed { container, stage, silent_for })
    }

    fn failure_in_run(&self, pod: &Pod, member: &Member<'_>, kind: ProbeKind) -> Option<FailedProbe> {
        let began = member.run.and_then(|run| self.true_start(run));
        self.failed_probe(pod, member.name, kind).filter(|failed| Some(failed.at) > began)
    }

    fn readiness(&self, pod: &Pod, details: &PodDetails, members: &Members<'_>) -> Option<Wait> {
        if details.ready {
            return None;
        }
        let unready = members.iter().filter(|it| it.runs() && it.shown.is_none_or(|shown| !shown.ready));
        let probes = unready.filter_map(|member| {
            let kind = if awaits_startup_probe(member) { ProbeKind::Startup } else { ProbeKind::Readiness };
            let failed = self.failure_in_run(pod, member, kind);
            let is_probed = member.spec.is_none_or(|spec| spec.probe(kind).is_some());
            let was_ready = pod.history.was_ready;
            let is_silent = failed.is_none();
            let wait = Wait::Probe { container: member.name.to_owned(), kind, failed, was_ready };
            is_probed.then(|| (is_silent, self.unprobed(pod, member, Stage::Running).unwrap_or(wait)))
        });
        let kept_alive = || {
            let (ended, other) = members.apps().find(|it| it.is_over()).zip(members.apps().find(|it| it.runs()))?;
            Some(Wait::OtherContainer { ended: ended.name.to_owned(), container: other.name.to_owned() })
        };
        let gate =
            || details.gates.iter().find(|(_, is_met)| !is_met).map(|(name, _)| Wait::Gate { name: name.clone() });
        probes.min_by_key(|(is_silent, _)| *is_silent).map(|(_, wait)| wait).or_else(kept_alive).or_else(gate)
    }

    fn leaving(&self, uid: &PodUid, pod: &Pod, running: Option<&str>) -> Wait {
        let progress = &pod.progress;
        if let Some(name) = running {
            let (container, grace) = (Some(name.to_owned()), self.grace(uid, pod));
            // Between the tries of a kubelet that restarts, nothing has moved on.
            let is_hooked = progress.stage == Stage::PreStop && !pod.syncing;
            return if is_hooked { Wait::PreStop { container, grace } } else { Wait::Exit { container, grace } };
        }
        // The kubelet's last act is to delete the pod again, with no grace.
        let is_let_go = |it: &&PodDetails| it.deletion.is_some_and(|deletion| deletion.grace.is_zero());
        if let Some(details) = pod.details().filter(is_let_go).filter(|details| !details.finalizers.is_empty()) {
            return Wait::Finalizer { names: details.finalizers.join(", ") };
        }
        let has_ended = match &pod.api {
            Some(_) => {
                progress.stage == Stage::Ended && progress.deleted.is_none_or(|at| self.now < at + LET_GO_WITHIN)
            }
            None => {
                let is_stopping = progress.stage.is_stop() && progress.stage != Stage::Finalizer;
                let is_at_work = pod.syncing || self.now < progress.sync_ended + LET_GO_WITHIN;
                !is_stopping || !is_at_work || progress.cleanups.count >= Cleanups::NEEDED
            }
        };
        let is_sandbox_stopped =
            progress.step.as_ref().is_some_and(|it| it.is(Method::StopPodSandbox, StepState::Done));
        self.cgroup_in_vain(pod).unwrap_or(match progress.stage {
            _ if has_ended => Wait::Nothing(Stage::Ended),
            Stage::CgroupRemoval | Stage::Unknown => Wait::Cleanup(progress.stage),
            _ if is_sandbox_stopped => Wait::Cleanup(Stage::Unmount),
            Stage::NetworkTeardown | Stage::Unmount => Wait::Cleanup(progress.stage),
            _ => Wait::Cleanup(Stage::Stop),
        })
    }

    fn cgroup_in_vain(&self, pod: &Pod) -> Option<Wait> {
        let Cleanups { count, last } = pod.progress.cleanups;
        (count >= Cleanups::IN_VAIN && self.now < last + Cleanups::BROKEN_AFTER)
            .then_some(Wait::CgroupRemoval { tries: count })
    }

    /// When a stage began that the agent found the pod in, as the kernel, the runtime or the API dates it.
    pub fn estimated_beginning(&self, uid: &PodUid, pod: &Pod, stage: Stage) -> Option<Instant> {
        let runs = || pod.api.iter().flat_map(|api| &api.containers);
        let last_end = || runs().filter_map(|run| run.finished_at).max().map(|time| self.instant_of(time));
        let last_start = || {
            let running = self.containers_of(uid).filter(|run| run.name().is_some() && run.life.is_running());
            let shown = || runs().filter_map(|run| run.started_at).max().map(|time| self.instant_of(time));
            running.filter_map(|run| self.true_start(run)).max().or_else(shown)
        };
        let accepted = || Some(self.instant_of(pod.details()?.accepted_at?));
        let deleted = || pod.details()?.deletion.map(|deletion| self.instant_of(deletion.due - deletion.grace));
        match stage {
            Stage::Running | Stage::Init | Stage::PostStart => last_start(),
            Stage::BackOff => last_end(),
            Stage::Ended => last_end().or_else(accepted),
            Stage::Volumes | Stage::Sandbox | Stage::Image | Stage::Create => {
                last_end().max(last_start()).or_else(accepted)
            }
            Stage::PreStop | Stage::Stop => deleted(),
            Stage::Finalizer => deleted().max(last_end()),
            _ => None,
        }
    }
}

fn is_unseen(pod: &Pod, api: &ApiPod, details: &PodDetails) -> bool {
    !details.acknowledged && !pod.progress.is_heard_of && pod.containers.is_empty() && api.mirror_uid.is_none()
}

fn held_back(member: &Member<'_>) -> Option<Wait> {
    if let Standing::HeldBack(wait) = &member.standing { Some(wait.clone()) } else { None }
}

fn between_runs(member: &Member<'_>) -> Option<Wait> {
    matches!(member.standing, Standing::BetweenRuns).then(|| Wait::Restart { container: member.name.to_owned() })
}

fn awaits_startup_probe(member: &Member<'_>) -> bool {
    let has_probe = member.spec.is_some_and(|spec| spec.probe(ProbeKind::Startup).is_some());
    has_probe && member.shown.is_none_or(|shown| !shown.started)
}
