//! The node's pods as of one version. It outlasts a connection, so that a watch can resume with no listing.

use std::collections::BTreeMap;

use plegwatch_engine::{ApiEvent, ApiPod, PodUid};

use super::pod::{Pod, PodList};

/// Any version will do, so the server answers from its cache and not from etcd.
pub const ANY_VERSION: &str = "0";

pub struct View {
    pub version: String,
    /// Whose pods they are. `None` until they have been listed.
    pub node: Option<String>,
    pods: BTreeMap<PodUid, ApiPod>,
}

impl Default for View {
    fn default() -> Self {
        Self { version: ANY_VERSION.to_owned(), node: None, pods: BTreeMap::new() }
    }
}

impl View {
    pub fn of(node: &str, listing: PodList) -> Self {
        let pods = listing.items.into_iter().map(Pod::reduce).map(|pod| (pod.uid.clone(), pod)).collect();
        Self { version: listing.metadata.resource_version, node: Some(node.to_owned()), pods }
    }

    pub fn put(&mut self, pod: Pod) -> ApiEvent {
        let pod = self.advance_to(pod);
        self.pods.insert(pod.uid.clone(), pod.clone());
        ApiEvent::Pod(pod)
    }

    pub fn remove(&mut self, pod: Pod) -> ApiEvent {
        let pod = self.advance_to(pod).uid;
        self.pods.remove(&pod);
        ApiEvent::Deleted { pod }
    }

    /// After a gap the engine doubts each pod until it hears of it again, whether or not it has changed.
    pub fn as_listing(&self) -> impl Iterator<Item = ApiEvent> {
        let end = ApiEvent::Listed { pods: self.pods.keys().cloned().collect() };
        self.pods.values().cloned().map(ApiEvent::Pod).chain([end])
    }

    fn advance_to(&mut self, pod: Pod) -> ApiPod {
        self.version.clone_from(&pod.metadata.resource_version);
        pod.reduce()
    }
}
