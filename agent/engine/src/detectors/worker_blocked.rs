//! `worker_blocked`: under the Evented PLEG, pod workers sit waiting for the cache-wide tick.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{About, Report, Subject},
    names::Layer,
    output::Pleg,
    pleg::PlegWatch,
    time::{Instant, Span},
};

const TOO_LONG: Duration = Duration::from_secs(3);

/// A worker that returns this soon after a tick was woken by it.
const WAKE_UP: Duration = Duration::from_millis(500);

/// A pod with no cache entry waits for the tick on any kubelet, so single waits prove nothing.
const WAITS_THAT_ARE_A_PATTERN: usize = 3;
const PATTERN_WINDOW: Duration = Duration::from_secs(3600);

const SUBJECT: Subject = Subject::Node(Layer::Cache);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerBlocked {
    /// When each of the latest long waits ended, and how long it was.
    waits: Vec<(Instant, Duration)>,
}

impl WorkerBlocked {
    pub fn waited(
        &mut self,
        began: Instant,
        at: Instant,
        pleg: &PlegWatch,
        about: impl Fn() -> About,
        cx: &mut Context,
    ) {
        let woken_by_tick = pleg.last_tick.is_some_and(|tick| tick > began && at - tick <= WAKE_UP);
        if at - began <= TOO_LONG || !woken_by_tick || pleg.mode != Some(Pleg::Evented) {
            return;
        }
        if cx.ledger.is_open(Kind::WorkerBlocked, &SUBJECT) {
            return;
        }
        self.waits.retain(|(ended, _)| at - *ended <= PATTERN_WINDOW);
        self.waits.push((at, at - began));
        if self.waits.len() < WAITS_THAT_ARE_A_PATTERN {
            return;
        }
        let longest = self.waits.iter().map(|(_, wait)| *wait).max().unwrap_or_default();
        let report = Report {
            layer: Layer::Cache,
            about: About::default(),
            summary: format!(
                "pod workers wait up to {} for the Evented PLEG's 5 s tick, which slows every pod start and deletion",
                Span(longest)
            ),
            evidence: json!({
                "waits_seconds": self.waits.iter().map(|(_, wait)| wait.as_millis() as f64 / 1e3).collect::<Vec<_>>(),
                "last_seen_on_pod": about().pod.map(|pod| pod.to_string()),
                "pleg_mode": Pleg::Evented,
            }),
            next_step: "No status is wrong. If pod start and deletion times matter here, turn the EventedPLEG feature \
                        gate off: under the Generic PLEG the same waits last at most about a second."
                .to_owned(),
        };
        cx.report(Kind::WorkerBlocked, SUBJECT, report);
    }

    /// The fault is in the kubelet's code, so an idle spell does not close it.
    pub fn review(&mut self, pleg: &PlegWatch, cx: &mut Context) {
        if pleg.mode != Some(Pleg::Evented) {
            self.waits.clear();
            cx.close(Kind::WorkerBlocked, &SUBJECT, "the Evented PLEG is no longer in use");
        }
    }
}
