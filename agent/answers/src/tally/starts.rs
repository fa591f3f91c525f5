//! Starts by workload and stage.

use plegwatch_wire::{StageTimes, Start, StartTally, Times, Workload, WorkloadStarts};

use super::{
    ranking::{Ranking, Row, admits},
    times,
};

const SLOWEST_KEPT: usize = 20;

/// Takes single starts, and the tallies of nodes.
pub struct StartSum {
    ranking: Ranking<WorkloadStarts>,
    /// All but its `workloads`.
    rest: StartTally,
}

impl Row for WorkloadStarts {
    fn count(&self) -> u64 {
        times::count(&self.times)
    }

    fn weight(&self) -> f64 {
        times::total(&self.times)
    }
}

impl StartSum {
    pub fn new(ranked: usize) -> Self {
        Self { ranking: Ranking::new(ranked), rest: StartTally::default() }
    }

    pub fn count(&mut self, start: Start, wanted: Option<&Workload>) {
        if !admits(wanted, start.workload.as_ref(), &mut self.rest.unassigned) {
            return;
        }
        let pod = format!("{}/{}", start.namespace, start.pod);
        for time in &start.stages {
            self.add_to_stage(&time.stage, &times::one(time.seconds, &pod));
        }
        let times = times::one(start.seconds, &pod);
        times::add(&mut self.rest.times, &times);
        self.add_to_workload(WorkloadStarts {
            namespace: start.namespace.clone(),
            workload: start.workload.as_ref().map(Workload::whole),
            times,
            stage_seconds: start.stages.iter().map(|time| (time.stage.clone(), time.seconds)).collect(),
            ..WorkloadStarts::default()
        });
        self.keep_if_slow(start);
    }

    pub fn add(&mut self, tally: StartTally) {
        self.rest.unranked += tally.unranked;
        self.rest.unassigned += tally.unassigned;
        times::add(&mut self.rest.times, &tally.times);
        tally.stages.iter().for_each(|stage| self.add_to_stage(&stage.stage, &stage.times));
        tally.workloads.into_iter().for_each(|workload| self.add_to_workload(workload));
        tally.slowest.into_iter().for_each(|start| self.keep_if_slow(start));
    }

    pub fn finish(self) -> StartTally {
        let (rows, unranked) = self.ranking.finish();
        let workloads = rows.into_iter().map(|((namespace, workload), row)| WorkloadStarts {
            namespace: namespace.unwrap_or_default(),
            workload,
            ..row
        });
        StartTally { workloads: workloads.collect(), unranked: self.rest.unranked + unranked, ..self.rest }
    }

    fn add_to_stage(&mut self, stage: &str, more: &Times) {
        let stages = &mut self.rest.stages;
        let place = stages.binary_search_by(|known| known.stage.as_str().cmp(stage)).unwrap_or_else(|place| {
            stages.insert(place, StageTimes { stage: stage.into(), ..StageTimes::default() });
            place
        });
        times::add(&mut stages[place].times, more);
    }

    fn add_to_workload(&mut self, more: WorkloadStarts) {
        let row = self.ranking.row((Some(more.namespace), more.workload));
        times::add(&mut row.times, &more.times);
        for (stage, seconds) in more.stage_seconds {
            *row.stage_seconds.entry(stage).or_default() += seconds;
        }
    }

    fn keep_if_slow(&mut self, start: Start) {
        let slowest = &mut self.rest.slowest;
        let place = slowest.partition_point(|kept| (kept.seconds, &start.pod) > (start.seconds, &kept.pod));
        slowest.insert(place, start);
        slowest.truncate(SLOWEST_KEPT);
    }
}
