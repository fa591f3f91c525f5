//! A pod over time: how its containers have ended, and when it has lost Ready.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::ends::{End, Reason, RecentEnds};
use crate::time::Instant;

/// A pod that has gone wrong twice within this time is not well, even while it is up.
pub const LATELY: Duration = Duration::from_secs(600);

pub const LOSSES_KEPT: usize = 32;

#[derive(Clone, Default)]
pub struct History {
    pub ends: RecentEnds,
    /// Of all its ends, by container.
    pub counts: BTreeMap<(String, Reason), u32>,
    pub ready_losses: VecDeque<Instant>,
    pub was_ready: bool,
    pub ready_since: Option<Instant>,
}

impl History {
    pub fn add(&mut self, end: End) {
        if self.ends.iter().all(|known| known.id != end.id) {
            let count = self.counts.entry((end.container.clone(), end.diagnosis.reason)).or_default();
            *count = count.saturating_add(1);
            self.ends.add(end);
        }
    }

    pub fn lost_ready(&mut self, at: Instant) {
        if self.ready_losses.len() >= LOSSES_KEPT {
            self.ready_losses.pop_front();
        }
        self.ready_losses.push_back(at);
    }

    /// Puts an earlier run of the agent's before this one's.
    pub fn inherit(&mut self, earlier: Self) {
        let own = std::mem::replace(self, earlier);
        own.ends.0.into_iter().for_each(|end| self.add(end));
        own.ready_losses.into_iter().for_each(|at| self.lost_ready(at));
        self.was_ready |= own.was_ready;
    }
}
