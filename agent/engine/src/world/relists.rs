//! The PLEG's relists, and since when a successful one has been owed.

use std::time::Duration;

use super::World;
use crate::{
    names::Source,
    observation::{Method, Verb},
    time::Instant,
    world::pleg::Pleg,
};

/// The Generic PLEG rests for a second between relists.
const RELIST_OVERDUE: Duration = Duration::from_secs(2);

/// Under the Evented PLEG a failed relist is not tried again for 300 s, which is no stall.
const STILL_FAILING: Duration = Duration::from_secs(10);

/// A kubelet that has just started has other things to do first.
const START_UP: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Relists {
    /// When the probes went on this kubelet.
    pub attached: Instant,
    pub last_success: Option<Instant>,
    pub last_end: Instant,
    /// When the first of an unbroken run of failures began.
    pub failing_since: Option<Instant>,
    pub failures: u32,
    pub failing_call: Option<Method>,
    pub error: Option<String>,
    pub under_way_since: Option<Instant>,
    /// The kubelet before this one was owing a relist since then.
    pub inherited: Option<Instant>,
    pub slow_answers: SlowAnswers,
}

/// Status calls that took long enough to be seen under way, and then succeeded, one after another.
#[derive(Clone, Copy, Default)]
pub struct SlowAnswers {
    pub count: u32,
    pub took: Duration,
    pub last: Instant,
}

impl SlowAnswers {
    pub fn add(&mut self, began: Instant, at: Instant) {
        if began > self.last + self.each().saturating_mul(3) {
            *self = Self::default();
        }
        *self = Self { count: self.count.saturating_add(1), took: self.took.saturating_add(at - began), last: at };
    }

    pub fn each(self) -> Duration {
        self.took.checked_div(self.count).unwrap_or_default()
    }

    /// Until then, with no further answer, the runtime is taken to be slow and not stuck.
    pub fn going_until(self) -> Instant {
        if self.count > 1 { self.last + self.each().saturating_mul(3) } else { Instant::default() }
    }
}

impl Relists {
    pub fn ended(&mut self, began: Instant, succeeded: bool, at: Instant) {
        if succeeded {
            *self = Self {
                attached: self.attached,
                last_success: Some(at),
                slow_answers: self.slow_answers,
                ..Self::default()
            };
        } else if self.failing_since.is_some() && began - self.last_end < STILL_FAILING {
            self.failures = self.failures.saturating_add(1);
        } else {
            (self.failing_since, self.failures) = (Some(began), 1);
        }
        (self.last_end, self.under_way_since) = (at, None);
    }

    pub fn under_way(&mut self, began: Option<Instant>) {
        self.under_way_since = began.filter(|began| *began >= self.last_end);
    }

    pub fn call_failed(&mut self, method: Method, error: Option<&String>) {
        if method.verb() == Verb::List {
            (self.failing_call, self.error) = (Some(method), error.cloned());
        }
    }

    /// Until then, a kubelet that has shown no relist may merely be starting.
    pub fn started_up_by(&self) -> Instant {
        let has_shown_one = self.last_end > self.attached || self.under_way_since.is_some();
        if has_shown_one { self.attached } else { self.attached + START_UP }
    }
}

impl World {
    /// Since when the PLEG has owed a sign of work. While all is well, that lies in the future.
    pub fn relist_owed_since(&self) -> Instant {
        let (relists, pleg) = (&self.relists, &self.pleg);
        let silence = match (pleg.mode, relists.last_success) {
            (Some(Pleg::Evented), _) => pleg.next_tick_by().max(relists.last_end + RELIST_OVERDUE),
            (Some(Pleg::Generic), Some(success)) => success + RELIST_OVERDUE,
            (_, Some(success)) => pleg.next_tick_by().max(success + RELIST_OVERDUE),
            (_, None) => pleg.next_tick_by().max(relists.started_up_by()),
        };
        // Relists that were lost with a full ring may have succeeded. One that is seen to be unfinished has not.
        let is_whole = self.coverage.has_watched_since(Source::Kubelet, relists.last_end);
        let silence = Some(silence).filter(|_| is_whole || relists.under_way_since.is_none());
        let latest = relists.under_way_since.unwrap_or(self.now);
        let failing = relists.failing_since.filter(|_| latest - relists.last_end < STILL_FAILING);
        let inherited = relists.inherited.filter(|_| pleg.mode != Some(Pleg::Evented) || failing.is_some());
        [silence, failing, relists.under_way_since, inherited].into_iter().flatten().min().unwrap_or(Instant::NEVER)
    }
}
