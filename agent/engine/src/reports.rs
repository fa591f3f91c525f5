//! What is reported as it happens, and kept in the state folder. These fields are public: they may be added, never changed.

use serde::{Deserialize, Serialize};

use crate::{
    names::{ContainerId, PodUid},
    time::{Instant, seconds},
    world::{
        World,
        ends::Reason,
        exits::{Exit, ExitCause},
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
}

impl ExitView {
    pub(crate) fn of(exit: &Exit, world: &World, now: Instant) -> Self {
        let (namespace, pod) = exit.pod.clone().map(|pod| (pod.namespace, pod.name)).unzip();
        let death = DeathView {
            container: exit.container.clone(),
            container_id: exit.id,
            at: world.date(exit.at),
            age_seconds: seconds(now - exit.at),
            cause: exit.death.cause(),
            reason: exit.why.reason,
            grace_ran_out: exit.why.killed_after.is_some(),
            exit_code: exit.death.status.exit_code(),
            description: exit.why.describe(&exit.death),
        };
        Self { namespace, pod, pod_uid: exit.pod_uid.clone(), death }
    }
}
