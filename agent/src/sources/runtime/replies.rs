//! Reads the runtime's replies. Its raw integers get their units here.

use plegwatch_engine::{ContainerStatus, CriTime, PodName, PodUid, RuntimeAnswer, State};

use super::{Question, cri};

pub const POD_UID_LABEL: &str = "io.kubernetes.pod.uid";

/// No Kubernetes name is longer. A runtime's reply is not trusted to keep to that.
const MAX_NAME_CHARS: usize = 253;

pub fn container(question: &Question, status: &cri::ContainerStatus) -> Option<RuntimeAnswer> {
    let state = match cri::ContainerState::try_from(status.state).ok()? {
        cri::ContainerState::Created => State::Created,
        cri::ContainerState::Running => State::Running,
        cri::ContainerState::Exited => State::Exited,
        cri::ContainerState::Unknown => State::Unknown,
    };
    let label = |name: &str| status.labels.get(name).map(|value| bounded(value));
    let pod = label("io.kubernetes.pod.namespace").zip(label("io.kubernetes.pod.name"));
    Some(RuntimeAnswer::Container {
        pod: pod.map(|(namespace, name)| PodName { namespace, name }),
        pod_uid: status.labels.get(POD_UID_LABEL).and_then(|uid| pod_uid(uid)),
        status: ContainerStatus {
            id: question.id,
            name: bounded(&status.metadata.as_ref()?.name),
            state,
            created_at: CriTime(status.created_at),
            started_at: CriTime(status.started_at),
            finished_at: CriTime(status.finished_at),
        },
    })
}

pub fn sandbox(reply: cri::SandboxStatusResponse) -> Option<RuntimeAnswer> {
    let status = reply.status?;
    Some(RuntimeAnswer::Sandbox {
        pod: status.metadata.as_ref().map(pod_name),
        pod_uid: status.metadata.and_then(|pod| pod_uid(&pod.uid)),
        handler: Some(bounded(&status.runtime_handler)),
        created_at: CriTime(status.created_at),
        timestamp: CriTime(reply.timestamp),
    })
}

pub fn bounded(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}

pub fn pod_name(pod: &cri::SandboxMetadata) -> PodName {
    PodName { namespace: bounded(&pod.namespace), name: bounded(&pod.name) }
}

pub fn pod_uid(uid: &str) -> Option<PodUid> {
    (!uid.is_empty()).then(|| PodUid::new(&bounded(uid)))
}
