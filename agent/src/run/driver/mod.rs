//! The one loop that feeds the engine and carries out what it asks. It has a thread of its own, and does no I/O.

mod pace;

use std::{sync::Arc, time::Duration};

use plegwatch_engine::{
    Change, Engine, Event, Finding, Instant, Observation, Output, Sample, WallClock, WallTime,
    explain::{ExitView, StartView},
};

use self::pace::{Pace, SHORTEST_REST};
use crate::{
    clock,
    sources::Sources,
    state::{Agent, Stage},
};

/// The ring's reader wakes it at each beat. This is in case that does not.
const LONGEST_SLEEP: Duration = clock::BEAT.saturating_add(Duration::from_millis(100));

/// The recording is told the time at least this often.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// A turn this much later than planned means that the agent was frozen or starved.
const LATE: Duration = Duration::from_secs(2);

/// Slewing moves both clocks alike, so any difference beyond the error of reading them is a step.
const CLOCK_ERROR_SECONDS: f64 = 0.002;

pub trait Clock {
    fn now(&self) -> Instant;
    fn wall(&self) -> WallTime;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        clock::now()
    }

    fn wall(&self) -> WallTime {
        clock::wall()
    }
}

/// No method may wait for anything.
pub trait Sinks {
    /// Called before `engine` is given it.
    fn observation(&mut self, observation: &Observation, engine: &Engine);
    /// `engine` has reached its present time with no further observation.
    fn time_passed(&mut self, engine: &Engine);
    fn sample(&mut self, sample: Sample);
    fn finding(&mut self, change: Change, finding: &Finding);
    fn ended(&mut self, exit: &ExitView);
    fn started(&mut self, start: &StartView);
    fn lost(&mut self, stage: Stage);
    /// All of one turn has been handed over.
    fn turn_ended(&mut self);
}

pub struct Driver<C, S, K> {
    agent: Arc<Agent>,
    clock: C,
    sources: S,
    sinks: K,
    wall_clock: Option<WallClock>,
    last_recorded: Instant,
    /// When the next turn is due at the latest.
    planned: Instant,
}

impl<C: Clock, S: Sources, K: Sinks> Driver<C, S, K> {
    pub fn new(agent: Arc<Agent>, clock: C, sources: S, sinks: K) -> Self {
        let (now, name, at) = (clock.now(), agent.node.lock().name.clone(), agent.engine.lock().now());
        let mut driver = Self { agent, clock, sources, sinks, wall_clock: None, last_recorded: now, planned: now };
        driver.feed(&[Observation { at, event: Event::NodeNamed(name) }], at);
        driver
    }

    /// Never returns.
    pub async fn run(&mut self) {
        let mut pace = Pace::default();
        loop {
            self.turn().await;
            let now = self.clock.now();
            let rest = Some(pace.rest_after_turn(now)).filter(|rest| !rest.is_zero() && !self.sources.has_backlog());
            let agent = Arc::clone(&self.agent);
            tokio::select! {
                () = self.await_next_turn(now, rest) => {}
                () = agent.hurry.notified() => {}
            }
        }
    }

    async fn await_next_turn(&mut self, now: Instant, rest: Option<Duration>) {
        if let Some(rest) = rest {
            let earliest = now + rest.min(SHORTEST_REST);
            let rested = self.agent.engine.lock().can_rest_until(now + rest).max(earliest);
            self.planned = self.planned.max(rested);
            if self.sources.wait_for_ring(rested - now).await {
                return sleep_unless_zero(earliest - self.clock.now()).await;
            }
        }
        let patience = self.planned - self.clock.now();
        if !patience.is_zero() {
            self.sources.wait(patience).await;
        }
    }

    /// Takes in what waits in the ring.
    pub async fn finish(mut self) -> K {
        self.turn().await;
        self.sinks.time_passed(&self.agent.engine.lock());
        self.sinks
    }

    async fn turn(&mut self) {
        let step = self.clock_step();
        let mut batch = Vec::new();
        // The engine goes no further than this, so no deadline passes while its news lies unread.
        let read_until = self.sources.drain(self.clock.now(), &mut batch).await;
        // Taken after the drain, which may itself have been held up.
        let now = self.clock.now();
        if now - self.planned > LATE {
            batch.insert(0, Observation { at: self.planned.min(read_until), event: Event::Late { until: now } });
        }
        if let Some((at, wall)) = step.filter(|(at, _)| *at <= read_until) {
            self.wall_clock = Some(WallClock::reading(wall, at));
            batch.insert(0, Observation { at, event: Event::Clock(wall) });
        }
        batch.sort_by_key(|observation| observation.at);
        let deadline = self.feed(&batch, read_until);
        self.sources.announce();
        self.planned = deadline.unwrap_or(Instant::NEVER).clamp(now, now + LONGEST_SLEEP);
    }

    /// Returns the engine's next deadline.
    fn feed(&mut self, batch: &[Observation], until: Instant) -> Option<Instant> {
        let mut engine = self.agent.engine.lock();
        // Its times are the wall clock's, so it waits until the engine has that.
        let archive = self.agent.archive.get().filter(|_| self.wall_clock.is_some());
        let inheritance = archive.and_then(|archive| archive.inheritance.lock().take());
        let inherited = inheritance.map(|inheritance| Observation { at: until, event: Event::Inherited(inheritance) });
        for observation in batch.iter().chain(&inherited) {
            self.sinks.observation(observation, &engine);
            engine.observe(observation);
            self.last_recorded = engine.now();
        }
        engine.advance(until);
        let (outputs, deadline, mode) = (engine.take_outputs(), engine.next_urgent_deadline(), engine.pleg_mode());
        // Findings also open and close by the mere passing of time, which a replay must be told of.
        if outputs.iter().any(|output| matches!(output, Output::Finding(..)))
            || until - self.last_recorded > LONGEST_SILENCE
        {
            self.sinks.time_passed(&engine);
            self.last_recorded = engine.now();
        }
        drop(engine);

        self.agent.pleg_mode.send_if_modified(|known| std::mem::replace(known, mode) != mode);
        for output in outputs {
            self.carry_out(output);
        }
        self.sinks.turn_ended();
        deadline
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Sample(sample) => self.sinks.sample(sample),
            Output::Ask(query) => {
                if !self.sources.ask(self.clock.now(), query) {
                    self.sinks.lost(Stage::QueryQueue);
                }
            }
            Output::Finding(change, finding) => self.sinks.finding(change, &finding),
            Output::Ended(exit) => self.sinks.ended(&exit),
            Output::Started(start) => self.sinks.started(&start),
            Output::Overflow => self.sinks.lost(Stage::EngineTable),
        }
    }

    /// A reading of both clocks, if the engine's idea of the wall clock is out of date.
    fn clock_step(&self) -> Option<(Instant, WallTime)> {
        let (before, wall, after) = (self.clock.now(), self.clock.wall(), self.clock.now());
        let error = CLOCK_ERROR_SECONDS + (after - before).as_secs_f64();
        let is_known = self.wall_clock.is_some_and(|known| wall.seconds_after(known.at(before)).abs() <= error);
        (!is_known).then_some((before, wall))
    }
}

/// Even a timer that is due puts the thread to sleep once.
async fn sleep_unless_zero(span: Duration) {
    if !span.is_zero() {
        tokio::time::sleep(span).await;
    }
}

#[cfg(test)]
mod tests;
