//! What is reported as it happens, and kept in the state folder. These fields are public: they may be added, never changed.

use serde::{Deserialize, Serialize};

use crate::{
    names::{ContainerId, PodUid, Workload},
    observation::{Resource, Shortage},
    time::{Instant, seconds},
    world::{
        World,
        ends::{End, Reason},
        exits::ExitCause,
        spans::totals,
        stage::Stage,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExitView {
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: PodUid,
    #[serde(flatten)]
    pub death: DeathView,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeathView {
    pub container: String,
    pub container_id: ContainerId,
    pub at: String,
    pub age_seconds: f64,
    pub cause: ExitCause,
    pub reason: Reason,
    /// The kubelet asked it to stop, and it had to be killed.
    pub grace_ran_out: bool,
    pub exit_code: i32,
    pub description: String,
    #[serde(default)]
    pub workload: Option<Workload>,
    #[serde(default)]
    pub ran_seconds: Option<f64>,
    /// How the probe failed for which it was stopped.
    #[serde(default)]
    pub probe_failure: Option<String>,
    #[serde(default)]
    pub short_of: Vec<ShortageView>,
    /// The agent did not see it, so this is the runtime's account.
    #[serde(default)]
    pub reported: bool,
    /// In the answer about a pod: it is the end of an earlier pod of that name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_earlier_pod: bool,
}

impl DeathView {
    pub fn is_routine(&self) -> bool {
        self.reason.is_ordinary() && !self.grace_ran_out && self.short_of.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShortageView {
    pub resource: Resource,
    pub description: String,
    /// Such as "pod shop/batch-0".
    pub held_by: Option<String>,
}

impl ShortageView {
    pub(crate) fn of(shortage: &Shortage) -> Self {
        let held_by = shortage.held_by.as_ref().map(ToString::to_string);
        Self { resource: shortage.lack.resource(), description: shortage.to_string(), held_by }
    }
}

impl ExitView {
    pub(crate) fn of(exit: &End, world: &World, now: Instant) -> Self {
        let (namespace, pod) = exit.pod.clone().map(|pod| (pod.namespace, pod.name)).unzip();
        let death = DeathView {
            container: exit.container.clone(),
            container_id: exit.id,
            at: world.date(exit.at),
            age_seconds: seconds(now - exit.at),
            cause: if exit.is_reported && exit.diagnosis.reason == Reason::Oom {
                ExitCause::Oom
            } else {
                exit.exit.cause()
            },
            reason: exit.diagnosis.reason,
            grace_ran_out: exit.diagnosis.killed_after.is_some(),
            exit_code: exit.exit.status.exit_code(),
            description: exit.describe(),
            workload: exit.workload.clone(),
            ran_seconds: exit.ran.map(seconds),
            probe_failure: exit.diagnosis.probe_failure.map(|failure| failure.word().to_owned()),
            short_of: exit.diagnosis.short_of.iter().map(ShortageView::of).collect(),
            reported: exit.is_reported,
            of_earlier_pod: false,
        };
        Self { namespace, pod, pod_uid: exit.pod_uid.clone(), death }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartView {
    pub namespace: String,
    pub pod: String,
    pub pod_uid: PodUid,
    #[serde(default)]
    pub workload: Option<Workload>,
    pub began_at: String,
    pub seconds: f64,
    /// The longest first.
    pub stages: Vec<StageTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageTime {
    pub stage: Stage,
    pub seconds: f64,
}

impl StartView {
    /// `None` until the start is over, and unless the agent saw the pod arrive.
    pub(crate) fn of(uid: &PodUid, world: &World) -> Option<Self> {
        let pod = world.pods.get(uid).filter(|pod| pod.progress.spans.is_whole)?;
        let (name, started) = (pod.name.clone()?, pod.progress.spans.started?);
        let spans: Vec<_> =
            pod.progress.spans(world.now).into_iter().take_while(|(span, _)| span.began < started).collect();
        let began = spans.first()?.0.began;
        Some(Self {
            namespace: name.namespace,
            pod: name.name,
            pod_uid: uid.clone(),
            workload: pod.workload.clone(),
            began_at: world.date(began),
            seconds: seconds(started - began),
            stages: totals(&spans)
                .into_iter()
                .map(|(stage, took)| StageTime { stage, seconds: seconds(took) })
                .collect(),
        })
    }
}
