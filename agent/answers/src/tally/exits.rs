//! Ends by workload, reason and shortage.

use std::{
    cmp::Reverse,
    collections::HashSet,
    hash::{BuildHasher as _, RandomState},
};

use plegwatch_engine::Reason;
use plegwatch_wire::{Death, Exit, ExitTally, ReasonExits, Workload, WorkloadExits};

use super::{
    RANKED_ON_A_NODE,
    ranking::{Ranking, Row, admits},
};

/// Adds up the tallies of nodes.
pub struct ExitSum {
    ranking: Ranking<Vec<ReasonExits>>,
    /// All but its `workloads`.
    rest: ExitTally,
}

/// Counts one node's ends.
pub struct ExitCounter {
    wanted: Option<Workload>,
    sum: ExitSum,
    /// The containers that have completed, by a hash of their pod and their name.
    completed: HashSet<u64>,
    hasher: RandomState,
}

impl Row for Vec<ReasonExits> {
    fn count(&self) -> u64 {
        self.iter().map(|row| row.count).sum()
    }

    fn weight(&self) -> f64 {
        self.count() as f64
    }
}

impl ExitSum {
    pub fn new(ranked: usize) -> Self {
        Self { ranking: Ranking::new(ranked), rest: ExitTally::default() }
    }

    pub fn add(&mut self, tally: ExitTally) {
        self.rest.unranked += tally.unranked;
        self.rest.routine += tally.routine;
        self.rest.unassigned += tally.unassigned;
        tally.latest.into_iter().for_each(|exit| self.note_latest(exit));
        for WorkloadExits { namespace, workload, reasons, .. } in tally.workloads {
            let rows = self.ranking.row((namespace, workload));
            reasons.into_iter().for_each(|row| add_row(rows, row));
        }
    }

    pub fn finish(self) -> ExitTally {
        let (rows, unranked) = self.ranking.finish();
        let workloads = rows.into_iter().map(|((namespace, workload), mut reasons)| {
            reasons.sort_by_cached_key(|row| (Reverse((row.count, row.short_of.clone())), row.reason.clone()));
            WorkloadExits { namespace, workload, count: reasons.count(), reasons, ..WorkloadExits::default() }
        });
        ExitTally { workloads: workloads.collect(), unranked: self.rest.unranked + unranked, ..self.rest }
    }

    /// For a sum that is all of one node. Each end that it keeps then names that node.
    pub fn finish_on(self, node: &str) -> ExitTally {
        let mut tally = self.finish();
        tally.latest.iter_mut().for_each(|exit| exit.node = Some(node.into()));
        for row in tally.workloads.iter_mut().flat_map(|workload| &mut workload.reasons) {
            (row.nodes, row.latest.node) = (1, Some(node.into()));
        }
        tally
    }

    fn note_latest(&mut self, exit: Exit) {
        if self.rest.latest.as_ref().is_none_or(|latest| is_later(&exit, latest)) {
            self.rest.latest = Some(exit);
        }
    }
}

impl ExitCounter {
    pub fn new(wanted: Option<Workload>) -> Self {
        Self { wanted, sum: ExitSum::new(RANKED_ON_A_NODE), completed: HashSet::new(), hasher: RandomState::new() }
    }

    pub fn count(&mut self, exit: Exit) {
        if !admits(self.wanted.as_ref(), exit.death.workload.as_ref(), &mut self.sum.rest.unassigned) {
            return;
        }
        if self.is_routine(&exit) {
            self.sum.rest.routine += 1;
        } else {
            let Death { workload, reason, short_of, .. } = &exit.death;
            let short_of = short_of.first().map(|shortage| shortage.resource.clone());
            let row = ReasonExits {
                reason: reason.clone(),
                short_of,
                count: 1,
                latest: exit.clone(),
                ..ReasonExits::default()
            };
            add_row(self.sum.ranking.row((exit.namespace.clone(), workload.as_ref().map(Workload::whole))), row);
        }
        self.sum.note_latest(exit);
    }

    pub fn finish(self, node: &str) -> ExitTally {
        self.sum.finish_on(node)
    }

    /// A container that completes again in the same pod is in a crash loop, whatever its code.
    fn is_routine(&mut self, Exit { pod_uid, death, .. }: &Exit) -> bool {
        let is_again = death.reason == Reason::Completed.as_str()
            && !self.completed.insert(self.hasher.hash_one((pod_uid, &death.container)));
        crate::reasons::is_ordinary(&death.reason) && !death.grace_ran_out && death.short_of.is_empty() && !is_again
    }
}

fn add_row(rows: &mut Vec<ReasonExits>, more: ReasonExits) {
    let Some(row) = rows.iter_mut().find(|row| row.reason == more.reason && row.short_of == more.short_of) else {
        return rows.push(more);
    };
    row.count += more.count;
    row.nodes += more.nodes;
    if is_later(&more.latest, &row.latest) {
        row.latest = more.latest;
    }
}

/// Times in UTC compare as text. The node decides a tie, so that the order of the answers changes nothing.
fn is_later(one: &Exit, other: &Exit) -> bool {
    (&one.death.at, &one.node) > (&other.death.at, &other.node)
}
