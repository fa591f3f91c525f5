//! The node's pods as of one version. It outlasts a connection, so that a watch can resume with no listing.
//!
//! A cluster keeps 12,500 finished pods by default, and they may all be on one node. Only the latest are followed. Of
//! the others the view keeps a hash, so that one can be read again when someone asks about it.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher as _},
};

use anyhow::{Result, ensure};
use plegwatch_engine::{ApiEvent, ApiPod, PodUid};

use super::{pod::Pod, reply::Excess};

/// Any version will do, so the server answers from its cache and not from etcd.
pub const ANY_VERSION: &str = "0";

/// Bytes are those of what is kept of a pod, as JSON: about 600 with one container.
const UNFINISHED: Load = Load { pods: 2048, bytes: 3 << 20 };
const FINISHED: Load = Load { pods: 256, bytes: 512 << 10 };
const MAX_SET_ASIDE: usize = 100_000;

#[derive(Clone, Copy, Default)]
struct Load {
    pods: usize,
    bytes: usize,
}

impl Load {
    fn fits(self, limit: Self) -> bool {
        self.pods <= limit.pods && self.bytes <= limit.bytes
    }
}

struct Followed {
    pod: ApiPod,
    bytes: usize,
    /// The pod with the lowest is set aside first.
    recency: u64,
}

pub struct View {
    pub version: String,
    /// Whose pods they are. `None` until they have been listed.
    pub node: Option<String>,
    followed: BTreeMap<PodUid, Followed>,
    unfinished: Load,
    finished: Load,
    finished_by_recency: BTreeSet<(u64, PodUid)>,
    /// The hashes of each one's name and UID.
    set_aside: BTreeSet<(u64, u64)>,
    /// Those that the engine follows, and has yet to be told are set aside.
    untold: Vec<PodUid>,
}

