//! A bounded table of workloads, which keeps those that weigh most.

use std::collections::BTreeMap;

use plegwatch_wire::Workload;

/// The namespace and the workload.
pub type Key = (Option<String>, Option<Workload>);

pub trait Row: Default {
    fn count(&self) -> u64;
    fn weight(&self) -> f64;
}

pub struct Ranking<R> {
    rows: BTreeMap<Key, R>,
    limit: usize,
    /// What the rows that were dropped had counted.
    unranked: u64,
}

impl<R: Row> Ranking<R> {
    pub fn new(limit: usize) -> Self {
        Self { rows: BTreeMap::new(), limit, unranked: 0 }
    }

    pub fn row(&mut self, key: Key) -> &mut R {
        // The room above the limit lets a newcomer gain weight before it is judged.
        if self.rows.len() >= 2 * self.limit {
            self.rows = self.take_heaviest().into_iter().collect();
        }
        self.rows.entry(key).or_default()
    }

    /// The heaviest first, and what the others had counted.
    pub fn finish(mut self) -> (Vec<(Key, R)>, u64) {
        (self.take_heaviest(), self.unranked)
    }

    fn take_heaviest(&mut self) -> Vec<(Key, R)> {
        let mut rows: Vec<_> = std::mem::take(&mut self.rows).into_iter().collect();
        rows.sort_by(|(_, one), (_, other)| other.weight().total_cmp(&one.weight()));
        self.unranked += rows.drain(self.limit.min(rows.len())..).map(|(_, row)| row.count()).sum::<u64>();
        rows
    }
}

/// Whether an end or a start of `workload` counts. `unassigned` counts those of which that cannot be told.
pub fn admits(wanted: Option<&Workload>, workload: Option<&Workload>, unassigned: &mut u64) -> bool {
    *unassigned += u64::from(workload.is_none());
    wanted.is_none_or(|wanted| workload.is_some_and(|workload| workload.includes(wanted)))
}
