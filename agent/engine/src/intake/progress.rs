//! What shows a pod's progress: the kubelet's stacks, Events and refused calls, and what the API asks of it.

use std::collections::BTreeSet;

use super::Intake;
use crate::{
    names::{ContainerId, Layer, PodUid, Source},
    observation::{ApiPod, Goroutine, Method, ProbeGroup, ProbeKind, RaisedEvent, Stack, State, Target},
    subject::{NodePart, Subject},
    time::Instant,
    timers::Alarm,
    upstream::{errors::CallError, events::Meaning, statuses::is_kubelets_manager},
    world::{
        Answered, LONGEST_DOUBT,
        coverage::Need,
        probes::TAKES_PODS_ON_WITHIN,
        progress::{Overwrites, Refusals},
        stage::Stage,
    },
};

impl Intake<'_> {
    pub(super) fn stack_read(&mut self, answered: Answered, of: &Goroutine, stack: Option<&Stack>) {
        match of {
            Goroutine::Worker(uid) => {
                let Some(pod) = self.world.pods.get_mut(uid) else { return };
                // Two looks that each catch a sync in passing do not show one long sync.
                let sync_ended = pod.progress.sync_ended;
                pod.progress.worker.busy_since.take_if(|since| stack.is_some() && *since < sync_ended);
                pod.progress.worker.add(answered, of, stack);
                pod.progress.is_heard_of |= stack.is_some();
                // The end of its sync may have been lost.
                pod.syncing &= !pod.progress.worker.was_idle(pod.read_at.unwrap_or_default());
                return self.touch_pod(uid);
            }
            Goroutine::Heartbeat(beat) => {
                self.world.node_state.pulse_mut(*beat).samples.add(answered, of, stack);
                return self.touch(Subject::Node(NodePart::Heartbeat));
            }
            Goroutine::SyncLoop => self.world.loops.sync.add(answered, of, stack),
            Goroutine::StatusWorker => self.world.loops.status.add(answered, of, stack),
        }
        self.touch_loops();
    }

    pub(super) fn touch_loops(&mut self) {
        self.touched.extend([NodePart::SyncLoop, NodePart::StatusWorker].map(Subject::Node));
    }

    pub(super) fn raised(&mut self, event: &RaisedEvent, at: Instant) {
        let Some(pod) = self.pod(&event.pod) else { return };
        pod.progress.is_heard_of = true;
        pod.progress.raised(event, at);
        match event.meaning() {
            Meaning::Killing(_) => self.world.update_containers_of(&event.pod, |container| {
                let is_meant = container.name().is_some() && container.name() == event.container.as_deref();
                if is_meant && container.life.end.is_none_or(|end| end.instant() > at) {
                    container.stopping.get_or_insert((at, event.message.clone()));
                    (container.stop_announced, container.stop_called) = (Some(at), None);
                }
            }),
            Meaning::ProbeFailed(kind) => self.probe_failed(event, kind, at),
            Meaning::Pulling { image } => self.pull_announced(&event.pod, event.container.as_ref(), image, at),
            _ => {}
        }
        self.touch(Subject::Pod(event.pod.clone()));
    }

    /// A call that failed promptly, or as its grace period ended. One that was given up on is a stuck call, and one that
    /// was cut off or never arrived says nothing of its pod.
    pub(super) fn refused(
        &mut self,
        method: Method,
        target: &Target,
        error: Option<&String>,
        began: Instant,
        at: Instant,
    ) {
        let key = (method, Some(target.clone()));
        let grace = self.world.calls.0.get(&key).and_then(|attempts| attempts.grace).unwrap_or_default();
        let slack = self.world.slack();
        let is_timely = at - began < slack || (grace..grace + slack).contains(&(at - began));
        if !is_timely || CallError::of(error.map(String::as_str)) == CallError::NoConnection {
            return;
        }
        let subject = Subject::Call(key);
        let Some(uid) = self.world.pod_of(&subject).filter(|_| Stage::of_call(method).is_some()) else { return };
        if let (Method::StartContainer, Target::Container(id)) = (method, target) {
            self.world.containers.modify(id, |failed| failed.start_failure = Some((at, error.cloned())));
        }
        let Some(pod) = self.pod(&uid) else { return };
        let sync_began = pod.read_at.unwrap_or(at);
        let error = error.cloned();
        pod.progress.refusals = Some(match pod.progress.refusals.take() {
            Some(run) if run.method == method => {
                Refusals { count: run.count.saturating_add(1), last: at, error, ..run }
            }
            // What fails first in a sync is the cause: a sandbox cannot be stopped before its containers.
            Some(run) if run.last >= sync_began => run,
            _ => Refusals { method, error, count: 1, first: at, last: at },
        });
        self.touch_pod(&uid);
    }

    pub(super) fn status_served(&mut self, before: Option<&ApiPod>, served: &ApiPod, at: Instant) {
        let world = &mut *self.world;
        let is_watched = world.coverage.has_all(&[Need::API, Need::Probes(ProbeGroup::Calls)]);
        let (attached, kubelet_is_up) = (world.relists.attached, world.coverage.is_up(Source::Kubelet));
        let Some(pod) = world.pods.get_mut(&served.uid) else { return };
        let progress = &mut pod.progress;
        let is_new = before.is_none()
            && served.details.as_ref().is_some_and(|details| !details.acknowledged && details.spec.is_some());
        progress.spans.is_whole |=
            is_new && is_watched && served.mirror_uid.is_none() && progress.spans.unwatched.is_none();

        let is_ready = |pod: &ApiPod| pod.details.as_ref().is_some_and(|details| details.ready);
        pod.history.was_ready |= is_ready(served);
        pod.history.ready_since = is_ready(served).then(|| pod.history.ready_since.unwrap_or(at));
        let probe_failed = progress.last_event(|event| event.meaning() == Meaning::ProbeFailed(ProbeKind::Readiness));
        let is_by_restart = (!kubelet_is_up || at - attached < TAKES_PODS_ON_WITHIN)
            && probe_failed.is_none_or(|(failed, _)| failed < attached || !kubelet_is_up);
        // A container's end counts as an end.
        let runs = |pod: &ApiPod| {
            pod.containers.iter().filter(|run| run.state == State::Running).map(|run| run.id).collect::<Vec<_>>()
        };
        if before.is_some_and(|before| is_ready(before) && runs(before) == runs(served))
            && !is_ready(served)
            && !is_by_restart
        {
            pod.history.lost_ready(at);
        }
        // A static pod does not end with its mirror.
        let is_deleted = served.terminating && served.mirror_uid.is_none();
        progress.deleted = is_deleted.then(|| progress.deleted.unwrap_or(at));
        let writer = |pod: &ApiPod| pod.details.as_ref().map(|details| details.ready_writer.clone());
        let is_foreign = |name: &String| !name.is_empty() && !is_kubelets_manager(name);
        let taken_over =
            writer(served).filter(|name| is_foreign(name) && before.and_then(writer).is_some_and(|was| was != *name));
        if let Some(manager) = taken_over {
            progress.overwrites = Some(match progress.overwrites.take() {
                Some(run) => Overwrites { manager, count: run.count.saturating_add(1), last: at, ..run },
                None => Overwrites { manager, count: 1, first: at, last: at },
            });
        }
    }

    pub(super) fn keep_up_progress(&mut self, uid: &PodUid, alarm: &mut Alarm) {
        let world = &mut *self.world;
        let has_remains = world.containers_of(uid).any(|known| known.life.has_cgroup() || known.life.is_running());
        let (now, attached) = (world.now, world.relists.attached);
        let kubelet_is_up = world.coverage.is_up(Layer::Cache.source());
        let api_watched_since = world.coverage.since(Source::Api);
        let Some(pod) = world.pods.get_mut(uid) else { return };
        let progress = &mut pod.progress;
        let is_gone = pod.api.is_none() && (progress.deleted.is_some() || progress.had_shim_alone) && !has_remains;
        progress.gone = is_gone.then(|| progress.gone.unwrap_or(now));
        let mut lasts = |until: Instant| {
            alarm.set(until);
            now < until
        };
        // A kubelet that is away has not had its next try, and a stop's next try can take all of its grace period.
        let is_trying = |run: &Refusals| pod.syncing && run.method == Method::StopContainer;
        progress
            .refusals
            .take_if(|run| kubelet_is_up && !is_trying(run) && !lasts(run.last.max(attached) + Refusals::BROKEN_AFTER));
        progress.overwrites.take_if(|run| {
            let silent_since = api_watched_since.map_or(run.last + LONGEST_DOUBT, |since| since.max(run.last));
            !lasts(silent_since + Overwrites::broken_after(world.stale_after))
        });

        self.keep_up_spans(uid, alarm);
        let world = &mut *self.world;
        let Some(progress) = world.pods.get(uid).map(|pod| &pod.progress) else { return };
        if include(&mut world.loops.unseen, uid, progress.stage == Stage::Unseen) {
            if progress.is_heard_of {
                world.loops.last_taken_on = now;
            }
            self.touch_loops();
        }
    }

    pub(super) fn keep_up_status_queue(&mut self, id: ContainerId) {
        let is_queued = self.world.containers.get(&id).is_some_and(|container| {
            container.api.behind_since.is_some() && container.cache.behind_since.is_none() && container.synced.is_some()
        });
        if include(&mut self.world.loops.unpublished, &id, is_queued) {
            self.touch(Subject::Node(NodePart::StatusWorker));
        }
    }
}

/// Returns whether that has changed the set.
fn include<T: Clone + Ord>(set: &mut BTreeSet<T>, member: &T, belongs: bool) -> bool {
    if belongs { set.insert(member.clone()) } else { set.remove(member) }
}
