//! The chart's objects for kube-prometheus-stack, as the API stores them. No operator acts on them here.

use std::fs;

use anyhow::{Result, ensure};
use plegwatch_dashboards::{dashboards, rules};
use serde_json::{Value, json};
use testbed::Node;

/// Nothing follows these links.
pub const RUNBOOKS: &str = "https://wiki.test/runbooks";
pub const GRAFANA: &str = "https://grafana.test";

pub const ALL: &[&str] = &[
    "--set=events.enabled=true,staleAfter=30s",
    "--set=prometheusRule.runbookUrl=https://wiki.test/runbooks,prometheusRule.grafanaUrl=https://grafana.test",
    "--set=podMonitor.enabled=true,podMonitor.labels.release=stack",
    "--set=prometheusRule.enabled=true,prometheusRule.labels.release=stack",
    "--set=dashboards.enabled=true",
];

const GROUP: &str = "monitoring.coreos.com";

/// The operator's two kinds, without their schemas.
pub fn define_resources(node: &Node) -> Result<()> {
    let definition = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.{GROUP}") },
            "spec": {
                "group": GROUP,
                "scope": "Namespaced",
                "names": { "kind": kind, "plural": plural },
                "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
            },
        })
    };
    let definitions = ["PodMonitor", "PrometheusRule"].map(|kind| definition(kind).to_string());
    fs::write(node.folder().join("definitions.json"), definitions.concat())?;
    node.kubectl(&["create", "--filename=definitions.json"])?;
    node.kubectl(&["wait", "--for=condition=Established", "--filename=definitions.json"]).map(drop)
}

/// The spec of the object that the stack would select.
pub fn of_the_stack(node: &Node, plural: &str) -> Result<Value> {
    let path = format!("/apis/{GROUP}/v1/namespaces/plegwatch/{plural}?labelSelector=release=stack");
    Ok(node.api(&path)?["items"][0]["spec"].take())
}

pub fn check(node: &Node) -> Result<()> {
    let list = |query: &str| node.api(&format!("/api/v1/namespaces/plegwatch/{query}"));

    let monitor = of_the_stack(node, "podmonitors")?;
    let wanted = monitor["selector"]["matchLabels"].as_object().into_iter().flatten();
    let wanted: Vec<_> = wanted.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
    let pods = list(&format!("pods?labelSelector={}", wanted.join(",")))?;
    let port = &pods["items"][0]["spec"]["containers"][0]["ports"][0]["name"];
    ensure!(
        port.is_string() && *port == monitor["podMetricsEndpoints"][0]["port"],
        "{monitor} selects no agent's port"
    );

    let spec = of_the_stack(node, "prometheusrules")?;
    let stored = spec["groups"].as_array().into_iter().flatten().filter_map(|group| group["rules"].as_array());
    let stored: Vec<_> = stored.flatten().collect();
    for alert in rules::alerts() {
        let is_intact = |rule: &&Value| {
            rule["expr"] == alert.expr && rule["annotations"]["description"] == alert.annotations()["description"]
        };
        ensure!(stored.iter().any(is_intact), "the PrometheusRule lacks {}", alert.name);
    }
    ensure!(stored.len() == rules::alerts().len() + rules::recordings().len(), "it has {} rules", stored.len());

    let maps = list("configmaps?labelSelector=grafana_dashboard=1")?;
    for dashboard in dashboards() {
        let (key, text) = (format!("plegwatch-{}", dashboard.file_name()), dashboard.json());
        let mut maps = maps["items"].as_array().into_iter().flatten();
        ensure!(maps.any(|map| map["data"][&key] == text), "no ConfigMap holds {key} unchanged");
    }
    Ok(())
}
