//! A review looks at one subject afresh. It can be repeated at any time, and says when it next wants to run.

use std::time::Duration;

use crate::{
    Engine,
    detectors::{duplicate, exit_misreported, resync_loop, stale},
    finding::Kind,
    ledger::Subject,
    measure::measure,
    names::{ContainerId, Layer, PodUid},
    pending,
};

/// How long a record outlives its subject, for news that comes late.
const LINGER: Duration = Duration::from_secs(15);

impl Engine {
    pub(crate) fn review(&mut self, subject: Subject) {
        self.cx.wake = None;
        let mut orphaned = None;
        match &subject {
            Subject::Node(Layer::Kernel) => self.cx.expire(Kind::ClockStep, &subject, &mut self.clock_stepped_at),
            Subject::Node(_) => {
                self.workers.review(&self.pleg, &mut self.cx);
                self.relists.review(&self.calls, &self.pleg, &self.world, &mut self.cx);
            }
            Subject::Call(method, target) => self.calls.review(*method, target, &mut self.world, &mut self.cx),
            Subject::Causes => self.causes.review(&self.calls, &mut self.cx),
            Subject::Pod(uid) => self.review_pod(uid),
            Subject::Container(id) => orphaned = self.review_container(*id),
        }
        let was_call = matches!(subject, Subject::Call(..));
        self.agenda.set(subject, self.cx.wake.take());
        if std::mem::take(&mut self.cx.findings_changed) {
            self.review(Subject::Causes);
            if was_call {
                self.review(Subject::Node(Layer::Cache));
            }
        }
        if let Some(pod) = orphaned {
            self.review(Subject::Pod(pod));
        }
    }

    /// A pod and its containers.
    pub(crate) fn review_family(&mut self, uid: &PodUid) {
        for id in self.world.containers_of(uid).map(|container| container.id).collect::<Vec<_>>() {
            self.review(Subject::Container(id));
        }
        self.review(Subject::Pod(uid.clone()));
    }

    pub(crate) fn review_calls(&mut self) {
        for subject in self.calls.subjects() {
            self.review(subject);
        }
    }

    /// Returns the container's pod if the record was dropped.
    fn review_container(&mut self, id: ContainerId) -> Option<PodUid> {
        let (world, cx) = (&mut self.world, &mut self.cx);
        for claim in measure(world.containers.get_mut(&id)?, cx) {
            let container = world.containers.get(&id)?;
            self.units.judge(claim, || world.about(container), cx);
        }
        pending::assess(world, id, cx);
        pending::inquire(world.containers.get_mut(&id)?, cx);
        stale::review(world, id, self.relists.stalled_since(&self.pleg, &cx.sight, cx.now).is_some(), cx);
        duplicate::review(world, id, cx);
        self.obituaries.review(world, id, cx);
        exit_misreported::review(world, id, cx);

        let container = world.containers.get(&id)?;
        let awaited = |layer: Layer| container.belief(layer).behind_since.is_some() && cx.sight.is_up(layer.source());
        let wanted = container.life.has_cgroup()
            || container.is_believed_running()
            || Layer::BELIEVERS.into_iter().any(awaited)
            || cx.ledger.any_open_of(Kind::ALL, &Subject::Container(id));
        let last_news = container.changed.max(container.cache.since).max(container.api.since);
        if wanted || !cx.reached(last_news + LINGER) {
            return None;
        }
        cx.wake = None;
        world.remove_container(id)
    }

    fn review_pod(&mut self, uid: &PodUid) {
        let (world, cx) = (&mut self.world, &mut self.cx);
        resync_loop::review(world, uid, cx);
        self.pod_resources.review(world, uid, cx);
        let Some(pod) = world.pods.get_mut(uid) else { return };
        cx.expire(Kind::StatusRegression, &Subject::Pod(uid.clone()), &mut pod.regressed_at);
        let wanted =
            !pod.containers.is_empty() || pod.api.is_some() || pod.reconciles.is_some() || pod.regressed_at.is_some();
        if !wanted && cx.reached(pod.touched + LINGER) {
            world.pods.remove(uid);
        }
    }
}
