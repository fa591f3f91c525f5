//! When each subject is next looked at, so that a quiet container costs nothing.

use std::collections::BTreeSet;

use crate::{subject::Subject, table::Lookup, time::Instant};

#[derive(Default)]
pub struct Timers {
    by_time: BTreeSet<(Instant, Subject)>,
    by_subject: Lookup<Subject, Instant>,
}

impl Timers {
    pub fn set(&mut self, subject: Subject, due: Option<Instant>) {
        if self.by_subject.get(&subject).copied() == due {
            return;
        }
        if let Some(earlier) = self.by_subject.remove(&subject) {
            self.by_time.remove(&(earlier, subject.clone()));
        }
        if let Some(due) = due {
            self.by_subject.insert(subject.clone(), due);
            self.by_time.insert((due, subject));
        }
    }

    pub fn in_order(&self) -> impl Iterator<Item = &(Instant, Subject)> {
        self.by_time.iter()
    }

    pub fn first(&self) -> Option<&(Instant, Subject)> {
        self.by_time.first()
    }
}

/// Collects the earliest time at which the subject under review needs another look.
pub struct Alarm {
    now: Instant,
    pub due: Option<Instant>,
}

impl Alarm {
    pub fn new(now: Instant) -> Self {
        Self { now, due: None }
    }

    /// A time that has come already is ignored.
    pub fn set(&mut self, at: Instant) {
        if at > self.now && at != Instant::NEVER {
            self.due = Some(self.due.map_or(at, |due| due.min(at)));
        }
    }
}
