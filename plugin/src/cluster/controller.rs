//! A workload's object, and what its controller says in it.
//!
//! The conditions and the counts are those of `pkg/controller/{deployment,replicaset,statefulset,daemon,job}` in Kubernetes.

use anyhow::{Result, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use plegwatch_wire::without_credentials;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    pod::{Condition, Metadata, Owner},
    workload::{Kind, Workload},
};

/// Each kind has only some of these fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Controller {
    /// The items of a list do not say.
    #[serde(skip)]
    pub kind: Kind,
    pub metadata: Metadata,
    spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Value,
    replicas: Option<u32>,
    paused: bool,
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    observed_generation: i64,
    conditions: Vec<Condition>,
    #[serde(alias = "currentNumberScheduled")]
    replicas: u32,
    desired_number_scheduled: u32,
    updated_number_scheduled: u32,
    /// A Job's is a number, and a CronJob's a list.
    active: Value,
    pub update_revision: Option<String>,
    pub last_schedule_time: Option<String>,
}

/// What a controller cannot do, in its own words.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Trouble {
    /// The object that says so, such as `job/import`.
    pub of: String,
    /// As in its condition or its Event, such as `FailedCreate` or `ProgressDeadlineExceeded`.
    pub reason: String,
    pub message: String,
    #[serde(skip)]
    pub summary: String,
}

impl Controller {
    pub fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn workload(&self) -> Workload {
        Workload { kind: self.kind, name: self.metadata.name.clone() }
    }

    pub fn is(&self, owner: Option<&Owner>) -> bool {
        owner.is_some_and(|owner| owner.kind == self.kind.as_str() && owner.name == self.metadata.name)
    }

    /// The labels of its pods, though another's may have them too.
    pub fn selector(&self) -> Result<String> {
        let written = &self.spec.selector;
        let selector = match self.kind {
            Kind::CronJob => return Ok("job-name".into()),
            Kind::ReplicationController | Kind::Service => json!({ "matchLabels": written }),
            _ => written.clone(),
        };
        let selector = Selector::try_from(serde_json::from_value::<LabelSelector>(selector)?)?;
        ensure!(!selector.selects_all(), "{} has no selector, so no pod is its own", self.workload());
        Ok(selector.to_string())
    }

    /// How many pods it is to keep running. A Job keeps none.
    pub fn desired(&self) -> Option<u32> {
        match self.kind {
            Kind::DaemonSet => Some(self.status.desired_number_scheduled),
            Kind::Job | Kind::CronJob | Kind::Service => None,
            _ => Some(self.spec.replicas.unwrap_or(1)),
        }
    }

    pub fn is_held(&self) -> bool {
        self.spec.paused || self.spec.suspend
    }

    /// The status of a Job or a CronJob does not say which generation it is of.
    pub fn is_unobserved(&self) -> bool {
        self.desired().is_some() && self.status.observed_generation < self.metadata.generation
    }

    pub fn is_complete(&self) -> bool {
        self.condition(&["Complete", "SuccessCriteriaMet"], "True").is_some()
    }

    pub fn has_finished(&self) -> bool {
        self.is_complete() || self.failure().is_some()
    }

    pub fn is_updating(&self) -> bool {
        self.kind == Kind::DaemonSet && self.status.updated_number_scheduled < self.status.desired_number_scheduled
    }

    pub fn lacks_pods(&self) -> bool {
        match self.desired() {
            Some(desired) => self.status.replicas < desired,
            None if self.kind == Kind::Job => {
                !self.has_finished() && !self.is_held() && self.status.active.as_u64().unwrap_or_default() == 0
            }
            None => false,
        }
    }

    /// These kinds have no condition for a pod or a Job that they cannot make, and only an Event tells.
    pub fn may_be_refused(&self) -> bool {
        match self.kind {
            Kind::StatefulSet | Kind::DaemonSet => self.lacks_pods() || self.is_updating(),
            Kind::Job | Kind::CronJob => !self.has_finished() && !self.is_held(),
            _ => false,
        }
    }

    /// What its conditions say. Pods that cannot be made come first, since they explain a missed deadline.
    pub fn trouble(&self) -> Option<Trouble> {
        let stalled = || self.condition(&["Progressing"], "False");
        let condition = self.condition(&["ReplicaFailure"], "True").or_else(|| self.failure()).or_else(stalled)?;
        Some(self.says(
            condition.reason.as_deref().unwrap_or(&condition.name),
            condition.message.as_deref().unwrap_or_default(),
        ))
    }

    pub fn says(&self, reason: &str, message: &str) -> Trouble {
        let message = without_credentials(message.trim_start_matches("(combined from similar events): "));
        let words = message.trim_start_matches("Error creating: ").trim_end_matches('.');
        let summary = match (reason, self.kind) {
            ("FailedCreate", Kind::CronJob) => format!("it cannot make its Job: {words}"),
            ("FailedCreate", _) => format!("it cannot make pods: {words}"),
            ("FailedDelete", _) => format!("it cannot delete pods: {words}"),
            ("ProgressDeadlineExceeded", _) => "its rollout has passed its deadline".into(),
            (_, Kind::Job) => format!("it has failed: {words} ({reason})"),
            _ => format!("it makes no progress: {words} ({reason})"),
        };
        Trouble { of: self.workload().to_string(), reason: reason.into(), message, summary }
    }

    fn failure(&self) -> Option<&Condition> {
        self.condition(&["Failed", "FailureTarget"], "True")
    }

    fn condition(&self, names: &[&str], status: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| names.contains(&&*it.name) && it.status == status)
    }
}
