//! The part of a pod's record that one run of the agent passes to the next.

use std::collections::{BTreeMap, VecDeque};

use super::{
    World, history::History, pod::Pod, progress::Refusals, spans::Spans, stage::Stage, threads::ThreadSnapshot,
};
use crate::{
    names::{ContainerId, PodName, PodUid, Workload},
    observation::RaisedEvent,
    time::Instant,
};

#[derive(Default)]
pub struct Past {
    pub name: Option<PodName>,
    pub workload: Option<Workload>,
    pub last_seen: Instant,
    pub stage: Stage,
    pub stage_since: Instant,
    pub spans: Spans,
    pub events: VecDeque<(Instant, RaisedEvent)>,
    pub refusals: Option<Refusals>,
    pub deleted: Option<Instant>,
    pub had_shim_alone: bool,
    /// What was left of a pod that had gone.
    pub remains: Option<ThreadSnapshot>,
    pub history: History,
    /// The containers that the kubelet had set about stopping.
    pub stops: BTreeMap<ContainerId, (Instant, Option<String>)>,
}

impl World {
    pub fn past_of(&self, uid: &PodUid, Pod { name, workload, progress, history, .. }: &Pod) -> Past {
        let mut history = history.clone();
        self.containers_of(uid)
            .filter(|run| !run.life.death_noted)
            .filter_map(|run| self.end_of(run))
            .for_each(|end| history.add(end));
        let running = self.containers_of(uid).filter(|run| run.life.is_running());
        Past {
            name: name.clone(),
            workload: workload.clone(),
            last_seen: progress.spans.unwatched.map_or(self.now, |(last_seen, _)| last_seen),
            stage: progress.stage,
            stage_since: progress.stage_since,
            spans: progress.spans.clone(),
            events: progress.events.clone(),
            refusals: progress.refusals.clone(),
            deleted: progress.deleted,
            had_shim_alone: progress.had_shim_alone,
            remains: progress.inspection.clone().filter(|_| progress.gone.is_some()),
            history,
            stops: running.filter_map(|run| Some((run.id, run.stopping.clone()?))).collect(),
        }
    }
}
