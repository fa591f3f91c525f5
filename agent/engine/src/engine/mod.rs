//! The engine itself: it takes observations and the time, and has each subject that they touch reviewed.

mod gauges;
pub mod repairs;
mod restarts;

use std::{collections::VecDeque, time::Duration};

use crate::{
    finding::Finding,
    input::{Event, Observation},
    intake::Intake,
    output::Output,
    runner::{Review, Runner},
    subject::{NodePart, Subject},
    time::{Instant, WallTime},
    timers::{Alarm, Timers},
    world::World,
};

#[derive(Default)]
pub struct Engine {
    pub(crate) world: World,
    pub(crate) runner: Runner,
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

    /// A healthy PLEG always has a deadline a moment away, at which nothing has to be done in a hurry.
    pub fn next_urgent_deadline(&self) -> Option<Instant> {
        let is_routine = |subject: &Subject| {
            *subject == Subject::Node(NodePart::Pleg) && self.world.relist_owed_since() > self.world.now
        };
        self.timers.in_order().find(|(_, subject)| !is_routine(subject)).map(|(due, _)| *due)
    }

    /// Until when its news and its deadlines can wait with nothing lost, and no later than `limit`.
    pub fn can_rest_until(&self, limit: Instant) -> Instant {
        if self.world.follows_an_exit() {
            return self.world.now;
        }
        let mut soon = self.timers.in_order().take_while(|(due, _)| *due < limit);
        soon.find(|(due, subject)| self.world.looks_at_a_stop(subject, *due)).map_or(limit, |(due, _)| *due)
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
