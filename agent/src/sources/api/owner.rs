//! A pod's workload, from its controlling owner. The agent may read nothing but pods, so it goes on to the owner's owner
//! only where the pod itself bears that out.

use plegwatch_engine::{WallTime, Workload};
use serde::Deserialize;

use super::text::bounded;

/// A Job's pods are made from the minute for which it was scheduled, for as long as it is retried or suspended.
const AFTER_ITS_SCHEDULE_SECONDS: std::ops::Range<f64> = -300.0..30.0 * 86_400.0;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Owner {
    kind: String,
    name: String,
    controller: Option<bool>,
}

/// No other label is kept.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Labels {
    pod_template_hash: Option<String>,
    rollouts_pod_template_hash: Option<String>,
}

pub fn workload(pod: &str, owners: &[Owner], labels: &Labels, created: Option<WallTime>) -> Workload {
    let named = |kind: &str, name: &str| Workload { kind: bounded(kind), name: bounded(name), through: None };
    // A static pod's mirror belongs to its Node.
    let Some(owner) = owners.iter().find(|owner| owner.controller == Some(true) && owner.kind != "Node") else {
        return named("Pod", pod);
    };
    let above = owner.name.rsplit_once('-').and_then(|(name, suffix)| {
        let kind = match owner.kind.as_str() {
            // https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/controller/deployment/sync.go
            "ReplicaSet" if labels.pod_template_hash.as_deref() == Some(suffix) => "Deployment",
            "ReplicaSet" if labels.rollouts_pod_template_hash.as_deref() == Some(suffix) => "Rollout",
            "Job" if is_its_schedule(suffix, created?) => "CronJob",
            _ => return None,
        };
        Some(Workload { through: Some(bounded(&owner.name)), ..named(kind, name) })
    });
    above.unwrap_or_else(|| named(&owner.kind, &owner.name))
}

/// A CronJob ends its Job's name with the scheduled time, in minutes since 1970: see `getJobName` in
/// https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/controller/cronjob/cronjob_controllerv2.go
fn is_its_schedule(minutes: &str, created: WallTime) -> bool {
    let scheduled = minutes.parse::<u32>().map(|minutes| WallTime::from_unix(i64::from(minutes) * 60, 0));
    scheduled.is_ok_and(|scheduled| AFTER_ITS_SCHEDULE_SECONDS.contains(&created.seconds_after(scheduled)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    const MINUTE: i64 = 29_000_000;

    fn owned_by(kind: &str, name: &str, labels: Value) -> String {
        let owners =
            json!([{"kind": "Secret", "name": "not-its-controller"}, {"kind": kind, "name": name, "controller": true}]);
        let (owners, labels): (Vec<_>, _) = (from_value(owners).unwrap(), from_value(labels).unwrap());
        let found = workload("pod-0", &owners, &labels, Some(WallTime::from_unix(MINUTE * 60 + 2, 0)));
        format!("{found} {}", found.through.as_deref().unwrap_or("directly"))
    }

    #[test]
    fn the_owners_owner_is_named_only_where_the_pod_bears_it_out() {
        let hash = |label: &str| json!({label: "7d4b9", "app": "web"});
        assert_eq!(owned_by("ReplicaSet", "web-7d4b9", hash("pod-template-hash")), "deployment/web web-7d4b9");
        assert_eq!(owned_by("ReplicaSet", "web-7d4b9", hash("rollouts-pod-template-hash")), "rollout/web web-7d4b9");
        assert_eq!(owned_by("ReplicaSet", "web-7d4b9", json!({})), "replicaset/web-7d4b9 directly");
        assert_eq!(owned_by("ReplicaSet", "web-v2", hash("pod-template-hash")), "replicaset/web-v2 directly");
        assert_eq!(owned_by("Job", "a-b-29000000", json!({})), "cronjob/a-b a-b-29000000");
        assert_eq!(owned_by("Job", "migrate-20250101", json!({})), "job/migrate-20250101 directly");
        assert_eq!(owned_by("StatefulSet", "db-7d4b9", hash("pod-template-hash")), "statefulset/db-7d4b9 directly");
        assert_eq!(owned_by("Node", "worker-7", json!({})), "pod/pod-0 directly");
    }
}
