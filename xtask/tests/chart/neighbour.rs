//! What large and managed clusters need.

use anyhow::Result;
use serde_json::{Value, json};

use crate::release::Release;

#[test]
fn the_flow_schema_takes_the_agents_out_of_the_schedulers_level_in_the_version_that_the_cluster_serves() -> Result<()> {
    for (cluster, version) in [("1.25.0", "v1beta2"), ("v1.28.15-gke.100", "v1beta2"), ("v1.29.0-eks-5e0fdde", "v1")] {
        let release = Release::with(&["--kube-version", cluster])?;
        let schema = release.get("FlowSchema", "plegwatch")?;
        assert_eq!(schema["apiVersion"], format!("flowcontrol.apiserver.k8s.io/{version}"));
        assert_eq!(schema["spec"]["priorityLevelConfiguration"]["name"], "workload-low");
        // The API server's own schema for the accounts of kube-system has 900, and the lowest number wins.
        assert!(schema["spec"]["matchingPrecedence"].as_u64().is_some_and(|precedence| precedence < 900));
        let account = json!({ "name": release.pod()?["spec"]["serviceAccountName"], "namespace": "plegwatch" });
        assert_eq!(
            schema["spec"]["rules"][0]["subjects"],
            json!([{ "kind": "ServiceAccount", "serviceAccount": account }])
        );
    }
    assert!(Release::with(&["--set=flowSchema.enabled=false"])?.all("FlowSchema").is_empty());
    Ok(())
}

#[test]
fn every_term_of_the_users_affinity_keeps_off_fargate_and_virtual_nodes() -> Result<()> {
    let fargate = json!({ "key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"] });
    let virtual_node = json!({ "key": "type", "operator": "NotIn", "values": ["virtual-kubelet"] });
    let pool = json!({ "key": "pool", "operator": "In", "values": ["canary"] });
    let named = json!([{ "key": "metadata.name", "operator": "In", "values": ["node-1"] }]);
    let required = |terms: Value| json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } } });
    let only_real = required(json!([{ "matchExpressions": [fargate, virtual_node] }]));
    let preferred = json!([{ "weight": 1, "preference": { "matchExpressions": [pool] } }]);
    let mut with_preference = only_real.clone();
    with_preference["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = preferred.clone();
    let cases = [
        (json!({}), only_real),
        (json!({ "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": preferred } }), with_preference),
        (
            required(json!([{ "matchExpressions": [pool] }, { "matchFields": named }, {}])),
            required(json!([
                { "matchExpressions": [pool, fargate, virtual_node] },
                { "matchFields": named, "matchExpressions": [fargate, virtual_node] },
                {},
            ])),
        ),
    ];
    for (given, expected) in cases {
        assert_eq!(Release::with(&[&format!("--set-json=affinity={given}")])?.pod()?["spec"]["affinity"], expected);
    }
    Ok(())
}

#[test]
fn the_quota_for_gke_covers_the_agents_own_priority_in_their_own_namespace() -> Result<()> {
    let release = Release::with(&[])?;
    let quota = release.get("ResourceQuota", "plegwatch")?;
    assert_eq!(quota["metadata"]["namespace"], "plegwatch");
    let scope = json!({ "scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"] });
    assert_eq!(quota["spec"]["scopeSelector"]["matchExpressions"], json!([scope]));
    assert_eq!(release.pod()?["spec"]["priorityClassName"], "system-node-critical");
    for flag in ["--set=resourceQuota.enabled=false", "--set=priorityClassName=", "--namespace=kube-system"] {
        assert!(Release::with(&[flag])?.all("ResourceQuota").is_empty(), "{flag}");
    }
    Ok(())
}

#[test]
fn metric_relabelings_reach_the_endpoint_and_leave_its_target_labels() -> Result<()> {
    let drop = json!([{ "action": "drop", "sourceLabels": ["__name__"], "regex": "plegwatch_(timestamp|worker)_.*" }]);
    let endpoint = |flag: &str| -> Result<Value> {
        let release = Release::with(&["--set=podMonitor.enabled=true", flag])?;
        Ok(release.get("PodMonitor", "plegwatch")?["spec"]["podMetricsEndpoints"][0].clone())
    };
    let mut expected = endpoint("--set=podMonitor.interval=30s")?;
    assert!(expected["metricRelabelings"].is_null());
    expected["metricRelabelings"] = drop.clone();
    assert_eq!(endpoint(&format!("--set-json=podMonitor.metricRelabelings={drop}"))?, expected);
    Ok(())
}
