//! The few fields of a pod that the plugin reads. The rest is skipped as it is parsed.

use std::collections::BTreeMap;

use serde::Deserialize;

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
    pub deletion_timestamp: Option<String>,
    pub owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "plegwatch.io/reader")]
    pub reader: Option<String>,
}

#[derive(Deserialize)]
pub struct Owner {
    pub kind: String,
    pub name: String,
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
struct Condition {
    #[serde(rename = "type")]
    name: String,
    status: String,
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    #[serde(rename = "containerID")]
    id: Option<String>,
    state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Reason>,
    terminated: Option<Reason>,
}

#[derive(Deserialize)]
struct Reason {
    reason: Option<String>,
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