impl Default for View {
    fn default() -> Self {
        Self {
            version: ANY_VERSION.to_owned(),
            node: None,
            followed: BTreeMap::new(),
            unfinished: Load::default(),
            finished: Load::default(),
            finished_by_recency: BTreeSet::new(),
            set_aside: BTreeSet::new(),
            untold: Vec::new(),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn key(pod: &ApiPod) -> (u64, u64) {
    (hash(&pod.name.name), hash(&pod.uid))
}

fn is_finished(pod: &ApiPod) -> bool {
    pod.summary.phase.is_terminal()
}

impl View {
    /// Takes a pod of a listing. Those come by name, so their versions say which have changed last.
    pub fn add(&mut self, pod: Pod) -> Result<()> {
        let recency = pod.metadata.resource_version.parse().unwrap_or_default();
        self.follow(pod.reduce(), recency)?;
        self.untold.clear();
        Ok(())
    }

    /// Takes the place of an earlier listing, whose pods the engine may still have.
    pub fn succeed(&mut self, earlier: Self) {
        let pods = earlier.followed.into_values().map(|followed| followed.pod);
        self.untold = pods.filter(|pod| self.set_aside.contains(&key(pod))).map(|pod| pod.uid).collect();
        self.untold.extend(earlier.untold);
    }

    /// `None` for a pod that stays set aside, or the deletion of thousands would pass through the engine.
    pub fn put(&mut self, pod: Pod) -> Result<Option<ApiEvent>> {
        let pod = self.advance_to(pod);
        if is_finished(&pod) && self.set_aside.contains(&key(&pod)) { Ok(None) } else { self.take_up(pod).map(Some) }
    }

    /// `None` for a pod that was set aside.
    pub fn remove(&mut self, pod: Pod) -> Option<ApiEvent> {
        let pod = self.advance_to(pod);
        self.release(&pod.uid);
        (!self.set_aside.remove(&key(&pod))).then_some(ApiEvent::Deleted { pod: pod.uid })
    }

    pub fn has_set_aside(&self, name: &str) -> bool {
        self.set_aside.range((hash(name), 0)..=(hash(name), u64::MAX)).next().is_some()
    }

    /// Follows a pod again that was read past the watch. `None` unless it was set aside.
    pub fn recall(&mut self, pod: ApiPod) -> Option<ApiEvent> {
        (is_finished(&pod) && self.set_aside.contains(&key(&pod))).then(|| self.take_up(pod).ok())?
    }

    pub fn take_set_aside(&mut self) -> Vec<ApiEvent> {
        self.untold.drain(..).map(|pod| ApiEvent::SetAside { pod }).collect()
    }

    /// After a gap the engine doubts each pod until it hears of it again, whether or not it has changed.
    pub fn as_listing(&mut self) -> Vec<ApiEvent> {
        let mut events = self.take_set_aside();
        events.extend(self.followed.values().map(|followed| ApiEvent::Pod(followed.pod.clone())));
        events.push(ApiEvent::Listed { pods: self.followed.keys().cloned().collect() });
        events
    }

    pub fn count(&self) -> usize {
        self.followed.len() + self.set_aside.len()
    }

    fn advance_to(&mut self, pod: Pod) -> ApiPod {
        self.version.clone_from(&pod.metadata.resource_version);
        pod.reduce()
    }

    fn take_up(&mut self, pod: ApiPod) -> Result<ApiEvent> {
        let newest = self.finished_by_recency.last().map_or(0, |(recency, _)| recency.saturating_add(1));
        // A view that lacks a pod cannot be resumed.
        self.follow(pod.clone(), newest).inspect_err(|_| self.node = None)?;
        Ok(ApiEvent::Pod(pod))
    }

    fn follow(&mut self, pod: ApiPod, recency: u64) -> Result<()> {
        self.release(&pod.uid);
        self.set_aside.remove(&key(&pod));
        self.untold.retain(|uid| *uid != pod.uid);
        let bytes = serde_json::to_vec(&pod)?.len();
        let load = if is_finished(&pod) { &mut self.finished } else { &mut self.unfinished };
        *load = Load { pods: load.pods + 1, bytes: load.bytes + bytes };
        self.finished_by_recency.extend(is_finished(&pod).then(|| (recency, pod.uid.clone())));
        self.followed.insert(pod.uid.clone(), Followed { pod, bytes, recency });

        while !self.finished.fits(FINISHED)
            && let Some((_, oldest)) = self.finished_by_recency.pop_first()
        {
            let released = self.release(&oldest);
            self.set_aside.extend(released.as_ref().map(key));
            self.untold.push(oldest);
        }
        let excess = |what: &str| Excess(format!("{what}, which is more than the agent follows: delete some"));
        ensure!(self.unfinished.pods <= UNFINISHED.pods, excess("over 2,048 have not finished"));
        ensure!(self.unfinished.fits(UNFINISHED), excess("the statuses of those that have not finished exceed 3 MiB"));
        ensure!(self.set_aside.len() + self.finished.pods <= MAX_SET_ASIDE, excess("over 100,000 have finished"));
        Ok(())
    }

    fn release(&mut self, uid: &PodUid) -> Option<ApiPod> {
        let Followed { pod, bytes, recency } = self.followed.remove(uid)?;
        let load = if is_finished(&pod) { &mut self.finished } else { &mut self.unfinished };
        *load = Load { pods: load.pods - 1, bytes: load.bytes - bytes };
        self.finished_by_recency.remove(&(recency, uid.clone()));
        Some(pod)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(number: usize, phase: &str) -> Pod {
        let text = number.to_string();
        let metadata = json!({ "uid": text, "name": format!("pod-{number}"), "resourceVersion": text });
        serde_json::from_value(json!({ "metadata": metadata, "status": { "phase": phase } })).unwrap()
    }

    fn uid(number: usize) -> PodUid {
        PodUid::new(&number.to_string())
    }

    /// Pod 0 runs, and the others have failed. They come newest first.
    fn listed(failed: usize) -> View {
        let mut view = View::default();
        (0..=failed).rev().for_each(|n| view.add(pod(n, if n == 0 { "Running" } else { "Failed" })).unwrap());
        view
    }

    #[test]
    fn every_running_pod_is_followed_and_of_the_finished_the_latest() {
        let mut view = listed(1000);
        let mut expected: Vec<_> = (1001 - FINISHED.pods..=1000).chain([0]).map(uid).collect();
        expected.sort();
        assert_eq!((view.as_listing().pop(), view.count()), (Some(ApiEvent::Listed { pods: expected }), 1001));

        assert!(view.put(pod(0, "Failed")).unwrap().is_some());
        assert_eq!(view.take_set_aside(), [ApiEvent::SetAside { pod: uid(1001 - FINISHED.pods) }]);
    }

    #[test]
    fn a_pod_that_is_set_aside_comes_back_if_it_is_asked_for_or_runs_and_goes_in_silence() {
        let mut view = listed(1000);
        assert!(view.has_set_aside("pod-1") && !view.has_set_aside("pod-1000"));
        assert!(view.recall(pod(1, "Failed").reduce()).is_some() && !view.has_set_aside("pod-1"));
        assert_eq!(view.recall(pod(2000, "Failed").reduce()), None);
        assert!(view.put(pod(2, "Running")).unwrap().is_some());
        assert_eq!((view.put(pod(3, "Failed")).unwrap(), view.remove(pod(3, "Failed"))), (None, None));
        assert_eq!((view.remove(pod(1, "Failed")), view.count()), (Some(ApiEvent::Deleted { pod: uid(1) }), 999));
    }

    #[test]
    fn a_new_listing_does_not_make_a_pod_that_it_sets_aside_seem_deleted() {
        let mut view = listed(FINISHED.pods + 1);
        view.succeed(listed(FINISHED.pods));
        assert_eq!(view.as_listing()[0], ApiEvent::SetAside { pod: uid(1) });
    }

    #[test]
    fn a_view_is_refused_at_each_limit_and_not_before() {
        for (phase, limit) in [("Pending", UNFINISHED.pods), ("Failed", MAX_SET_ASIDE)] {
            let (mut view, model) = (View::default(), pod(0, phase).reduce());
            let refused = (0..=limit).position(|n| {
                view.untold.clear();
                view.take_up(ApiPod { uid: uid(n), ..model.clone() }).is_err_and(|error| error.is::<Excess>())
            });
            assert_eq!(refused, Some(limit));
        }
        let large = |n| ApiPod { mirror_uid: Some("x".repeat(1 << 20)), ..pod(n, "Running").reduce() };
        let mut view = View::default();
        assert_eq!((0..4).position(|n| view.take_up(large(n)).is_err()), Some(2));
    }
}
