//! What is overheard in the kubelet.

use crate::{
    Engine,
    detectors::resync_loop,
    ledger::Subject,
    names::{Layer, PodUid},
    observation::{CacheWrite, ContainerStatus, Entry, KubeletEvent, State},
    output::{OffsetField, Pleg, Sample},
    pleg::PlegWatch,
    time::Instant,
    world::pod::CacheHistory,
};

impl Engine {
    pub(super) fn take_in_kubelet(&mut self, event: &KubeletEvent, at: Instant) {
        match event {
            KubeletEvent::Attached { probes, evented_gate } => {
                self.cx.sight.attached(probes);
                self.pleg = PlegWatch::new(*evented_gate, at);
            }
            KubeletEvent::CriEvent(event) => {
                self.pleg.event(at);
                self.take_in_cri_event(event, at);
            }
            KubeletEvent::CacheWrite(write) => self.cache_written(write, at),
            KubeletEvent::CacheRead { pod, began, entry } => self.cache_read(pod, *began, entry, at),
            KubeletEvent::CacheDelete { pod } => {
                if let Some(record) = self.world.pods.get_mut(pod) {
                    record.cache = CacheHistory { last_write: Some(at), ..CacheHistory::default() };
                    self.cache_holds(pod, &[], at);
                    self.review_family(pod);
                }
            }
            KubeletEvent::CacheTick => self.pleg.tick(at),
            KubeletEvent::Relist { began, succeeded } => {
                self.cx.sample(Sample::Relist { took: at - *began, succeeded: *succeeded });
                self.pleg.relist(at);
                self.relists.ended(*began, *succeeded, at);
                self.review(Subject::Node(Layer::Cache));
            }
            KubeletEvent::Unfinished { relist_began, calls } => {
                self.relists.under_way(*relist_began);
                self.calls.under_way(calls);
                self.review_calls();
                self.review(Subject::Node(Layer::Cache));
            }
            KubeletEvent::CallFailed { method, began, .. } => {
                self.relists.call_failed(*method);
                self.calls.failed(*method, *began, at, &self.cx);
                self.review_calls();
            }
            KubeletEvent::Raised(_) | KubeletEvent::Stack { .. } => {}
            KubeletEvent::SyncEnded { pod } => self.sync_ended(pod, at),
            KubeletEvent::Reconcile { pod, version } => {
                if let Some(record) = self.world.pod(pod, &mut self.cx) {
                    resync_loop::reconciled(record, *version, at);
                    self.review(Subject::Pod(pod.clone()));
                }
            }
        }
    }

    fn cache_written(&mut self, write: &CacheWrite, at: Instant) {
        let writer = if write.event_time.is_some() { Pleg::Evented } else { Pleg::Generic };
        self.cx.sample(Sample::CacheWrite { writer, accepted: write.accepted });
        if write.time.as_nanos() > 0 {
            let seconds = write.time.seconds_after(self.cx.clock.at(at));
            self.cx.sample(Sample::Offset { field: OffsetField::CacheWrite, seconds });
        }
        let Some(pod) = self.world.pod(&write.pod, &mut self.cx) else { return };
        if write.accepted {
            let holds_error = write.entry == Entry::Error;
            pod.cache = CacheHistory { last_write: Some(at), dated: Some(write.time), holds_error, refused_writes: 0 };
        } else {
            pod.cache.refused_writes = pod.cache.refused_writes.saturating_add(1);
        }
        // Even a refused write shows what the runtime has said.
        self.overhear(&write.pod, &write.entry, at);
        if write.accepted {
            self.cache_entry_is(&write.pod, &write.entry, at);
        }
        self.units.cache_written(write, at, || self.world.about_pod(&write.pod), &mut self.cx);
        self.review_family(&write.pod);
    }

    fn cache_read(&mut self, uid: &PodUid, began: Instant, entry: &Entry, at: Instant) {
        self.cx.sample(Sample::WorkerWait(at - began));
        let Some(pod) = self.world.pod(uid, &mut self.cx) else { return };
        pod.read_at = Some(at);
        pod.syncing = true;
        // Returns are seen outside the cache's lock, so a read that overlaps a write may show the older entry.
        let overlapped = pod.cache.last_write.is_some_and(|write| write > began);
        if !overlapped {
            self.overhear(uid, entry, at);
            self.cache_entry_is(uid, entry, at);
        }
        self.workers.waited(began, at, &self.pleg, || self.world.about_pod(uid), &mut self.cx);
        self.review_family(uid);
    }

    fn sync_ended(&mut self, uid: &PodUid, at: Instant) {
        let Some(pod) = self.world.pods.get_mut(uid) else { return };
        pod.syncing = false;
        let read_at = pod.read_at;
        self.world.update_containers_of(uid, |container| {
            if read_at.is_some_and(|read_at| read_at >= container.cache.since) {
                container.synced.get_or_insert(at);
            }
        });
        self.review_family(uid);
    }

    /// Takes the names, the timestamps and the runtime's view from an entry.
    fn overhear(&mut self, uid: &PodUid, entry: &Entry, at: Instant) {
        let Entry::Status { name, containers } = entry else { return };
        self.world.name_pod(uid, name.as_ref());
        for status in containers {
            // Entries list dead containers for as long as the pod lasts. Only a running one needs a new record.
            let wanted = status.state == State::Running || self.world.containers.contains_key(&status.id);
            if wanted && let Some(container) = self.world.container(status.id, uid, &mut self.cx) {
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
                container.cache.state = None;
                container.cache.forgo_lags(&container.life);
            }),
        }
    }

    fn cache_holds(&mut self, uid: &PodUid, listed: &[ContainerStatus], at: Instant) {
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
