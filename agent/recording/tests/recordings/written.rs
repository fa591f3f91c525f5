//! Recordings in the present format, written from the samples' observations as an agent would write them.

use std::time::Duration;

use plegwatch_engine::{Engine, Finding, Observation};
use plegwatch_recording as recording;

use crate::{DEMO, STALL, entries, replay};

/// One run of an agent over a sample's observations.
pub struct Run {
    beginning: String,
    /// For each observation, the snapshot before it and its own line.
    steps: Vec<(String, String)>,
    until: String,
    pub findings: Vec<Finding>,
}

impl Run {
    pub fn over(sample: &str) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let mut engine = Engine::new(Duration::from_secs(10));
        let mut steps = Vec::new();
        for stored in entries(sample, "observation") {
            let observation: Observation = serde_json::from_value(stored).unwrap();
            steps.push((text(recording::snapshot(&engine)), text(recording::observation(&observation, &engine))));
            engine.observe(&observation);
        }
        let replayed = replay(sample).unwrap();
        engine.advance(replayed.engine.now());
        Self {
            beginning: text(recording::beginning(&replayed.node)),
            steps,
            until: text(recording::until(engine.now())),
            findings: engine.findings().into_iter().cloned().collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// The file that holds the observations from `start` up to `end`.
    pub fn file(&self, start: usize, end: usize) -> String {
        let lines: String = self.steps[start..end].iter().map(|(_, line)| line.as_str()).collect();
        let until = if end == self.len() { &self.until } else { "" };
        format!("{}{}{lines}{until}", self.beginning, self.steps[start].0)
    }
}

pub fn findings_of(recording: &str) -> Vec<Finding> {
    replay(recording).unwrap().findings().into_iter().cloned().collect()
}

#[test]
fn a_replay_from_any_snapshot_ends_as_the_replay_from_the_start_does() {
    for run in [DEMO, STALL].map(Run::over) {
        assert!(run.findings.len() >= 3);
        let whole = replay(&run.file(0, run.len())).unwrap().engine;
        for start in 0..run.len() {
            let file = run.file(start, run.len());
            assert!(file.starts_with("plegwatch recording 2\n"));
            let replayed = replay(&file).unwrap();
            assert_eq!(replayed.findings(), Vec::from_iter(&run.findings), "from observation {start}");
            assert_eq!(replayed.engine.explain_node(whole.now()), whole.explain_node(whole.now()), "from {start}");
        }
    }
}
