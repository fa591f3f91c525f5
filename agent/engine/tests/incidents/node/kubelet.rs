//! The kubelet: its PLEG, its cache, its pod workers and its calls to the runtime.

use std::time::Duration;

use plegwatch_engine::*;

use super::Node;

impl Node {
    pub fn kubelet(&mut self, event: KubeletEvent) {
        self.emit(Event::Kubelet(event));
    }

    /// A relist stores the runtime's view of the pod.
    pub fn write_cache(&mut self, id: ContainerId) {
        self.offer_to_cache(id, self.wall(), None, true);
    }

    /// The same, but the cache keeps the entry that it has.
    pub fn refuse_write(&mut self, id: ContainerId) {
        self.offer_to_cache(id, self.wall(), None, false);
    }

    /// The Evented PLEG receives an event, and dates its write by reading `sent` in a unit.
    pub fn write_from_event(&mut self, id: ContainerId, sent: CriTime, read_as: Unit) {
        self.kubelet(KubeletEvent::CriEvent(CriEvent { id, state: self.runs[&id].status.state, created_at: sent }));
        self.offer_to_cache(id, sent.read_as(read_as), Some(sent), true);
    }

    pub fn offer_to_cache(&mut self, id: ContainerId, time: WallTime, event_time: Option<CriTime>, accepted: bool) {
        let pod = self.uid(id);
        let runs = self.runs.values().filter(|run| run.pod == pod && !run.is_sandbox());
        let containers: Vec<_> =
            runs.map(|run| run.status.clone()).filter(|status| status.state != State::Absent).collect();
        if accepted {
            self.pod(id).cached = containers.clone();
        }
        let entry = Entry::Status { name: Some(self.pod(id).api.name.clone()), containers };
        self.kubelet(KubeletEvent::CacheWrite(CacheWrite { pod, time, event_time, accepted, entry }));
    }

    /// The pod's worker gets the entry that it has waited for since `began`, and starts a sync.
    pub fn read_cache(&mut self, id: ContainerId, began: Instant) {
        let pod = self.pod(id);
        let entry = Entry::Status { name: Some(pod.api.name.clone()), containers: pod.cached.clone() };
        self.kubelet(KubeletEvent::CacheRead { pod: self.uid(id), began, entry });
        self.work_in(id, "~/images.(*imageManager).EnsureImageExists < ~.(*Kubelet).SyncPod");
    }

    /// Where the pod's worker is, until its sync ends.
    pub fn work_in(&mut self, id: ContainerId, frames: &str) {
        let worker = Goroutine::Worker(self.uid(id));
        self.stacks.insert(worker.clone(), super::frames::busy(&worker, frames));
    }

    /// [`Self::work_in`], and the engine hears of it without having asked.
    pub fn show_work_in(&mut self, id: ContainerId, frames: &str) {
        self.work_in(id, frames);
        let of = Goroutine::Worker(self.uid(id));
        self.kubelet(KubeletEvent::Stack { asked: self.now, stack: self.stacks.get(&of).cloned(), of });
    }

    pub fn sync(&mut self, id: ContainerId) {
        self.read_cache(id, self.now);
        self.end_sync(id);
    }

    pub fn end_sync(&mut self, id: ContainerId) {
        self.stacks.remove(&Goroutine::Worker(self.uid(id)));
        self.kubelet(KubeletEvent::SyncEnded { pod: self.uid(id) });
    }

    pub fn begin_call(&mut self, method: Method, target: Option<Target>, grace_seconds: u64) {
        self.calls.push(Call { method, began: self.now, target, grace: Some(Duration::from_secs(grace_seconds)) });
        self.show_unfinished();
    }

    pub fn finish_call(&mut self, method: Method) {
        self.calls.retain(|call| call.method != method);
        self.show_unfinished();
    }

    pub fn finish_call_for(&mut self, method: Method, target: Option<&Target>) {
        self.calls.retain(|call| (call.method, call.target.as_ref()) != (method, target));
        self.show_unfinished();
    }

    pub fn fail_call(&mut self, method: Method) {
        let began = self.calls.iter().find(|call| call.method == method).unwrap().began;
        self.kubelet(KubeletEvent::CallFailed { method, began, target: None, error: None });
        self.finish_call(method);
    }

    /// A relist begins, and hangs in its listing.
    pub fn hang_relist(&mut self) {
        (self.pleg, self.relist_began) = (None, Some(self.now));
        self.begin_call(Method::ListContainers, None, 0);
    }

    pub fn resume_relists(&mut self) {
        let began = self.relist_began.take().unwrap_or(self.now);
        self.finish_call(Method::ListContainers);
        self.kubelet(KubeletEvent::Relist { began, succeeded: true });
        self.pleg = Some(Pleg::Generic);
    }

    /// Once a second.
    pub(super) fn run_pleg(&mut self) {
        let second = (self.now - Instant::default()).as_secs();
        match self.pleg.filter(|_| self.engine.is_up(Source::Kubelet)) {
            Some(Pleg::Evented) if !second.is_multiple_of(300) && second.is_multiple_of(5) => {
                self.kubelet(KubeletEvent::CacheTick);
            }
            Some(pleg) if pleg == Pleg::Generic || second.is_multiple_of(300) => {
                self.kubelet(KubeletEvent::Relist { began: self.now, succeeded: true });
            }
            _ => {}
        }
    }

    /// A new agent dates what is under way from when it finds it, and a new kubelet makes the same calls again.
    pub(super) fn find_unfinished(&mut self) {
        self.relist_began = self.relist_began.and(Some(self.now));
        self.calls.iter_mut().for_each(|call| call.began = self.now);
        if !self.calls.is_empty() {
            self.show_unfinished();
        }
    }

    pub(super) fn show_unfinished(&mut self) {
        self.kubelet(KubeletEvent::Unfinished { relist_began: self.relist_began, calls: self.calls.clone() });
    }
}
