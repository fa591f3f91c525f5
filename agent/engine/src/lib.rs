//! Observations in, findings and lags out.
//!
//! The engine reads no clock and does no I/O. Its caller hands it [`Observation`]s and the time, carries out its
//! [`Output`]s, and comes back by [`Engine::next_deadline`]. The same input always gives the same output.
//!
//! Intake changes the world, detectors check it, and the runner turns what they say into findings.

mod detectors;
pub mod explain;
mod finding;
mod gauges;
mod intake;
mod names;
mod observation;
mod obstacle;
mod output;
mod runner;
pub mod scale;
mod selection;
pub mod snapshot;
mod subject;
mod time;
pub mod timeline;
mod timers;
mod world;

use std::{collections::VecDeque, time::Duration};

pub use crate::{
    detectors::{Closes, Detector, Kind, Link},
    finding::{Cause, Finding, FindingId, Severity},
    names::{ContainerId, Layer, Pid, PodName, PodUid, Source, Transition},
    observation::*,
    output::{Change, ContainerPhase, ExitCause, OffsetField, Output, Pleg, Query, Sample},
    selection::Selection,
    time::{CriTime, Instant, Span, Unit, WallClock, WallTime},
    world::{coverage::Need, ends::Reason, stage::Stage as PodStage, truth::Unjudged, units::Field},
};
use crate::{
    intake::Intake,
    runner::{Review, Runner},
    subject::Subject,
    timers::{Alarm, Timers},
    world::World,
};

#[derive(Default)]
pub struct Engine {
    world: World,
    runner: Runner,
    timers: Timers,
    touched: VecDeque<Subject>,
    outputs: Vec<Output>,
}

impl Engine {
    /// A layer is called stale once it has been behind for `stale_after`.
    pub fn new(stale_after: Duration) -> Self {
        Self { world: World { stale_after, ..World::default() }, ..Self::default() }
    }

    /// An observation may be older than the engine's time: it keeps its own time, and is acted on now.
    pub fn observe(&mut self, observation: &Observation) {
        self.advance(observation.at);
        self.intake().take(observation);
        if let Event::Inherited(inheritance) = &observation.event {
            self.inherit(inheritance);
        }
        self.review_touched();
    }

    /// Runs everything that is due by `now`, each thing at its own time, so the size of the steps makes no difference.
    pub fn advance(&mut self, now: Instant) {
        while let Some((due, subject)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.intake().pass_time(due);
            self.touched.push_back(subject);
            self.review_touched();
        }
        self.intake().pass_time(now);
    }

    pub fn now(&self) -> Instant {
        self.world.now
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.outputs)
    }

    /// The open findings and the latest closed ones, oldest first.
    pub fn findings(&self) -> Vec<&Finding> {
        self.runner.ledger.all()
    }

    /// The wall clock's reading at an instant.
    pub fn date(&self, instant: Instant) -> WallTime {
        self.world.clock.at(instant)
    }

    fn intake(&mut self) -> Intake<'_> {
        Intake { world: &mut self.world, outputs: &mut self.outputs, touched: &mut self.touched }
    }

    fn review_touched(&mut self) {
        while let Some(subject) = self.touched.pop_front() {
            let mut alarm = Alarm::new(self.world.now);
            self.intake().keep_up(&subject, &mut alarm);
            let mut review = Review { world: &self.world, alarm: &mut alarm, outputs: &mut self.outputs };
            self.runner.review(&subject, &mut review);
            self.timers.set(subject, alarm.due);
            if self.touched.is_empty() {
                self.runner.conclude(self.world.now, &mut self.outputs, &mut self.touched);
            }
        }
    }
}
