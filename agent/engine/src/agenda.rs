//! When each subject is next looked at, so that a quiet container costs nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{ledger::Subject, time::Instant};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Instant, Subject)>", into = "Vec<(Instant, Subject)>")]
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

impl From<Vec<(Instant, Subject)>> for Agenda {
    fn from(items: Vec<(Instant, Subject)>) -> Self {
        let mut agenda = Self::default();
        for (due, subject) in items {
            agenda.set(subject, Some(due));
        }
        agenda
    }
}

impl From<Agenda> for Vec<(Instant, Subject)> {
    fn from(agenda: Agenda) -> Self {
        agenda.by_time.into_iter().collect()
    }
}
