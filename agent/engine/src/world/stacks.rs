//! The looks that were taken at the kubelet's goroutines.

use super::{Answered, World};
use crate::{
    names::PodUid,
    observation::{Goroutine, Stack},
    time::Instant,
};

/// The looks that were taken at one goroutine.
#[derive(Default)]
pub struct Samples {
    pub latest: Answered,
    /// The latest that could be read, and when it was asked for.
    pub stack: Option<(Instant, Stack)>,
    /// Since when each of those has shown it at work.
    pub busy_since: Option<Instant>,
    /// When one of them last showed it at work on something else than the one before.
    pub moved_on: Instant,
}

impl Samples {
    pub fn add(&mut self, answered: Answered, of: &Goroutine, stack: Option<&Stack>) {
        self.latest = answered;
        let Some(stack) = stack else { return };
        if self.busy(Instant::default()).is_some_and(|before| before.activity() != stack.activity()) {
            self.moved_on = answered.asked;
        }
        self.busy_since = (!stack.is_idle(of)).then(|| self.busy_since.unwrap_or(answered.asked));
        self.stack = Some((answered.asked, stack.clone()));
    }

    /// Its stack, if it was at work when it was last seen, and that was not before `since`.
    pub fn busy(&self, since: Instant) -> Option<&Stack> {
        let (asked, stack) = self.stack.as_ref()?;
        (self.busy_since.is_some() && *asked >= since).then_some(stack)
    }

    pub fn was_idle(&self, since: Instant) -> bool {
        self.busy_since.is_none() && self.stack.as_ref().is_some_and(|(asked, _)| *asked >= since)
    }
}

impl World {
    pub fn samples(&self, of: &Goroutine) -> Option<&Samples> {
        match of {
            Goroutine::Worker(uid) => self.pods.get(uid).map(|pod| &pod.progress.worker),
            Goroutine::SyncLoop => Some(&self.loops.sync),
            Goroutine::StatusWorker => Some(&self.loops.status),
            Goroutine::Heartbeat(beat) => Some(&self.node_state.pulse(*beat).samples),
        }
    }

    /// The stack of the pod's worker, if it was seen at work in a sync that has not ended since.
    pub fn worker_stack(&self, uid: &PodUid) -> Option<&Stack> {
        let pod = self.pods.get(uid)?;
        pod.progress.worker.busy(pod.read_at.unwrap_or_default().max(pod.progress.sync_ended))
    }
}
