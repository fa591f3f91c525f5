//! Facts from the kernel.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    Engine,
    ledger::Subject,
    names::{ContainerId, Layer, PodUid},
    observation::{KernelEvent, Presence, Resident},
    time::Instant,
    world::life::{Life, Moment},
};

/// Kills within this time count as the first of them, or a stream of kills would put off its finding for ever.
const ONE_OOM_EPISODE: Duration = Duration::from_secs(60);

/// Whether the layers could have heard of an event before it happened.
#[derive(PartialEq)]
enum Surprise {
    Certain,
    /// A runtime reports a start up to a few hundred milliseconds before the exec.
    Uncertain,
}

impl Engine {
    pub(super) fn take_in_kernel(&mut self, event: &KernelEvent, at: Instant) {
        let now = Some(Moment::Witnessed(at));
        match event {
            KernelEvent::CgroupCreated { id, pod } => {
                self.witness(*id, pod, at, Surprise::Certain, |life| life.created = now);
                let pod_runs = self.world.containers_of(pod).any(|other| other.life.is_running());
                if let Some(container) = self.world.containers.get_mut(id) {
                    container.joined_running_pod = pod_runs;
                }
            }
            KernelEvent::Started { id, pod, pid } => self.witness(*id, pod, at, Surprise::Uncertain, |life| {
                life.created.get_or_insert(Moment::Found(at));
                life.start = now;
                life.pid = Some(*pid);
                life.revive();
            }),
            KernelEvent::Exited { id, pod, status, last_signal } => {
                self.witness(*id, pod, at, Surprise::Certain, |life| {
                    life.created.get_or_insert(Moment::Found(at));
                    life.start.get_or_insert(Moment::Found(at));
                    life.end = now;
                    life.exit = Some(*status);
                    life.last_signal.clone_from(last_signal);
                })
            }
            KernelEvent::CgroupRemoved { id, pod } => {
                self.witness(*id, pod, at, Surprise::Uncertain, |life| life.removed = now);
            }
            KernelEvent::OomKill { id, pod, victim, .. } => {
                let Some(container) = self.world.container(*id, pod, &mut self.cx) else { return };
                let life = &mut container.life;
                if victim.pid == life.pid {
                    life.oom_killed = Some(at);
                } else if life.oom_victim.as_ref().is_none_or(|(_, earlier)| at - *earlier > ONE_OOM_EPISODE) {
                    life.oom_victim = Some((victim.clone(), at));
                }
                self.review(Subject::Container(*id));
            }
            KernelEvent::Inspected { asked, id, inspection } => {
                self.calls.inspected(*id, *asked, inspection, at);
                if let Some(container) = id.and_then(|id| self.world.containers.get_mut(&id)) {
                    container.scene.answered(*asked, inspection, at);
                    let subject = Subject::Container(container.id);
                    self.review(subject);
                }
                self.review_calls();
            }
            KernelEvent::ShimExited { .. } | KernelEvent::PodInspected { .. } => {}
            KernelEvent::Census { asked, containers } => self.take_census(*asked, containers, at),
            KernelEvent::Checked { asked, id, presence } => {
                let Some(container) = self.world.containers.get_mut(id) else { return };
                container.kernel_check.answered(*asked, at);
                // What was read while the container was changing says less than its tracepoints did.
                if container.changed <= *asked {
                    container.life.found(*presence, at);
                }
                let pod = container.pod.clone();
                self.review_family(&pod);
            }
        }
    }

    fn witness(
        &mut self,
        id: ContainerId,
        pod: &PodUid,
        at: Instant,
        surprise: Surprise,
        fact: impl FnOnce(&mut Life),
    ) {
        let Some(container) = self.world.container(id, pod, &mut self.cx) else { return };
        fact(&mut container.life);
        container.life.presence = None;
        container.changed = container.changed.max(at);
        for layer in Layer::BELIEVERS {
            if surprise == Surprise::Certain && self.cx.sight.has_watched_since(layer.source(), at) {
                container.belief_mut(layer).expect_news(at);
            }
        }
        self.review_family(pod);
    }

    fn take_census(&mut self, asked: Instant, residents: &[Resident], at: Instant) {
        for Resident { id, pod, presence } in residents {
            let known =
                self.world.containers.get(id).is_some_and(|known| known.life.start.is_some() && known.changed > asked);
            if !known && let Some(container) = self.world.container(*id, pod, &mut self.cx) {
                container.life.found(*presence, at);
            }
        }
        let counted: BTreeSet<_> = residents.iter().map(|resident| resident.id).collect();
        for container in self.world.containers.values_mut() {
            if container.changed <= asked && !counted.contains(&container.id) {
                container.life.found(Presence::NoCgroup, at);
            }
        }
        self.review_everything();
    }
}
