//! The questions that are on their way, so that none is put more often than it needs to be.

use std::time::Duration;

use super::Review;
use crate::{output::Output, query::Query, table::Lookup, time::Instant};

/// Longer than any source's own deadline: a question that is unanswered by then was dropped.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

/// Each call to podresources counts against a limit that all of its clients share.
const BETWEEN_LISTINGS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Queries {
    asked: Lookup<Query, Instant>,
    next_sweep: Instant,
}

impl Queries {
    /// Asks at `due`, or as soon after it as the source is up and the same question is no longer on its way.
    pub fn ask(&mut self, query: Query, mut due: Instant, review: &mut Review<'_>) {
        let (world, now) = (review.world, review.world.now);
        if !world.coverage.is_up(query.source()) {
            return;
        }
        let answer = world.answer_to(&query);
        if let Some(answer) = answer.filter(|_| query == Query::PodResources) {
            due = due.max(answer.at + BETWEEN_LISTINGS);
        }
        let key = match &query {
            Query::Runtime { id, .. } => Query::Runtime { id: *id, may_be_sandbox: false },
            other => other.clone(),
        };
        if let Some(asked) = self.asked.get(&key).filter(|asked| answer.is_none_or(|answer| answer.asked < **asked)) {
            due = due.max(*asked + GIVE_UP_AFTER);
        }
        if now < due {
            return review.alarm.set(due);
        }
        if now >= self.next_sweep {
            self.asked.retain(|_, asked| now < *asked + GIVE_UP_AFTER);
            self.next_sweep = now + GIVE_UP_AFTER;
        }
        self.asked.insert(key, now);
        review.alarm.set(now + GIVE_UP_AFTER);
        review.outputs.push(Output::Ask(query));
    }
}
