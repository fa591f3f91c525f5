//! Observations in, findings and lags out.
//!
//! The engine reads no clock and does no I/O. Its caller hands it [`Observation`]s and the time, carries out its
//! [`Output`]s, and comes back by [`Engine::next_deadline`]. The same input always gives the same output.

mod agenda;
mod context;
mod detectors;
mod finding;
mod inquiry;
mod intake;
mod ledger;
mod measure;
mod names;
mod observation;
mod output;
mod pending;
mod pleg;
mod review;
pub mod scale;
mod sight;
mod time;
mod world;

use std::time::Duration;

use crate::{
    agenda::Agenda,
    context::Context,
    detectors::{pod_resources::PodResources, unit_mismatch::UnitMismatch, worker_blocked::WorkerBlocked},
    pleg::PlegWatch,
    world::World,
};
pub use crate::{
    detectors::unit_mismatch::Field,
    finding::{Finding, FindingId, Kind},
    names::{ContainerId, Layer, Pid, PodName, PodUid, Source, Transition},
    observation::*,
    output::{Change, ContainerPhase, OffsetField, Output, Pleg, Query, Sample},
    time::{CriTime, Instant, Span, Unit, WallClock, WallTime},
};

#[derive(Default)]
pub struct Engine {
    cx: Context,
    world: World,
    agenda: Agenda,
    pleg: PlegWatch,
    units: UnitMismatch,
    workers: WorkerBlocked,
    pod_resources: PodResources,
}

impl Engine {
    /// A layer is called stale once it has been behind for `stale_after`.
    pub fn new(stale_after: Duration) -> Self {
        Self { cx: Context { stale_after, ..Context::default() }, ..Self::default() }
    }

    /// An observation may be older than the engine's time: it keeps its own time, and is acted on now.
    pub fn observe(&mut self, observation: &Observation) {
        self.advance(observation.at);
        self.take_in(observation);
    }

    /// Runs everything that is due by `now`, each thing at its own time, so the size of the steps makes no difference.
    pub fn advance(&mut self, now: Instant) {
        while let Some((due, subject)) = self.agenda.first().filter(|(due, _)| *due <= now).cloned() {
            self.cx.now = self.cx.now.max(due);
            self.review(subject);
        }
        self.cx.now = self.cx.now.max(now);
    }

    pub fn now(&self) -> Instant {
        self.cx.now
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.agenda.first().map(|(due, _)| *due)
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.cx.outputs)
    }

    /// The open findings and the latest closed ones, oldest first.
    pub fn findings(&self) -> Vec<&Finding> {
        self.cx.ledger.all()
    }

    /// The age of the oldest kernel event that `layer` should know and does not.
    pub fn oldest_pending(&self, layer: Layer, now: Instant) -> Duration {
        let excused = |pod| layer == Layer::Api && self.world.pods.get(pod).is_some_and(|pod| pod.syncing);
        let waiting = self.world.containers.values().filter(|container| !excused(&container.pod));
        let oldest = waiting.filter_map(|container| container.belief(layer).behind_since).min();
        oldest.filter(|_| self.is_up(layer.source())).map_or(Duration::ZERO, |oldest| now - oldest)
    }

    pub fn is_up(&self, source: Source) -> bool {
        self.cx.sight.is_up(source)
    }

    pub fn supports(&self, kind: Kind) -> bool {
        self.cx.sight.supports(kind)
    }

    /// `None` until it has been seen at work.
    pub fn pleg_mode(&self) -> Option<Pleg> {
        self.pleg.mode
    }

    pub fn pleg_fell_back(&self) -> bool {
        self.pleg.fell_back()
    }

    pub fn tracked_containers(&self) -> usize {
        self.world.containers.len()
    }

    pub fn tracked_pods(&self) -> usize {
        self.world.pods.len()
    }
}
