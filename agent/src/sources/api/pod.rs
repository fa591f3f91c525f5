//! The few fields of a pod that are read.

use std::time::Duration;

use plegwatch_engine::{
    ApiContainer, ApiPod, ContainerProgress, Deletion, Phase, PodDetails, PodName, PodSummary, PodUid, ReportedEnd,
    State,
};
use plegwatch_wire::without_credentials;
use serde::Deserialize;

use super::{
    annotations::Annotations,
    owner::{self, Labels, Owner},
    spec::Spec,
    text::{bounded, time},
};
use crate::sources::redact;

const MAX_FINALIZERS: usize = 16;
const MAX_GATES: usize = 16;
const LARGE_ANNOTATIONS: u64 = 4096;

/// The messages of other reasons, such as a failed hook's, can hold a workload's command or output.
const WAITING_REASONS_WITH_SAFE_MESSAGES: [&str; 6] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
];

/// Its items are read one at a time.
#[derive(Deserialize)]
pub struct PodList {
    pub metadata: Metadata,
}

#[derive(Clone, Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    #[serde(default)]
    spec: Spec,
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
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: u64,
    finalizers: Vec<String>,
    annotations: Annotations,
    labels: Labels,
    owner_references: Vec<Owner>,
    managed_fields: Vec<Manager>,
}

/// Of all that a field manager owns, only whether that includes the Ready condition's status.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Manager {
    manager: String,
    #[serde(rename = "fieldsV1")]
    fields: OwnedFields,
}

#[derive(Clone, Default, Deserialize)]
struct OwnedFields {
    #[serde(rename = "f:status")]
    status: Option<Box<Self>>,
    #[serde(rename = "f:conditions")]
    conditions: Option<Box<Self>>,
    #[serde(rename = r#"k:{"type":"Ready"}"#)]
    ready: Option<Box<Self>>,
}

impl Manager {
    fn owns_readiness(&self) -> bool {
        let status = || self.fields.status.as_ref()?.conditions.as_ref()?.ready.as_ref()?.status.as_ref();
        status().is_some()
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: String,
    message: String,
    qos_class: String,
    start_time: Option<String>,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    ready: bool,
    started: Option<bool>,
    restart_count: u32,
    #[serde(rename = "containerID")]
    container_id: String,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Clone, Default, Deserialize)]
struct ContainerState {
    running: Option<Running>,
    terminated: Option<Terminated>,
    waiting: Option<Waiting>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Running {
    started_at: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
    message: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    #[serde(rename = "containerID")]
    container_id: String,
    exit_code: i32,
    reason: String,
    started_at: Option<String>,
    finished_at: Option<String>,
}

impl Terminated {
    fn end(&self) -> ReportedEnd {
        ReportedEnd { exit_code: self.exit_code, reason: bounded(&self.reason) }
    }
}

impl Pod {
    pub fn reduce(self) -> ApiPod {
        let details = Some(Box::new(self.details()));
        let Self { metadata, status, .. } = self;
        let static_uid = metadata.annotations.config_hash.filter(|_| metadata.annotations.is_mirror);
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
                message: bounded(&without_credentials(&status.message)),
            },
            containers: lists.into_iter().flatten().flat_map(ContainerStatus::runs).collect(),
            invented_ends: lists.into_iter().flatten().filter_map(ContainerStatus::invented_end).collect(),
            details,
        }
    }

    fn details(&self) -> PodDetails {
        let Self { metadata, spec, status } = self;
        let holds = |name: &str| {
            status.conditions.iter().any(|condition| condition.r#type == name && condition.status == "True")
        };
        let gates =
            spec.readiness_gates.iter().map(|gate| (bounded(&gate.condition_type), holds(&gate.condition_type)));
        let grace = Duration::from_secs(metadata.deletion_grace_period_seconds);
        let writer = metadata.managed_fields.iter().find(|manager| manager.owns_readiness());
        let inits = status.init_container_statuses.iter().map(|init| init.progress(true));
        let created_at = time(metadata.creation_timestamp.as_ref());
        PodDetails {
            workload: Some(owner::workload(&metadata.name, &metadata.owner_references, &metadata.labels, created_at)),
            ready: holds("Ready"),
            annotation_bytes: Some(metadata.annotations.bytes).filter(|bytes| *bytes > LARGE_ANNOTATIONS),
            created_at,
            accepted_at: time(status.start_time.as_ref()),
            gates: gates.take(MAX_GATES).collect(),
            spec: spec.reduce(),
            ready_writer: writer.map(|writer| bounded(&writer.manager)).unwrap_or_default(),
            acknowledged: status.start_time.is_some(),
            deletion: time(metadata.deletion_timestamp.as_ref()).map(|due| Deletion { due, grace }),
            finalizers: metadata.finalizers.iter().take(MAX_FINALIZERS).map(|name| bounded(name)).collect(),
            containers: inits.chain(status.container_statuses.iter().map(|each| each.progress(false))).collect(),
        }
    }
}

impl ContainerStatus {
    fn progress(&self, is_init: bool) -> ContainerProgress {
        let waiting = self.state.waiting.as_ref().map(|Waiting { reason, message }| {
            let is_safe = WAITING_REASONS_WITH_SAFE_MESSAGES.contains(&reason.as_str());
            let keep = if reason == "CreateContainerConfigError" { redact::start_failure } else { redact::shortened };
            (bounded(reason), keep(message).filter(|_| is_safe))
        });
        let (name, running) = (self.name.clone(), self.state.running.is_some());
        let (started, exit_code) =
            (self.started == Some(true), self.state.terminated.as_ref().map(|ended| ended.exit_code));
        ContainerProgress {
            name,
            is_init,
            running,
            started,
            ready: self.ready,
            restarts: self.restart_count,
            exit_code,
            waiting,
        }
    }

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
                started_at: time(
                    ended
                        .map_or(self.state.running.as_ref().map(|it| &it.started_at), |it| Some(&it.started_at))
                        .and_then(Option::as_ref),
                ),
                finished_at: time(ended.and_then(|ended| ended.finished_at.as_ref())),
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
    fn readiness_is_read_with_its_writer_and_a_hooks_message_is_not_kept() {
        let manager = |name, member: &str| json!({"manager": name, "fieldsV1": {"f:status": {"f:conditions": {r#"k:{"type":"Ready"}"#: {member: {}}}}}});
        let waiting = |reason| json!({"state": {"waiting": {"reason": reason, "message": "words"}}});
        let pod = reduce(json!({
            "metadata": {"managedFields": [manager("kubelet", "f:type"), manager("meddler", "f:status")]},
            "status": {
                "conditions": [{"type": "Ready", "status": "True"}],
                "containerStatuses": [waiting("PostStartHookError"), waiting("ErrImagePull")],
            },
        }));
        let details = pod.details.unwrap();
        assert_eq!((details.ready, details.ready_writer.as_str()), (true, "meddler"));
        let messages: Vec<_> = details.containers.into_iter().map(|each| each.waiting.unwrap().1).collect();
        assert_eq!(messages, [None, Some("words".to_owned())]);
    }

    #[test]
    fn a_container_in_back_off_has_exited() {
        let id = format!("containerd://{}", "a".repeat(64));
        let status = json!({"name": "app", "containerID": id, "state": {"waiting": {}}, "lastState": {"terminated": {"containerID": id}}});
        let pod = reduce(json!({"metadata": {}, "status": {"containerStatuses": [status]}}));
        assert_eq!(pod.containers.iter().map(|run| run.state).collect::<Vec<_>>(), [State::Exited]);
    }
}
