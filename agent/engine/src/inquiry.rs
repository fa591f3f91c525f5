//! One question to one source, asked no more often than it needs to be.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{context::Context, output::Query, time::Instant};

/// Longer than any source's own deadline: a question that is unanswered by then was dropped.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inquiry {
    outstanding: Option<Instant>,
    /// When the question behind the latest answer was put, and when that answer came.
    latest: Option<(Instant, Instant)>,
}

impl Inquiry {
    pub fn answered(&mut self, asked: Instant, at: Instant) {
        self.outstanding = None;
        self.latest = Some((asked, at));
    }

    pub fn answered_at(&self) -> Option<Instant> {
        self.latest.map(|(_, at)| at)
    }

    pub fn has_answer_since(&self, since: Instant) -> bool {
        self.latest.is_some_and(|(asked, _)| asked >= since)
    }

    pub fn ask_at(&mut self, due: Instant, query: impl FnOnce() -> Query, cx: &mut Context) {
        let due = self.outstanding.map_or(due, |asked| due.max(asked + GIVE_UP_AFTER));
        if cx.reached(due) {
            self.outstanding = Some(cx.now);
            cx.ask(query());
            cx.reached(cx.now + GIVE_UP_AFTER);
        }
    }

    /// Whether there is an answer to a question put at `since` or later. If not, it asks.
    pub fn is_fresh(&mut self, since: Instant, query: impl FnOnce() -> Query, cx: &mut Context) -> bool {
        let fresh = self.has_answer_since(since);
        if !fresh {
            self.ask_at(since, query, cx);
        }
        fresh
    }

    /// Like [`Self::is_fresh`], but an answer goes off after `shelf_life`.
    pub fn is_recent(
        &mut self,
        since: Instant,
        shelf_life: Duration,
        query: impl FnOnce() -> Query,
        cx: &mut Context,
    ) -> bool {
        let expired = self.answered_at().map(|at| at + shelf_life).filter(|expiry| cx.reached(*expiry));
        self.is_fresh(expired.map_or(since, |expiry| expiry.max(since)), query, cx)
    }
}
