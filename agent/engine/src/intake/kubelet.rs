//! What the probes in the kubelet show.

use super::Intake;
use crate::{
    names::{PodUid, Source},
    observation::{CacheWrite, Call, ContainerStatus, Entry, KubeletEvent, Method, ProbeGroup, State, Verb},
    output::{OffsetField, Sample},
    scale,
    subject::Subject,
    time::Instant,
    world::{
        Answered, World,
        coverage::Need,
        pleg::{Pleg, PlegState},
        pod::{CacheHistory, Streak},
        steps::StepState,
        units::{Claim, Field},
    },
};

impl Intake<'_> {
    pub(super) fn take_kubelet(&mut self, event: &KubeletEvent, at: Instant) {
        match event {
            KubeletEvent::Attached { probes, evented_gate } => {
                self.world.coverage.probes.clone_from(probes);
                self.world.pleg = PlegState::new(*evented_gate, at);
                self.touch_everything();
            }
            KubeletEvent::CriEvent(event) => {
                self.world.pleg.event(at);
                self.take_cri_event(event, at);
            }
            KubeletEvent::CacheWrite(write) => self.cache_written(write, at),
            KubeletEvent::CacheRead { pod, began, entry } => self.cache_read(pod, *began, entry, at),
            KubeletEvent::CacheDelete { pod } => {
                if let Some(record) = self.world.pods.get_mut(pod) {
                    record.cache = CacheHistory { last_write: Some(at), ..CacheHistory::default() };
                    self.cache_holds(pod, &[], at);
                    self.touch_pod(pod);
                }
            }
            KubeletEvent::CacheTick => {
                self.world.pleg.tick(at);
                self.touch_pleg();
            }
            KubeletEvent::Relist { began, succeeded } => {
                self.sample(Sample::Relist { took: at - *began, succeeded: *succeeded });
                if *succeeded {
                    self.world.excuse_sync_loop(at);
                }
                self.world.pleg.relist(at);
                self.world.relists.ended(*began, *succeeded, at);
                if *succeeded {
                    self.touch_calls();
                    self.world.calls.relist_succeeded();
                }
                self.touch_pleg();
            }
            KubeletEvent::Unfinished { relist_began, calls } => {
                // Before, for the calls that have ended, and after, for the new ones.
                let unchanged = self.world.calls.known_among(calls);
                let others =
                    |world: &World| world.calls.0.keys().filter(|key| !unchanged.contains(key)).cloned().collect();
                self.touch_these_calls(others(self.world));
                self.world.relists.under_way(*relist_began);
                self.note_slow_answers(calls, at);
                self.world.calls.under_way(calls);
                self.touch_these_calls(others(self.world));
                self.touch_pleg();
            }
            KubeletEvent::CallBegan(call) => self.call_began(call, at),
            KubeletEvent::CallEnded(call) => self.call_ended(call.method, &call.target, StepState::Done, at),
            // Its Event has the registry's error, and says whose it is.
            KubeletEvent::CallFailed { method: method @ Method::PullImage, target, .. } => {
                target.iter().for_each(|target| self.call_ended(*method, target, StepState::Failed, at));
            }
            KubeletEvent::CallFailed { method, began, target, error } => {
                if let Some(target) = target {
                    self.call_ended(*method, target, StepState::Failed, at);
                    self.refused(*method, target, error.as_ref(), *began, at);
                }
                self.world.relists.call_failed(*method, error.as_ref());
                self.world.calls.failed(*method, target.as_ref(), *began, at, self.world.stale_after);
                if let Some((target, error)) = target.as_ref().zip(error.as_ref()) {
                    self.world.calls.refused(*method, target, error, at - *began, self.world.stale_after);
                }
                self.touch_calls();
            }
            KubeletEvent::Heartbeat { beat, outcome } => self.heartbeat(*beat, *outcome, at),
            KubeletEvent::Raised(event) => self.raised(event, at),
            KubeletEvent::Stack { asked, of, stack } => {
                self.stack_read(Answered { asked: *asked, at }, of, stack.as_ref())
            }
            KubeletEvent::SyncEnded { pod } => self.sync_ended(pod, at),
            KubeletEvent::Reconcile { pod, version } => self.reconciled(pod, *version, at),
        }
    }

    /// A failure would have been reported, so a call that is no longer under way has been answered.
    fn note_slow_answers(&mut self, under_way: &[Call], at: Instant) {
        let World { calls, relists, stale_after, .. } = &mut *self.world;
        let statuses = calls.0.iter().filter(|(key, _)| key.0.verb() == Verb::Status);
        for began in statuses.filter_map(|(_, attempts)| attempts.current) {
            // A relist is over by the time that its last call is missed. If that one was stuck, the next need not be slow.
            let is_telling = relists.under_way_since.is_some() || at - began < *stale_after / 2;
            if is_telling && under_way.iter().all(|call| call.began != began) {
                relists.slow_answers.add(began, at);
            }
        }
    }

    fn cache_written(&mut self, write: &CacheWrite, at: Instant) {
        let writer = if write.event_time.is_some() { Pleg::Evented } else { Pleg::Generic };
        self.sample(Sample::CacheWrite { writer, accepted: write.accepted });
        self.world.pleg.has_written = true;
        let wall = self.world.clock.at(at);
        if write.time.as_nanos() > 0 {
            self.sample(Sample::Offset { field: OffsetField::CacheWrite, seconds: write.time.seconds_after(wall) });
        }
        // A new kubelet finds what is left of deleted pods, which does not bring them back.
        let is_dead = write.entry.containers().iter().all(|status| status.state == State::Exited);
        if is_dead && self.world.coverage.is_up(Source::Api) && !self.world.pods.contains_key(&write.pod) {
            return self.note_reading(write, at);
        }
        let Some(pod) = self.pod(&write.pod) else { return };
        if write.accepted {
            let (last_write, dated, holds_error) = (Some(at), Some(write.time), write.entry == Entry::Error);
            pod.cache = CacheHistory { last_write, dated, holds_error, ..CacheHistory::default() };
        } else {
            pod.cache.refused_writes = pod.cache.refused_writes.saturating_add(1);
        }
        // Even a refused write shows what the runtime has said.
        self.take_runtime_view(&write.pod, &write.entry, at);
        if write.accepted {
            self.cache_entry_is(&write.pod, &write.entry, at);
        }
        self.note_reading(write, at);
        self.touch_pod(&write.pod);
    }

    /// The write's time shows how the kubelet read the runtime's value.
    fn note_reading(&mut self, write: &CacheWrite, at: Instant) {
        let wall = self.world.clock.at(at);
        let reading = match write.event_time {
            Some(sent) => scale::unit_read(sent, write.time).map(|unit| (Field::EventCreatedAt, sent, unit)),
            // A relist's write carries the kubelet's own clock, or the sandbox status's timestamp if there is one.
            None => scale::misreading(write.time, wall).map(|(sent, unit)| (Field::SandboxTimestamp, sent, unit)),
        };
        if let Some((field, sent, read_as)) = reading {
            self.note_unit(Claim { field, sent, truth: at }, Some(read_as), Some(&write.pod));
        }
    }

    fn cache_read(&mut self, uid: &PodUid, began: Instant, entry: &Entry, at: Instant) {
        self.sample(Sample::WorkerWait(at - began));
        let sees_its_end = self.world.coverage.has(Need::Probes(ProbeGroup::Syncs));
        self.world.loops.last_dispatch = self.world.loops.last_dispatch.max(began);
        let Some(pod) = self.pod(uid) else { return };
        (pod.read_at, pod.syncing, pod.progress.is_heard_of) = (Some(at), sees_its_end, true);
        // Returns are seen outside the cache's lock, so a read that overlaps a write may show the older entry.
        let overlapped = pod.cache.last_write.is_some_and(|write| write > began);
        if !overlapped {
            self.take_runtime_view(uid, entry, at);
            self.cache_entry_is(uid, entry, at);
        }
        if self.world.pleg.worker_waited(began, at) {
            self.world.pleg.last_waiting_pod = self.world.about_pod(uid).pod.map(|pod| pod.to_string());
            self.touch_pleg();
        }
        self.touch_pod(uid);
    }

    fn sync_ended(&mut self, uid: &PodUid, at: Instant) {
        let Some(pod) = self.world.pods.get_mut(uid) else { return };
        (pod.syncing, pod.progress.sync_ended) = (false, at);
        let read_at = pod.read_at;
        // A whole sync has gone by in which it was not refused.
        let watched_from = read_at.filter(|began| self.world.coverage.has_watched_since(Source::Kubelet, *began));
        pod.progress.refusals.take_if(|run| watched_from.is_some_and(|began| began > run.last));
        self.world.update_containers_of(uid, |container| {
            if read_at.is_some_and(|read_at| read_at >= container.cache.since) {
                container.synced.get_or_insert(at);
            }
            // The kubelet does not come back to a stop that failed, unless its reason is still there.
            if container.life.is_running() && container.stop_announced.is_some_and(|asked| Some(asked) < watched_from) {
                (container.stopping, container.stop_announced, container.stop_called) = Default::default();
            }
        });
        self.count_cleanup(uid);
        self.touch_pod(uid);
    }

    fn reconciled(&mut self, uid: &PodUid, version: u64, at: Instant) {
        // A final phase is held back from the API until the pod has stopped, and is reconciled at each tick until then.
        // The call shows such a stop between two tries, and to an agent that did not see its sync begin.
        let is_stopping = self.world.calls_for(uid).iter().any(|(key, _)| key.0.verb() == Verb::Stop);
        let Some(pod) = self.pod(uid) else { return };
        if !pod.syncing && !is_stopping {
            pod.reconciles = Some(match pod.reconciles {
                Some(streak) if streak.version == version && streak.count > 0 => {
                    Streak { count: streak.count.saturating_add(1), last: at, ..streak }
                }
                _ => Streak { version, count: 1, first: at, last: at },
            });
        }
        self.touch(Subject::Pod(uid.clone()));
    }

    /// Takes the names, the timestamps and the runtime's view from an entry.
    fn take_runtime_view(&mut self, uid: &PodUid, entry: &Entry, at: Instant) {
        let Entry::Status { name, containers } = entry else { return };
        self.world.name_pod(uid, name.as_ref());
        for status in containers {
            // Entries list dead containers for as long as the pod lasts. Only a running one needs a new record.
            let wanted = status.state == State::Running || self.world.containers.contains_key(&status.id);
            if wanted && let Some(container) = self.container(status.id, uid) {
                container.note_status(status);
                container.runtime.advance(status.state, at);
            }
        }
    }

    fn cache_entry_is(&mut self, uid: &PodUid, entry: &Entry, at: Instant) {
        match entry {
            Entry::Status { containers, .. } => self.cache_holds(uid, containers, at),
            // Workers do not act on an error, so the kubelet goes on believing what it did.
            Entry::Error => {}
            Entry::Unreadable => self.world.update_containers_of(uid, |container| {
                container.cache.doubt(at);
                container.cache.forgo_lags(&container.life);
            }),
        }
    }

    fn cache_holds(&mut self, uid: &PodUid, listed: &[ContainerStatus], at: Instant) {
        let ids = listed.iter().map(|status| status.id).collect();
        self.world.pods.modify(uid, |pod| pod.cache.listed = Some(ids));
        self.world.update_containers_of(uid, |container| {
            let state =
                listed.iter().find(|status| status.id == container.id).map_or(State::Absent, |status| status.state);
            if container.cache.state != Some(state) {
                container.synced = None;
            }
            container.cache.hold(state, at);
        });
    }
}
