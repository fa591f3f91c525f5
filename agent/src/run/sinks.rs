//! Where the driver's results go: the history, the disks, the metrics, the log and Events. None makes it wait.

use std::sync::Arc;

use plegwatch_engine::{
    Change, Engine, Finding, Observation, Sample,
    explain::{ExitView, StartView},
};
use plegwatch_metrics::catalogue::{ENDS, FINDINGS};
use plegwatch_recording as recording;
use tracing::debug;

use super::{disks::Disks, driver::Sinks, samples};
use crate::{
    clock,
    events::Events,
    logging,
    state::{Agent, Stage},
};

pub struct AgentSinks {
    agent: Arc<Agent>,
    disks: Disks,
    events: Option<Events>,
}

impl AgentSinks {
    pub fn new(agent: Arc<Agent>, disks: Disks, events: Option<Events>) -> Self {
        Self { agent, disks, events }
    }

    /// Waits a moment for the disks.
    pub fn finish(self) {
        self.disks.finish();
    }

    fn record(&mut self, line: Vec<u8>, engine: &Engine) {
        self.agent.history.lock().push(&line, engine);
    }
}

impl Sinks for AgentSinks {
    fn observation(&mut self, observation: &Observation, engine: &Engine) {
        self.record(recording::observation(observation, engine), engine);
        self.disks.observed(&observation.event);
        debug!(observation = %serde_json::to_string(observation).unwrap_or_default());
    }

    fn time_passed(&mut self, engine: &Engine) {
        self.record(recording::until(engine.now()), engine);
    }

    fn sample(&mut self, sample: Sample) {
        samples::record(&self.agent.metrics, sample);
    }

    fn finding(&mut self, change: Change, finding: &Finding) {
        self.disks.finding(finding);
        if change == Change::Opened {
            self.agent.metrics.add(&FINDINGS, &[finding.kind.as_str()], 1.0);
        }
        logging::finding(change, finding);
        self.events.iter().for_each(|events| events.finding(finding));
    }

    fn ended(&mut self, exit: &ExitView) {
        self.agent.metrics.add(&ENDS, &[exit.death.reason.as_str()], 1.0);
        self.agent.workloads.lock().ended(exit, clock::now());
        self.disks.ended(exit);
        logging::ended(exit);
        self.events.iter().for_each(|events| events.ended(exit));
    }

    fn started(&mut self, start: &StartView) {
        self.agent.workloads.lock().started(start, clock::now());
        self.disks.started(start);
    }

    fn lost(&mut self, stage: Stage) {
        self.agent.lost(stage, 1);
    }

    fn turn_ended(&mut self) {
        self.disks.turn_ended();
    }
}
