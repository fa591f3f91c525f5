//! The few fields of a pod that are read. Its spec, and all annotations but one, are skipped by the parser.

use plegwatch_engine::{ApiContainer, ApiPod, Phase, PodName, PodSummary, PodUid, ReportedEnd, State};
use serde::{Deserialize, de::IgnoredAny};

const MAX_MESSAGE_CHARS: usize = 512;

#[derive(Deserialize)]
pub struct PodList {
    pub metadata: Metadata,
    #[serde(default)]
    pub items: Vec<Pod>,
}

#[derive(Clone, Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub resource_version: String,
    uid: String,
    name: String,
    namespace: String,
    deletion_timestamp: Option<IgnoredAny>,
    annotations: Annotations,
}

#[derive(Clone, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.hash")]
    config_hash: Option<String>,
    /// Ordinary pods can carry a copy of the hash. Only a mirror can carry this.
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: String,
    message: String,
    qos_class: String,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    #[serde(rename = "containerID")]
    container_id: String,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Clone, Default, Deserialize)]
struct ContainerState {
    running: Option<IgnoredAny>,
    terminated: Option<Terminated>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    #[serde(rename = "containerID")]
    container_id: String,
    exit_code: i32,
    reason: String,
}

impl Terminated {
    fn end(&self) -> ReportedEnd {
        ReportedEnd { exit_code: self.exit_code, reason: bounded(&self.reason) }
    }
}

fn bounded(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARS).collect()
}

impl Pod {
    pub fn reduce(self) -> ApiPod {
        let Self { metadata, status } = self;
        let static_uid = metadata.annotations.config_hash.filter(|_| metadata.annotations.mirror.is_some());
        let lists = [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses];

        ApiPod {
            uid: PodUid::new(static_uid.as_ref().unwrap_or(&metadata.uid)),
            mirror_uid: static_uid.map(|_| metadata.uid),
            name: PodName { namespace: metadata.namespace, name: metadata.name },
            terminating: metadata.deletion_timestamp.is_some(),
            guaranteed: status.qos_class == "Guaranteed",
            summary: PodSummary {
                phase: Phase::ALL
                    .iter()
                    .copied()
                    .find(|phase| phase.as_str() == status.phase)
                    .unwrap_or(Phase::Unknown),
                reason: bounded(&status.reason),
                message: bounded(&status.message),
            },
            containers: lists.into_iter().flatten().flat_map(ContainerStatus::runs).collect(),
            invented_ends: lists.into_iter().flatten().filter_map(ContainerStatus::invented_end).collect(),
        }
    }
}

impl ContainerStatus {
    fn invented_end(&self) -> Option<(String, ReportedEnd)> {
        let mut ends = self.state.terminated.iter().chain(&self.last_state.terminated);
        ends.find(|ended| ended.container_id.is_empty()).map(|ended| (self.name.clone(), ended.end()))
    }

    /// The present run and the one before it. In a crash loop's back-off, both fields name the same run.
    fn runs(&self) -> Vec<ApiContainer> {
        let run = |url: &str, state, ended: Option<&Terminated>| {
            Some(ApiContainer {
                id: url.split_once("://")?.1.parse().ok()?,
                name: self.name.clone(),
                state,
                end: ended.map(Terminated::end),
            })
        };
        let last =
            self.last_state.terminated.as_ref().and_then(|ended| run(&ended.container_id, State::Exited, Some(ended)));
        let present = match &self.state {
            ContainerState { running: Some(_), .. } => run(&self.container_id, State::Running, None),
            ContainerState { terminated: Some(ended), .. } => run(&self.container_id, State::Exited, Some(ended)),
            _ => run(&self.container_id, State::Created, None)
                .filter(|run| last.as_ref().is_none_or(|last| last.id != run.id)),
        };
        present.into_iter().chain(last).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reduce(pod: serde_json::Value) -> ApiPod {
        serde_json::from_value::<Pod>(pod).unwrap().reduce()
    }

    #[test]
    fn only_a_mirror_goes_by_its_hash() {
        let copy = json!({"kubernetes.io/config.hash": "hash"});
        assert_eq!(reduce(json!({"metadata": {"uid": "own", "annotations": copy}})).uid, PodUid::new("own"));
        let mirror = json!({"kubernetes.io/config.hash": "hash", "kubernetes.io/config.mirror": "hash"});
        let pod = reduce(json!({"metadata": {"uid": "own", "annotations": mirror}}));
        assert_eq!((pod.uid, pod.mirror_uid.as_deref()), (PodUid::new("hash"), Some("own")));
    }

    #[test]
    fn a_container_in_back_off_has_exited() {
        let id = format!("containerd://{}", "a".repeat(64));
        let status = json!({"name": "app", "containerID": id, "state": {"waiting": {}}, "lastState": {"terminated": {"containerID": id}}});
        let pod = reduce(json!({"metadata": {}, "status": {"containerStatuses": [status]}}));
        assert_eq!(pod.containers.iter().map(|run| run.state).collect::<Vec<_>>(), [State::Exited]);
    }
}
