//! The few fields of a pod that the plugin reads. The rest is skipped as it is parsed.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

/// An agent counts a pod's failures for ten minutes. The rest allows for this machine's clock.
const UNSETTLED_FOR: SignedDuration = SignedDuration::from_mins(15);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub generation: i64,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "plegwatch.io/reader")]
    pub reader: Option<String>,
    #[serde(rename = "deployment.kubernetes.io/revision")]
    pub revision: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    controller: Option<bool>,
}

/// What the API says of a pod's place in its workload.
#[derive(Default)]
pub struct Standing {
    pub owner: Option<Owner>,
    /// Of a StatefulSet or a DaemonSet.
    pub revision: Option<String>,
    pub created: Option<String>,
    pub is_ready: bool,
    pub has_ended: bool,
    /// It has lately become Ready, or had a container end.
    pub has_changed: bool,
    /// It has changed, is not Ready, or is being deleted.
    pub is_unsettled: bool,
    pub trouble: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: Option<String>,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub containers: Vec<Container>,
}

#[derive(Deserialize)]
pub struct Container {
    pub name: String,
    #[serde(default)]
    pub ports: Vec<Port>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub name: Option<String>,
    pub container_port: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    last_transition_time: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    #[serde(rename = "containerID")]
    id: Option<String>,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Reason>,
    terminated: Option<Reason>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reason {
    reason: Option<String>,
    finished_at: Option<String>,
}

impl Metadata {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }
}

impl Pod {
    /// Its UID, and its containers' IDs without the runtime's name.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let containers = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        containers.filter_map(|container| container.id.as_deref()?.rsplit('/').next()).chain([&*self.metadata.uid])
    }

    /// A word such as `Pending` or `CrashLoopBackOff`, unless it runs.
    pub fn trouble(&self) -> Option<&str> {
        let mut states = self.status.container_statuses.iter().map(|container| &container.state);
        let reason = states.find_map(|state| state.waiting.as_ref().or(state.terminated.as_ref())?.reason.as_deref());
        reason.or(Some(&*self.status.phase).filter(|phase| *phase != "Running"))
    }

    pub fn is_troubled(&self) -> bool {
        let is_ready = self.status.conditions.iter().any(|it| it.name == "Ready" && it.status == "True");
        !is_ready && self.status.phase != "Succeeded"
    }

    pub fn standing(&self) -> Standing {
        let Status { conditions, container_statuses, init_container_statuses, phase } = &self.status;
        let ready = conditions.iter().find(|it| it.name == "Ready" && it.status == "True");
        let states =
            container_statuses.iter().chain(init_container_statuses).flat_map(|it| [&it.state, &it.last_state]);
        let ends = states.filter_map(|state| state.terminated.as_ref()?.finished_at.as_ref());
        let mut changes =
            ends.chain(ready.and_then(|it| it.last_transition_time.as_ref())).flat_map(|time| time.parse());
        let has_changed = changes.any(|time| Timestamp::now().duration_since(time) < UNSETTLED_FOR);
        Standing {
            owner: self.metadata.controller().cloned(),
            revision: self.metadata.labels.get("controller-revision-hash").cloned(),
            created: self.metadata.creation_timestamp.clone(),
            is_ready: ready.is_some(),
            has_ended: self.has_ended(),
            has_changed,
            is_unsettled: self.is_troubled()
                || self.metadata.deletion_timestamp.is_some()
                || (has_changed && phase != "Succeeded"),
            trouble: self.trouble().or(self.is_troubled().then_some("not Ready")).map(str::to_owned),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    /// Its node, or why it has none.
    pub fn node(&self) -> Result<String, String> {
        self.spec.node_name.clone().ok_or_else(|| {
            let scheduled = self.status.conditions.iter().find(|condition| condition.name == "PodScheduled");
            let why = scheduled.and_then(|condition| condition.message.as_deref());
            why.unwrap_or("the scheduler has not placed it").to_owned()
        })
    }
}
