//! The samples that a container's life yields, and the units of its timestamps. Each is taken once, as soon as both of
//! its ends are known.

use super::Intake;
use crate::{
    names::{ContainerId, Layer, PodUid, Source, Transition},
    output::{ContainerPhase, OffsetField, Output, Sample},
    subject::{NodePart, Subject},
    time::{CriTime, Instant, Unit, WallClock},
    world::{
        container::{Container, Role},
        coverage::Coverage,
        life::Moment,
        units::{Claim, Field, Reading},
    },
};

struct Meter<'a> {
    coverage: &'a Coverage,
    clock: WallClock,
    outputs: &'a mut Vec<Output>,
}

impl Intake<'_> {
    pub(super) fn measure(&mut self, id: ContainerId) {
        let Some(container) = self.world.containers.get_mut(&id) else { return };
        let mut meter = Meter { coverage: &self.world.coverage, clock: self.world.clock, outputs: self.outputs };
        let (claims, pod) = (meter.measure(container), container.pod.clone());
        for claim in claims {
            // Every kubelet reads a container's status as nanoseconds.
            let read_as = (claim.field != Field::SandboxCreatedAt).then_some(Unit::Nanoseconds);
            self.note_unit(claim, read_as, Some(&pod));
        }
    }

    pub(super) fn note_unit(&mut self, claim: Claim, read_as: Option<Unit>, pod: Option<&PodUid>) {
        let world = &mut *self.world;
        let pod = pod.and_then(|uid| world.pods.get(uid)?.name.as_ref());
        let changed = world.units.note(&Reading { claim, read_as, pod }, world.clock, world.now, world.stale_after);
        let parts = [NodePart::Runtime, NodePart::Pleg].into_iter().filter(|part| changed.contains(&part.layer()));
        self.touched.extend(parts.map(Subject::Node));
    }
}

impl Meter<'_> {
    /// Takes the samples that are ready, and returns the timestamps whose units can now be judged.
    fn measure(&mut self, container: &mut Container) -> Vec<Claim> {
        let mut claims = Vec::new();
        let created = container.life.created.and_then(Moment::exact);
        if let Some((sent, truth)) = container.claims.created_at.pair(created) {
            let field = if container.role == Role::Sandbox { Field::SandboxCreatedAt } else { Field::CreatedAt };
            claims.push(Claim { field, sent, truth });
        }
        if container.name().is_some() {
            for transition in Transition::ALL {
                if let Some(truth) = container.life.exact(*transition) {
                    self.lags(container, *transition, truth);
                    claims.extend(self.offsets(container, *transition, truth));
                }
            }
            self.phases(container);
        }
        claims
    }

    fn lags(&mut self, container: &mut Container, transition: Transition, truth: Instant) {
        for layer in Layer::ABOVE_KERNEL {
            let learned = container.belief_mut(layer).learned(transition).pair(Some(truth));
            if let Some((learned, truth)) = learned
                && self.coverage.has_watched_since(layer.source(), truth)
            {
                self.sample(Sample::Lag { layer, transition, lag: learned - truth });
            }
        }
    }

    fn offsets(&mut self, container: &mut Container, transition: Transition, truth: Instant) -> Option<Claim> {
        if let Some(((sent, arrived), _)) = container.event_claim(transition).pair(Some(truth)) {
            self.offset(OffsetField::EventCreatedAt, sent, truth);
            if self.coverage.has_watched_since(Source::Runtime, truth) {
                self.sample(Sample::EventDelay(arrived - truth));
            }
        }
        let (slot, label, field) = match transition {
            Transition::Start => (&mut container.claims.started_at, OffsetField::StartedAt, Field::StartedAt),
            Transition::Exit => (&mut container.claims.finished_at, OffsetField::FinishedAt, Field::FinishedAt),
        };
        let (sent, _) = slot.pair(Some(truth))?;
        self.offset(label, sent, truth);
        Some(Claim { field, sent, truth })
    }

    fn offset(&mut self, field: OffsetField, sent: CriTime, truth: Instant) {
        if sent.is_set() {
            let seconds = sent.read_as(Unit::Nanoseconds).seconds_after(self.clock.at(truth));
            self.sample(Sample::Offset { field, seconds });
        }
    }

    fn phases(&mut self, container: &mut Container) {
        let life = &mut container.life;
        // A cgroup that went while init lived elsewhere had no teardown.
        let removed = life.removed.filter(|removed| life.end.is_none_or(|end| end.instant() <= removed.instant()));
        for (phase, slot, from, to) in [
            (ContainerPhase::Setup, &mut life.setup, life.created, life.start),
            (ContainerPhase::Teardown, &mut life.teardown, life.end, removed),
        ] {
            if let Some(from) = from.and_then(Moment::exact) {
                slot.offer(from);
            }
            if let Some((from, to)) = slot.pair(to.and_then(Moment::exact)) {
                self.sample(Sample::Phase { phase, took: to - from });
            }
        }
    }

    fn sample(&mut self, sample: Sample) {
        self.outputs.push(Output::Sample(sample));
    }
}
