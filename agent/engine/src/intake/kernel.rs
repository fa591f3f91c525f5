//! Facts from the kernel.

use std::collections::BTreeSet;

use crate::{
    Engine,
    names::{ContainerId, Layer, PodUid},
    observation::{KernelEvent, Presence, Resident},
    time::Instant,
    world::life::{Life, Moment},
};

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
            }
            KernelEvent::Started { id, pod, pid } => self.witness(*id, pod, at, Surprise::Uncertain, |life| {
                life.created.get_or_insert(Moment::Found(at));
                life.start = now;
                life.pid = Some(*pid);
                life.revive();
            }),
            KernelEvent::Exited { id, pod, status } => self.witness(*id, pod, at, Surprise::Certain, |life| {
                life.created.get_or_insert(Moment::Found(at));
                life.start.get_or_insert(Moment::Found(at));
                life.end = now;
                life.exit = Some(*status);
            }),
            KernelEvent::CgroupRemoved { id, pod } => {
                self.witness(*id, pod, at, Surprise::Uncertain, |life| life.removed = now);
            }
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
