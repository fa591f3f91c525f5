//! What the engine knows of the present, in numbers.

use std::time::Duration;

use crate::{
    detectors::Kind,
    engine::Engine,
    names::{Layer, PodUid, Source},
    observation::{ProbeGroup, Verb},
    time::Instant,
    world::pleg::Pleg,
    world::{coverage::Need, stage::Stage, truth::Unjudged},
};

/// The driver gives the engine the time at least every two seconds.
const OLD_AFTER: Duration = Duration::from_secs(5);

impl Engine {
    /// For how long the engine has not been given the time, if that is too long to trust what it knows.
    pub fn stalled_for(&self, now: Instant) -> Option<Duration> {
        Some(now - self.world.now).filter(|age| *age > OLD_AFTER)
    }

    /// The age of the oldest kernel event that `layer` should know and does not.
    pub fn oldest_pending(&self, layer: Layer, now: Instant) -> Duration {
        let excused = |pod| layer == Layer::Api && self.world.pods.get(pod).is_some_and(|pod| pod.syncing);
        let waiting = self.world.containers.values().filter(|container| !excused(&container.pod));
        let oldest = waiting.filter_map(|container| self.world.seen_behind_since(container, layer)).min();
        oldest.map_or(Duration::ZERO, |oldest| now - oldest)
    }

    /// The age, across retries, of the kubelet's oldest unfinished call of this kind.
    pub fn oldest_call(&self, verb: Verb, now: Instant) -> Duration {
        self.world.calls.oldest(verb).map_or(Duration::ZERO, |began| now - began)
    }

    /// For how long relists have been hanging or failing.
    pub fn relist_age(&self, now: Instant) -> Duration {
        let is_watched = self.world.coverage.has(Need::Probes(ProbeGroup::Relists));
        if is_watched { now - self.world.relist_owed_since() } else { Duration::ZERO }
    }

    /// For how long the pod that has been longest in `stage` has been there.
    pub fn oldest_in_stage(&self, stage: Stage, now: Instant) -> Duration {
        let pods = self.world.pods.values().filter(|pod| pod.progress.stage == stage);
        pods.map(|pod| now - pod.progress.stage_since).max().unwrap_or_default()
    }

    /// Why each container that cannot be judged cannot.
    pub fn unjudged(&self) -> impl Iterator<Item = Unjudged> {
        self.world.containers.values().filter_map(|container| self.world.unjudged(container))
    }

    pub fn is_up(&self, source: Source) -> bool {
        self.world.coverage.is_up(source)
    }

    pub fn supports(&self, kind: Kind) -> bool {
        let detector = kind.detector();
        self.world.coverage.has_all(detector.needs) && self.world.coverage.has_all(detector.also_uses)
    }

    /// The detectors that this node cannot fully support now.
    pub fn blind(&self) -> Vec<Kind> {
        Kind::ALL.iter().copied().filter(|kind| !self.supports(*kind)).collect()
    }

    /// [`Self::blind`], for someone whose clock may be ahead of the engine's. A stalled engine finds nothing.
    pub fn blind_at(&self, now: Instant) -> Vec<Kind> {
        if self.stalled_for(now).is_some() { Kind::ALL.to_vec() } else { self.blind() }
    }

    /// `None` until it has been seen at work.
    pub fn pleg_mode(&self) -> Option<Pleg> {
        self.world.pleg.mode
    }

    pub fn pleg_fell_back(&self) -> bool {
        self.world.pleg.fell_back()
    }

    /// Whether the API is known to have no object for the pod.
    pub fn api_lacks(&self, uid: &PodUid) -> bool {
        let pod = self.world.pods.get(uid);
        let is_known = self.is_up(Source::Api) || pod.is_some_and(|pod| pod.progress.deleted.is_some());
        is_known && pod.is_none_or(|pod| pod.api.is_none())
    }

    pub fn tracked_containers(&self) -> usize {
        self.world.containers.len()
    }

    pub fn tracked_pods(&self) -> usize {
        self.world.pods.len()
    }
}
