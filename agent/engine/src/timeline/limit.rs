//! Keeps the timelines of a long history in bounded memory, for a replay inside the agent.

use std::collections::BTreeSet;

use super::Timelines;
use crate::{
    engine::Engine,
    names::{PodName, PodUid},
};

pub(super) struct Limit {
    pod: Option<PodName>,
    steps: usize,
    dropped_until: Option<String>,
}

impl Timelines {
    /// Keeps at least the latest `steps` of one pod, or of all, and never much over twice as many.
    pub fn limited(pod: Option<PodName>, steps: usize) -> Self {
        Self { limit: Some(Limit { pod, steps, dropped_until: None }), ..Self::default() }
    }

    /// The time of the latest step that was wanted and had to go.
    pub fn dropped_until(&self) -> Option<&str> {
        self.limit.as_ref()?.dropped_until.as_deref()
    }

    pub(super) fn keep_within_limit(&mut self, engine: &Engine) {
        if let Some(limit) = self.limit.as_mut().filter(|limit| self.daemons.len() >= 2 * limit.steps) {
            let dropped = self.daemons.drain(..limit.steps).map(|step| step.time).max();
            limit.dropped_until = limit.dropped_until.take().max(dropped);
        }
        let Some(limit) = self.limit.as_mut().filter(|limit| self.steps.len() >= 2 * limit.steps) else { return };
        let is_tracked = |uid: &PodUid| engine.world.pods.contains_key(uid);
        let is_named = |uid: &PodUid| limit.pod.is_some() && self.names.get(uid) == limit.pod.as_ref();
        // A pod's name may be learned after its first steps.
        let may_be_wanted = |uid: &PodUid| is_named(uid) || (!self.names.contains_key(uid) && is_tracked(uid));
        self.steps.retain(|step| limit.pod.is_none() || may_be_wanted(&step.pod_uid));
        let dropped = self.steps.drain(..self.steps.len().saturating_sub(limit.steps)).map(|step| step.time).max();

        let named = self.names.keys().filter(|uid| is_named(uid));
        let kept: BTreeSet<_> = self.steps.iter().map(|step| &step.pod_uid).chain(named).cloned().collect();
        limit.dropped_until = limit.dropped_until.take().max(dropped);
        let is_kept = |uid: &PodUid| kept.contains(uid) || is_tracked(uid);
        self.names.retain(|uid, _| is_kept(uid));
        self.phases.retain(|uid, _| is_kept(uid));
        self.stages.retain(|uid, _| is_kept(uid));
        self.readiness.retain(|uid, _| is_kept(uid));
        let shown: BTreeSet<_> = self.steps.iter().filter_map(|step| step.container_id).collect();
        self.containers.retain(|id, _| shown.contains(id) || engine.world.containers.contains_key(id));
        self.states.retain(|(id, _), _| self.containers.contains_key(id));
        self.slow_execs.retain(|id| self.containers.contains_key(id));
        while self.calls.len() > 2 * limit.steps {
            self.calls.pop_first();
        }
        let oldest = self.steps.first().map_or(u64::MAX, |step| step.number);
        self.runs.retain(|uid, runs| {
            runs.retain(|_, run| run.first_step >= oldest);
            kept.contains(uid)
        });
    }
}
