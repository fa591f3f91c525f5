//! Which PLEG is at work. The feature gate cannot say: after five stream errors the kubelet falls back for good.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{output::Pleg, time::Instant};

/// The Evented PLEG ticks every 5 s.
const TICKS_OVERDUE: Duration = Duration::from_secs(7);

/// Stream errors force relists too, but the fifth ends the Evented PLEG.
const RELISTS_THAT_MEAN_GENERIC: u32 = 5;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlegWatch {
    pub mode: Option<Pleg>,
    gate: Option<bool>,
    was_evented: bool,
    pub last_tick: Option<Instant>,
    /// When the attach or the last sign of the Evented PLEG was, and the relists since.
    quiet: (Instant, u32),
}

impl PlegWatch {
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
        }
    }

    pub fn fell_back(&self) -> bool {
        self.mode == Some(Pleg::Generic) && (self.was_evented || self.gate == Some(true))
    }
}
