//! Which PLEG is at work. The feature gate cannot say: after five stream errors the kubelet falls back for good.

use std::time::Duration;

use crate::{names::vocabulary, time::Instant};

vocabulary! {
    Pleg {
        Generic = "generic",
        Evented = "evented",
    }
}

/// The Evented PLEG ticks every 5 s.
const TICKS_OVERDUE: Duration = Duration::from_secs(7);

/// Stream errors force relists too, but the fifth ends the Evented PLEG.
const RELISTS_THAT_MEAN_GENERIC: u32 = 5;

const LONG_WAIT: Duration = Duration::from_secs(3);

/// A worker that returns this soon after a tick was woken by it.
const WAKE_UP: Duration = Duration::from_millis(500);

/// A pod with no cache entry waits for the tick on any kubelet, so single waits prove nothing.
const WAITS_THAT_ARE_A_PATTERN: usize = 3;
const PATTERN_WINDOW: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct PlegState {
    pub mode: Option<Pleg>,
    pub gate: Option<bool>,
    pub was_evented: bool,
    pub last_tick: Option<Instant>,
    /// It has written a pod's entry since the probes went on.
    pub has_written: bool,
    /// When the attach or the last sign of the Evented PLEG was, and the relists since.
    pub quiet: (Instant, u32),
    /// When each of the workers' long waits for the tick ended, and how long it was.
    pub tick_waits: Vec<(Instant, Duration)>,
    pub last_waiting_pod: Option<String>,
}

impl PlegState {
    pub fn new(gate: Option<bool>, at: Instant) -> Self {
        Self { gate, quiet: (at, 0), ..Self::default() }
    }

    pub fn event(&mut self, at: Instant) {
        self.mode = Some(Pleg::Evented);
        self.was_evented = true;
        self.quiet = (at, 0);
    }

    /// One tick alone may be the end of a relist that began before the attach.
    pub fn tick(&mut self, at: Instant) {
        self.quiet = (at, 0);
        if self.last_tick.replace(at).is_some() {
            self.event(at);
        }
    }

    pub fn relist(&mut self, at: Instant) {
        let (since, relists) = &mut self.quiet;
        *relists = relists.saturating_add(1);
        let could_be_evented = self.gate != Some(false) || self.was_evented;
        let long_enough = if could_be_evented {
            *relists >= RELISTS_THAT_MEAN_GENERIC && at - *since > TICKS_OVERDUE
        } else {
            *relists > 1
        };
        if long_enough {
            self.mode = Some(Pleg::Generic);
            self.tick_waits.clear();
        }
    }

    /// Returns whether the wait was a long one for the tick, and news.
    pub fn worker_waited(&mut self, began: Instant, at: Instant) -> bool {
        let woken_by_tick = self.last_tick.is_some_and(|tick| tick > began && at - tick <= WAKE_UP);
        let is_news =
            at - began > LONG_WAIT && woken_by_tick && self.mode == Some(Pleg::Evented) && !self.workers_keep_waiting();
        if is_news {
            self.tick_waits.retain(|(ended, _)| at - *ended <= PATTERN_WINDOW);
            self.tick_waits.push((at, at - began));
        }
        is_news
    }

    pub fn workers_keep_waiting(&self) -> bool {
        self.tick_waits.len() >= WAITS_THAT_ARE_A_PATTERN
    }

    /// By then an Evented PLEG would have ticked.
    pub fn next_tick_by(&self) -> Instant {
        self.quiet.0 + TICKS_OVERDUE
    }

    pub fn fell_back(&self) -> bool {
        self.mode == Some(Pleg::Generic) && (self.was_evented || self.gate == Some(true))
    }
}
