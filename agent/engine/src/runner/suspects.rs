//! The faults that have no finding yet, and which of them has to wait for which.

use std::{collections::BTreeMap, time::Duration};

use super::{
    causes::{self, Case},
    ledger::{Key, Onset, has_any_on},
};
use crate::{detectors::Status, names::PodUid, subject::Subject, time::Instant, world::World};

/// How long a finding waits for its likely cause to be reported first, so that one cause alerts once.
const CAUSE_FIRST: Duration = Duration::from_secs(30);

/// The same, where that cause has been out of view meanwhile, as during a restart of the kubelet.
const CAUSE_FIRST_AT_MOST: Duration = Duration::from_secs(90);

pub struct Suspect {
    pub onset: Onset,
    pub pod: Option<PodUid>,
    pub deadline: Instant,
}

impl Suspect {
    fn as_case<'a>(&'a self, key: &'a Key) -> Case<'a> {
        Case { key, onset: self.onset, pod: self.pod.as_ref(), cause: None }
    }
}

#[derive(Default)]
pub struct Suspects {
    pub in_view: BTreeMap<Key, Suspect>,
    /// Their sources have gone down. They may yet explain another.
    out_of_view: BTreeMap<Key, Suspect>,
}

impl Suspects {
    pub fn has(&self, key: &Key) -> bool {
        self.in_view.contains_key(key) || self.out_of_view.contains_key(key)
    }

    pub fn has_any_on(&self, subject: &Subject) -> bool {
        has_any_on(&self.in_view, subject) || has_any_on(&self.out_of_view, subject)
    }

    /// Ends the suspicion until the check renews it, and returns whether there was one.
    pub fn set_aside(&mut self, key: &Key, status: &Status<'_>, world: &World) -> bool {
        let (seen, hidden) = (self.in_view.remove(key), self.out_of_view.remove(key));
        let was_suspect = seen.is_some() || hidden.is_some();
        let kept = match status {
            Status::Fine { .. } => None,
            _ if !world.coverage.has_all(key.1.detector().needs) => seen.or(hidden),
            // A source that is back takes a moment to show it again.
            Status::Unknown | Status::UnknownUntil(_) => hidden,
            Status::Suspect(..) | Status::Faulty(_) => None,
        };
        self.out_of_view.extend(kept.map(|suspect| (key.clone(), suspect)));
        was_suspect
    }

    /// Until when `effect` waits for the finding of a likely cause. `None` if it need not.
    pub fn awaited_until(&self, key: &Key, effect: &Suspect, world: &World) -> Option<Instant> {
        let latest = effect.deadline + CAUSE_FIRST_AT_MOST;
        // In one direction only, or two findings would wait for each other.
        let rank = |(subject, kind): &Key| (*kind, matches!(subject, Subject::Node(_)));
        let may_explain = |(other, cause): &(&Key, &Suspect)| {
            rank(other) > rank(key) && causes::explains(cause.as_case(other), effect.as_case(key))
        };
        let limit_for = |((_, kind), cause): (&Key, &Suspect)| {
            let needs = kind.detector().needs;
            let limit = world.coverage.postponed(needs, cause.onset.since, effect.deadline + CAUSE_FIRST).min(latest);
            (cause.deadline < limit).then_some(if world.coverage.has_all(needs) { limit } else { latest })
        };
        let causes = self.in_view.iter().chain(&self.out_of_view).filter(may_explain);
        causes.filter_map(limit_for).max().filter(|limit| world.now < *limit)
    }
}
