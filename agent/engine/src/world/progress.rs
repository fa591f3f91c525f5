//! What has been seen of a pod's way from its binding to its removal.

use std::{collections::VecDeque, time::Duration};

use super::{
    spans::Spans,
    stacks::Samples,
    stage::Stage,
    steps::{Cleanups, Step},
    threads::ThreadSnapshot,
};
use crate::{
    names::ContainerId,
    observation::{ExitStatus, Method, Process, RaisedEvent, SignalSent},
    time::Instant,
};

const EVENTS_KEPT: usize = 12;
const SHIM_DEATHS_KEPT: usize = 16;

#[derive(Default)]
pub struct Progress {
    /// These two are the open span.
    pub stage: Stage,
    pub stage_since: Instant,
    pub spans: Spans,
    /// Its worker's latest.
    pub step: Option<Step>,
    pub last_call_ended: Instant,
    pub cleanups: Cleanups,
    /// The kubelet has shown that it knows of the pod.
    pub is_heard_of: bool,
    pub sync_ended: Instant,
    pub worker: Samples,
    pub inspection: Option<ThreadSnapshot>,
    /// The latest of each different one, the oldest first.
    pub events: VecDeque<(Instant, RaisedEvent)>,
    pub refusals: Option<Refusals>,
    /// When the API first showed it terminating or gone.
    pub deleted: Option<Instant>,
    /// A census found its shim and no container, so it may have been deleted before the agent came.
    pub had_shim_alone: bool,
    /// Since when neither the API nor any container has been left of it.
    pub gone: Option<Instant>,
    /// The oldest first.
    pub shim_deaths: VecDeque<ShimDeath>,
    pub overwrites: Option<Overwrites>,
}

impl Progress {
    pub fn raised(&mut self, event: &RaisedEvent, at: Instant) {
        self.events.retain(|(_, earlier)| earlier != event);
        if self.events.len() >= EVENTS_KEPT {
            // What repeats, such as a failing probe, must not push out why the pod is being stopped.
            let is_repeated = |reason: &str| self.events.iter().filter(|(_, other)| other.reason == reason).count() > 1;
            let oldest = self.events.iter().position(|(_, earlier)| is_repeated(&earlier.reason));
            self.events.remove(oldest.unwrap_or(0));
        }
        self.events.push_back((at, event.clone()));
    }

    pub fn shim_died(&mut self, death: ShimDeath) {
        self.shim_deaths.retain(|earlier| earlier.container != death.container);
        if self.shim_deaths.len() >= SHIM_DEATHS_KEPT {
            self.shim_deaths.pop_front();
        }
        self.shim_deaths.push_back(death);
    }

    /// That of the container's conmon, or of the shim that it shares with its pod.
    pub fn shim_death(&self, id: ContainerId) -> Option<&ShimDeath> {
        self.shim_deaths.iter().rfind(|death| death.container.is_none_or(|served| served == id))
    }

    pub fn last_event(&self, fits: impl Fn(&RaisedEvent) -> bool) -> Option<(Instant, &RaisedEvent)> {
        self.events.iter().rev().find(|(_, event)| fits(event)).map(|(at, event)| (*at, event))
    }
}

/// A call for the pod that the runtime has refused in each of its latest syncs.
#[derive(Clone)]
pub struct Refusals {
    pub method: Method,
    pub error: Option<String>,
    pub count: u32,
    pub first: Instant,
    pub last: Instant,
}

impl Refusals {
    /// A worker backs off for up to 15 s, so this is two tries missed.
    pub const BROKEN_AFTER: Duration = Duration::from_secs(45);
}

impl Default for Refusals {
    fn default() -> Self {
        let never = Instant::default();
        Self { method: Method::RunPodSandbox, error: None, count: 0, first: never, last: never }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShimDeath {
    pub at: Instant,
    /// `None` for a shim that served the whole pod.
    pub container: Option<ContainerId>,
    pub shim: Process,
    pub status: ExitStatus,
    pub last_signal: Option<SignalSent>,
}

/// The times in a row that another field manager has taken the Ready condition over.
#[derive(Clone, Default)]
pub struct Overwrites {
    pub manager: String,
    pub count: u32,
    pub first: Instant,
    pub last: Instant,
}

impl Overwrites {
    /// A kubelet takes up to 10 s to write Ready back, and only then can it be taken over again.
    pub fn broken_after(stale_after: Duration) -> Duration {
        (stale_after * 3 / 2).max(Duration::from_secs(30))
    }
}
