//! Observations in, findings and lags out.
//!
//! The engine reads no clock and does no I/O. Its caller hands it [`Observation`]s and the time, carries out its
//! [`Output`]s, and comes back by [`Engine::next_deadline`]. The same input always gives the same output.

mod agenda;
mod causes;
mod context;
mod death;
mod detectors;
pub mod explain;
mod finding;
mod inquiry;
mod intake;
mod ledger;
mod measure;
mod names;
mod observation;
mod output;
mod pairs;
mod pending;
mod pleg;
mod review;
pub mod scale;
mod scene;
mod sight;
mod time;
pub mod timeline;
mod world;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    agenda::Agenda,
    causes::Causes,
    context::Context,
    death::Obituaries,
    detectors::{
        call_stuck::Calls, pod_resources::PodResources, relist_stalled::Relists, unit_mismatch::UnitMismatch,
        worker_blocked::WorkerBlocked,
    },
    pleg::PlegWatch,
    world::World,
};
pub use crate::{
    detectors::unit_mismatch::Field,
    finding::{Finding, FindingId, Kind},
    names::{ContainerId, Layer, Pid, PodName, PodUid, Source, Transition},
    observation::*,
    output::{Cause, Change, ContainerPhase, OffsetField, Output, Pleg, Query, Sample},
    time::{CriTime, Instant, Span, Unit, WallClock, WallTime},
};

/// Recordings hold its state at their start, so a field that is added anywhere in it needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Engine {
    cx: Context,
    world: World,
    agenda: Agenda,
    pleg: PlegWatch,
    units: UnitMismatch,
    workers: WorkerBlocked,
    pod_resources: PodResources,
    calls: Calls,
    causes: Causes,
    relists: Relists,
    obituaries: Obituaries,
    clock_stepped_at: Option<Instant>,
    runtime: Option<String>,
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

    /// The age, across retries, of the kubelet's oldest unfinished call of this kind.
    pub fn oldest_call(&self, verb: Verb, now: Instant) -> Duration {
        self.calls.oldest(verb).map_or(Duration::ZERO, |began| now - began)
    }

    /// For how long relists have been hanging or failing.
    pub fn relist_age(&self, now: Instant) -> Duration {
        self.relists.stalled_since(&self.pleg, &self.cx.sight, now).map_or(Duration::ZERO, |since| now - since)
    }

    /// The wall clock's reading at an instant.
    pub fn date(&self, instant: Instant) -> WallTime {
        self.cx.clock.at(instant)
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
