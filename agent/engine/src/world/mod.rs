//! The containers and pods that the engine knows of.

pub mod belief;
pub mod container;
pub mod life;
pub mod pod;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::{container::Container, pod::Pod};
use crate::{
    context::Context,
    ledger::About,
    names::{ContainerId, PodName, PodUid},
    output::Output,
};

/// Far above any real node, which has 110 pods by default.
const MAX_CONTAINERS: usize = 16_384;
const MAX_PODS: usize = 8192;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct World {
    pub containers: BTreeMap<ContainerId, Container>,
    pub pods: BTreeMap<PodUid, Pod>,
}

impl World {
    /// The pod's record, made if need be. `None` if the table is full.
    pub fn pod(&mut self, uid: &PodUid, cx: &mut Context) -> Option<&mut Pod> {
        if self.pods.len() >= MAX_PODS && !self.pods.contains_key(uid) {
            cx.outputs.push(Output::Overflow);
            return None;
        }
        let pod = self.pods.entry(uid.clone()).or_default();
        pod.touched = cx.now;
        Some(pod)
    }

    /// The container's record, made if need be. `None` if a table is full.
    pub fn container(&mut self, id: ContainerId, pod: &PodUid, cx: &mut Context) -> Option<&mut Container> {
        if !self.containers.contains_key(&id) {
            if self.containers.len() >= MAX_CONTAINERS {
                cx.outputs.push(Output::Overflow);
                return None;
            }
            self.pod(pod, cx)?.containers.insert(id);
        }
        Some(self.containers.entry(id).or_insert_with(|| Container::new(id, pod.clone(), cx.now)))
    }

    pub fn name_pod(&mut self, uid: &PodUid, name: Option<&PodName>) {
        if let (Some(pod), Some(name)) = (self.pods.get_mut(uid), name) {
            pod.name.get_or_insert_with(|| name.clone());
        }
    }

    pub fn remove_container(&mut self, id: ContainerId) -> Option<PodUid> {
        let pod = self.containers.remove(&id)?.pod;
        self.pods.get_mut(&pod)?.containers.remove(&id);
        Some(pod)
    }

    pub fn containers_of(&self, pod: &PodUid) -> impl Iterator<Item = &Container> {
        let ids = self.pods.get(pod).into_iter().flat_map(|pod| &pod.containers);
        ids.filter_map(|id| self.containers.get(id))
    }

    pub fn update_containers_of(&mut self, pod: &PodUid, mut update: impl FnMut(&mut Container)) {
        for id in self.pods.get(pod).into_iter().flat_map(|pod| &pod.containers) {
            if let Some(container) = self.containers.get_mut(id) {
                update(container);
            }
        }
    }

    /// The other runs of the same container of the same pod.
    pub fn namesakes<'a>(&'a self, container: &'a Container) -> impl Iterator<Item = &'a Container> {
        self.containers_of(&container.pod)
            .filter(|other| other.id != container.id && other.name().is_some() && other.role == container.role)
    }

    pub fn about_pod(&self, uid: &PodUid) -> About {
        let pod = self.pods.get(uid).and_then(|pod| pod.name.clone());
        About { pod_uid: Some(uid.clone()), pod, ..About::default() }
    }

    pub fn about(&self, container: &Container) -> About {
        About {
            container: container.name().map(str::to_owned),
            container_id: Some(container.id),
            ..self.about_pod(&container.pod)
        }
    }
}
