//! The kubelet's loops that serve the whole node, and the work that waits for them.

use std::collections::BTreeSet;

use super::{World, stacks::Samples};
use crate::{
    names::{ContainerId, Layer, PodUid},
    observation::ApiPod,
    time::Instant,
};

/// Fewer pods than this may each have a trouble of their own.
pub const BACKLOG: usize = 3;

#[derive(Default)]
pub struct Loops {
    pub sync: Samples,
    pub status: Samples,
    /// When a worker last began a sync, which the sync loop must have handed it.
    pub last_dispatch: Instant,
    /// When the kubelet last showed that it has heard of a pod that it had not.
    pub last_taken_on: Instant,
    /// Kept as sets, so that a look at the node does not go through every pod.
    pub unseen: BTreeSet<PodUid>,
    /// The containers whose news the kubelet has synced, and the API does not show.
    pub unpublished: BTreeSet<ContainerId>,
}

impl World {
    /// Just before a successful relist is noted. If that ends a stall, a sync loop that has paused or waited for the
    /// runtime meanwhile takes some seconds to notice, and only the time from now on is its own.
    pub fn excuse_sync_loop(&mut self, at: Instant) {
        let stack = self.loops.sync.busy(Instant::default());
        let was_held_up = stack.is_some_and(|stack| !stack.is_in_sync_loop() || stack.waits_for_runtime());
        if was_held_up && at - self.relist_owed_since() >= self.slack() {
            self.loops.sync.busy_since = Some(at);
        }
    }

    /// The pods that the kubelet has not heard of, each since when.
    pub fn unseen_pods(&self) -> impl Iterator<Item = (Instant, &ApiPod)> {
        let unseen = self.loops.unseen.iter().filter_map(|uid| self.pods.get(uid));
        unseen.filter_map(|pod| Some((pod.progress.stage_since, pod.api.as_ref()?)))
    }

    /// How many pods the kubelet has not heard of, if they are many and it is still taking others on.
    pub fn backlog(&self) -> Option<usize> {
        let is_moving =
            self.loops.last_taken_on > Instant::default() && self.now - self.loops.last_taken_on < self.slack();
        Some(self.loops.unseen.len()).filter(|pods| is_moving && *pods >= BACKLOG)
    }

    /// Since when the oldest status that the kubelet has queued has been owed, and for how many pods one is.
    pub fn status_backlog(&self) -> Option<(Instant, usize)> {
        let (mut oldest, mut pods) = (Instant::NEVER, BTreeSet::new());
        for container in self.loops.unpublished.iter().filter_map(|id| self.containers.get(id)) {
            if let (Some(behind), Some(synced)) = (self.seen_behind_since(container, Layer::Api), container.synced) {
                oldest = oldest.min(behind.max(synced));
                pods.insert(&container.pod);
            }
        }
        (!pods.is_empty()).then_some((oldest, pods.len()))
    }
}
