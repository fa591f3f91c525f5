//! When each subject is next looked at, so that a quiet container costs nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::{ledger::Subject, time::Instant};

#[derive(Default)]
pub struct Agenda {
    by_time: BTreeSet<(Instant, Subject)>,
    by_subject: BTreeMap<Subject, Instant>,
}

impl Agenda {
    pub fn set(&mut self, subject: Subject, due: Option<Instant>) {
        if let Some(earlier) = self.by_subject.remove(&subject) {
            self.by_time.remove(&(earlier, subject.clone()));
        }
        if let Some(due) = due {
            self.by_subject.insert(subject.clone(), due);
            self.by_time.insert((due, subject));
        }
    }

    pub fn first(&self) -> Option<&(Instant, Subject)> {
        self.by_time.first()
    }
}
