//! Where the driver's results go: the history, the recording, the metrics, the log and Events. None makes it wait.

use std::sync::Arc;

use plegwatch_engine::{Change, Engine, Finding, Observation, Sample, explain::ExitView};
use plegwatch_metrics::catalogue::{ENDS, FINDINGS};
use plegwatch_recording as recording;
use tracing::debug;

use super::{driver::Sinks, recorder::Recorder, samples};
use crate::{
    events::Events,
    logging,
    state::{Agent, Stage},
};

pub struct Outlets {
    agent: Arc<Agent>,
    recorder: Option<Recorder>,
    events: Option<Events>,
}

impl Outlets {
    pub fn new(agent: Arc<Agent>, recorder: Option<Recorder>, events: Option<Events>) -> Self {
        Self { agent, recorder, events }
    }

    /// Waits a moment for the recording to reach the disk.
    pub fn finish(self) {
        self.recorder.into_iter().for_each(Recorder::finish);
    }

    fn record(&mut self, line: Vec<u8>, engine: &Engine) {
        self.agent.history.lock().push(&line, engine);
        if let Some(recorder) = &mut self.recorder {
            recorder.push(line, engine, &self.agent);
        }
    }
}

impl Sinks for Outlets {
    fn observation(&mut self, observation: &Observation, engine: &Engine) {
        self.record(recording::observation(observation, engine), engine);
        debug!(observation = %serde_json::to_string(observation).unwrap_or_default());
    }

    fn time_passed(&mut self, engine: &Engine) {
        self.record(recording::until(engine.now()), engine);
    }

    fn sample(&mut self, sample: Sample) {
        samples::record(&self.agent.metrics, sample);
    }

    fn finding(&mut self, change: Change, finding: &Finding) {
        if change == Change::Opened {
            self.agent.metrics.add(&FINDINGS, &[finding.kind.as_str()], 1.0);
        }
        logging::finding(change, finding);
        self.events.iter().for_each(|events| events.finding(finding));
    }

    fn ended(&mut self, exit: &ExitView) {
        self.agent.metrics.add(&ENDS, &[exit.death.reason.as_str()], 1.0);
        logging::ended(exit);
        self.events.iter().for_each(|events| events.ended(exit));
    }

    fn lost(&mut self, stage: Stage) {
        self.agent.lost(stage, 1);
    }
}
