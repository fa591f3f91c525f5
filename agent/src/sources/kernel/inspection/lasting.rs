//! Tells what lasts from what one look has caught in passing, such as an `fsync` or the `runc` of a probe.

use std::{collections::BTreeSet, thread, time::Duration};

use parking_lot::Mutex;
use plegwatch_engine::Pid;

/// Most waits are over by the first of these looks. A busy disk takes longer, and so does a slow reader of logs.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(10), Duration::from_millis(30), Duration::from_millis(90), Duration::from_millis(370)];
const MAX_MARKS: usize = 1024;

/// A thread, and a number that changes when it moves on.
pub type Mark = (Pid, u64);

/// What has lasted before. A thread that is stuck for good would otherwise hold up every inspection.
#[derive(Default)]
pub struct Lasting(Mutex<BTreeSet<Mark>>);

impl Lasting {
    /// Parts the suspects into those whose mark stays, and the others. One without a mark has gone.
    pub fn part<T>(&self, suspects: Vec<T>, mark: impl Fn(&T) -> Option<Mark>) -> (Vec<T>, Vec<T>) {
        let mut marks: Vec<_> = suspects.iter().map(&mark).collect();
        for pause in PAUSES {
            if marks.iter().flatten().all(|first| self.0.lock().contains(first)) {
                break;
            }
            thread::sleep(pause);
            for (first, suspect) in marks.iter_mut().zip(&suspects) {
                *first = first.filter(|first| mark(suspect) == Some(*first));
            }
        }
        let mut known = self.0.lock();
        if known.len() > MAX_MARKS {
            known.clear();
        }
        known.extend(marks.iter().flatten());
        let mut marks = marks.into_iter();
        suspects.into_iter().partition(|_| marks.next().flatten().is_some())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn what_moves_or_goes_by_the_last_look_has_passed_and_what_has_lasted_is_not_awaited_again() {
        let (lasting, looks) = (Lasting::default(), Cell::new(0));
        let mark = |name: &&str| match *name {
            "stuck" => {
                looks.update(|looks| looks + 1);
                Some((Pid(1), 0))
            }
            "slow" => Some((Pid(2), u64::from(looks.get() > PAUSES.len()))),
            _ => (looks.get() < 3).then_some((Pid(3), 0)),
        };
        assert_eq!(lasting.part(vec!["stuck", "slow", "ending"], mark), (vec!["stuck"], vec!["slow", "ending"]));
        // Another pod's inspection comes between.
        lasting.part(Vec::new(), mark);
        looks.set(0);
        assert_eq!((lasting.part(vec!["stuck"], mark), looks.get()), ((vec!["stuck"], vec![]), 1));
    }
}
