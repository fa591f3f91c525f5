//! The one loop that feeds the engine and carries out what it asks.

use std::{sync::Arc, time::Duration};

use plegwatch_engine::{Change, Engine, Event, Instant, Observation, Output, Source, WallClock};
use plegwatch_metrics::catalogue::FINDINGS;
use plegwatch_recording as recording;
use tracing::debug;

use super::{recorder::Recorder, samples};
use crate::{
    clock, logging,
    pace::Pace,
    sources::Sources,
    state::{Agent, Stage},
};

const LONGEST_SLEEP: Duration = Duration::from_secs(2);

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// A turn this much later than planned means that the agent was frozen or starved.
const OVERSLEPT: Duration = Duration::from_secs(2);

/// Slewing moves both clocks alike, so any difference beyond the error of reading them is a step.
const CLOCK_ERROR_SECONDS: f64 = 0.002;

pub struct Driver {
    agent: Arc<Agent>,
    sources: Sources,
    recorder: Option<Recorder>,
    wall_clock: Option<WallClock>,
    last_recorded: Instant,
}

impl Driver {
    pub fn new(agent: Arc<Agent>, sources: Sources, recorder: Option<Recorder>) -> Self {
        Self { agent, sources, recorder, wall_clock: None, last_recorded: clock::now() }
    }

    pub fn finish(mut self) {
        let agent = Arc::clone(&self.agent);
        let engine = agent.engine.lock();
        self.record(recording::until(engine.now()), &engine);
        self.recorder.into_iter().for_each(Recorder::finish);
    }

    pub async fn run(&mut self) {
        let mut batch = Vec::new();
        let mut planned = clock::now();
        let mut pace = Pace::default();
        loop {
            // Taken before the sources are drained, so no deadline passes while its news lies unread.
            let now = clock::now();
            batch.extend(self.clock_reading());
            if now - planned > OVERSLEPT {
                // What waited in a socket meanwhile gets the wrong time. The ring's records carry their own.
                batch.extend(
                    [Source::Runtime, Source::Api].map(|source| Observation { at: now, event: Event::Gap(source) }),
                );
            }
            self.sources.drain(&mut batch);
            batch.sort_by_key(|observation| observation.at);
            planned = self.turn(&batch, now);
            batch = Vec::new();
            self.agent.fed_until.send_replace(now);
            let rest = pace.rest_after_turn(now);
            let news = async {
                if !rest.is_zero() && !self.sources.has_backlog() {
                    tokio::time::sleep(rest).await;
                }
                self.sources.wait(planned - clock::now()).await
            };
            tokio::select! {
                observation = news => batch.extend(observation),
                () = self.agent.hurry.notified() => {}
            }
        }
    }

    /// Returns the time of the next turn.
    fn turn(&mut self, batch: &[Observation], now: Instant) -> Instant {
        let agent = Arc::clone(&self.agent);
        let mut engine = agent.engine.lock();
        for observation in batch {
            self.record(recording::observation(observation, &engine), &engine);
            engine.observe(observation);
        }
        engine.advance(now);
        let (outputs, deadline, mode) = (engine.take_outputs(), engine.next_deadline(), engine.pleg_mode());
        // Findings also open and close by the mere passing of time, which a replay must be told of.
        if outputs.iter().any(|output| matches!(output, Output::Finding(..)))
            || now - self.last_recorded > LONGEST_SILENCE
        {
            self.record(recording::until(engine.now()), &engine);
        }
        drop(engine);

        for observation in batch {
            debug!(observation = %serde_json::to_string(observation).unwrap_or_default());
        }
        self.agent.pleg_mode.send_if_modified(|known| std::mem::replace(known, mode) != mode);
        for output in outputs {
            self.carry_out(output);
        }
        deadline.map_or(now + LONGEST_SLEEP, |deadline| deadline.min(now + LONGEST_SLEEP))
    }

    fn record(&mut self, line: Vec<u8>, engine: &Engine) {
        self.last_recorded = engine.now();
        self.agent.history.lock().push(&line, engine);
        if let Some(recorder) = &mut self.recorder {
            recorder.push(line, engine, &self.agent);
        }
    }

    fn carry_out(&self, output: Output) {
        match output {
            Output::Sample(sample) => samples::record(&self.agent.metrics, sample),
            Output::Ask(query) => self.sources.ask(query),
            Output::Finding(change, finding) => {
                if change == Change::Opened {
                    self.agent.metrics.add(&FINDINGS, &[finding.kind.as_str()], 1.0);
                }
                logging::finding(change, &finding);
            }
            Output::Overflow => self.agent.lost(Stage::EngineTable, 1),
        }
    }

    /// The wall clock, if the engine's idea of it is out of date.
    fn clock_reading(&mut self) -> Option<Observation> {
        let (before, wall, after) = (clock::now(), clock::wall(), clock::now());
        let error = CLOCK_ERROR_SECONDS + (after - before).as_secs_f64();
        if self.wall_clock.is_some_and(|known| wall.seconds_after(known.at(before)).abs() <= error) {
            return None;
        }
        self.wall_clock = Some(WallClock::reading(wall, before));
        Some(Observation { at: before, event: Event::Clock(wall) })
    }
}
