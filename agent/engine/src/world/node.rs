//! The node as the API has it, and the kubelet's heartbeat, which keeps that current.

use std::time::Duration;

use super::{Answered, World, coverage::Need, stacks::Samples};
use crate::{
    observation::{ApiNode, Beat, BeatOutcome, FilesSeen, NodeCondition},
    time::Instant,
};

/// The kubelet renews its lease, and looks at its status, this often by default. It gives a request as long.
pub const BEAT: Duration = Duration::from_secs(10);
/// A status that has not changed is sent this often.
const STATUS_REPORT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct NodeState {
    /// `None` while it is absent, or has not been read.
    pub api: Option<ApiNode>,
    /// Since when the API has been seen to lack it, or to show it as anything but Ready.
    pub unready_since: Option<Instant>,
    /// When another fault last explained that.
    pub excused_at: Instant,
    pub lease: Pulse,
    pub status: Pulse,
    pub files: Option<(Answered, FilesSeen)>,
}

#[derive(Default)]
pub struct Pulse {
    pub last_attempt: Option<Instant>,
    pub last_success: Option<Instant>,
    pub failing: Option<Failing>,
    /// Since the last attempt.
    pub samples: Samples,
}

#[derive(Clone, Copy, Default)]
pub struct Failing {
    pub since: Instant,
    pub last: Instant,
    pub count: u32,
    pub outcome: BeatOutcome,
}

impl Failing {
    /// The kubelet would have tried again by then.
    pub fn is_current_until(self) -> Instant {
        self.last + BEAT * 4
    }
}

impl Pulse {
    pub fn attempted(&mut self, outcome: BeatOutcome, at: Instant) {
        (self.last_attempt, self.samples) = (Some(at), Samples::default());
        if outcome == BeatOutcome::Renewed {
            (self.last_success, self.failing) = (Some(at), None);
            return;
        }
        let run = self.failing.filter(|run| at < run.is_current_until());
        let run = run.unwrap_or(Failing { since: at, ..Failing::default() });
        // A connection that is given up after a timeout fails the next request with no word of its own.
        let outcome = if outcome == BeatOutcome::Other { run.outcome } else { outcome };
        self.failing = Some(Failing { last: at, count: run.count.saturating_add(1), outcome, ..run });
    }
}

impl NodeState {
    pub fn pulse(&self, beat: Beat) -> &Pulse {
        if beat == Beat::Lease { &self.lease } else { &self.status }
    }

    pub fn pulse_mut(&mut self, beat: Beat) -> &mut Pulse {
        if beat == Beat::Lease { &mut self.lease } else { &mut self.status }
    }
}

impl ApiNode {
    pub fn condition(&self, name: &str) -> Option<&NodeCondition> {
        self.conditions.iter().find(|condition| condition.name == name)
    }
}

impl World {
    /// While it is in view.
    pub fn api_node(&self) -> Option<&ApiNode> {
        self.node_state.api.as_ref().filter(|_| self.coverage.has(Need::NodeObject))
    }

    /// From when the kubelet has made no attempt for so long that its goroutine is worth a look.
    pub fn beat_is_missed_from(&self, beat: Beat) -> Instant {
        let attached = self.relists.attached;
        let last = self.node_state.pulse(beat).last_attempt.filter(|last| *last > attached);
        let period = if beat == Beat::Status && last.is_some() { STATUS_REPORT } else { BEAT };
        last.unwrap_or(attached) + period + BEAT
    }

    pub fn failing_beat(&self, beat: Beat) -> Option<Failing> {
        self.node_state.pulse(beat).failing.filter(|run| self.now < run.is_current_until())
    }
}
