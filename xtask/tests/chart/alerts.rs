//! The alerts' links, and the user's changes to them.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use plegwatch_dashboards::rules;
use serde_json::{Value, json};
use testbed::programs;

use crate::release::{Release, ensure_refused, items};

pub fn spec(mut values: Value) -> Result<Value> {
    values["enabled"] = true.into();
    let release = Release::with(&[&format!("--set-json=prometheusRule={values}")])?;
    Ok(release.get("PrometheusRule", "plegwatch")?["spec"].clone())
}

/// Of each rule of that name: the node's, and then the workload's.
fn labels(spec: &Value, name: &str) -> Value {
    let rules = items(&spec["groups"]).iter().flat_map(|group| items(&group["rules"]));
    rules.filter(|rule| rule["alert"] == name).map(|rule| rule["labels"].clone()).collect()
}

#[test]
fn with_no_value_set_the_rules_are_the_tested_ones_and_link_to_no_host() -> Result<()> {
    let spec = spec(json!({}))?;
    assert_eq!(spec, serde_saphyr::from_str::<Value>(&rules::rules_file())?);
    assert!(!spec.to_string().contains("://") && !spec.to_string().contains("_url"));
    Ok(())
}

#[test]
fn a_page_of_the_real_prometheus_has_the_links_the_severity_and_the_labels() -> Result<()> {
    let spec = spec(json!({
        "runbookUrl": "https://git.example/ops/plegwatch/docs/runbooks/",
        "grafanaUrl": "https://ops.example/grafana",
        "alertLabels": { "team": "nodes" },
        "alerts": { "PlegwatchLeak": { "severity": "critical" } },
    }))?;
    for rule in items(&spec["groups"]).iter().flat_map(|group| items(&group["rules"])) {
        let has_links = ["runbook_url", "dashboard_url"].iter().all(|link| rule["annotations"][link].is_string());
        assert_eq!(has_links, rule["alert"].is_string(), "{rule}");
    }
    let series = |name: &str, more: &str, value: u32| {
        let series = format!(r#"plegwatch_{name}{{cluster="eu & us", node="node-1", kind="leak"{more}}}"#);
        json!({ "series": series, "values": value.to_string() })
    };
    let path = "/d/plegwatch-pleg-lag?from=now-1h&var-cluster=eu+%26+us&var-node=node-1";
    let page = json!({
        "exp_labels": { "cluster": "eu & us", "node": "node-1", "kind": "leak", "severity": "critical", "team": "nodes" },
        "exp_annotations": {
            "summary": "A shim, a process or a cgroup has outlived its pod",
            "description": "Node node-1 has an open leak finding. Cause: leaked_shim. Pods: shop/web. \
                            Run `kubectl plegwatch explain -n shop web`.",
            "command": "kubectl plegwatch explain -n shop web",
            "runbook": "docs/runbooks/PlegwatchLeak.md",
            "runbook_url": "https://git.example/ops/plegwatch/docs/runbooks/PlegwatchLeak.md",
            "dashboard": path,
            "dashboard_url": format!("https://ops.example/grafana{path}"),
        },
    });
    let test = json!({
        "interval": "1m",
        "input_series": [
            series("findings_open", "", 1),
            series("findings_explained", "", 0),
            series("finding_info", r#", namespace="shop", pod="web", cause="leaked_shim""#, 1),
        ],
        "alert_rule_test": [{ "alertname": "PlegwatchLeak", "eval_time": "1m", "exp_alerts": [page] }],
    });
    promtool(&spec, "1m", &test)
}

/// Runs one of promtool's unit tests on the spec of a PrometheusRule. It ignores a group's own interval.
pub fn promtool(spec: &Value, interval: &str, test: &Value) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("rules.json"), spec.to_string())?;
    fs::write(
        folder.path().join("test.json"),
        json!({ "rule_files": ["rules.json"], "evaluation_interval": interval, "tests": [test] }).to_string(),
    )?;
    let mut promtool = Command::new(programs::prometheus().program("promtool")?);
    let output = promtool.args(["test", "rules", "test.json"]).current_dir(&folder).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Ok(())
}

#[test]
fn a_change_touches_only_its_own_alert_and_never_sends_a_pods_own_fault_to_the_nodes_owner() -> Result<()> {
    let spec = spec(json!({
        "alertLabels": { "team": "nodes", "namespace": "watch" },
        "alerts": {
            "PlegwatchPodStuck": { "severity": "critical", "labels": { "team": "runtime" } },
            "PlegwatchExitMisreported": { "enabled": false },
        },
        "workloadAlerts": { "labels": { "channel": "apps" } },
    }))?;
    let of_the_node = json!({ "severity": "critical", "team": "runtime", "namespace": "watch" });
    let of_the_workload = json!({ "severity": "warning", "owner": "workload", "channel": "apps" });
    assert_eq!(labels(&spec, "PlegwatchPodStuck"), json!([of_the_node, of_the_workload]));
    assert_eq!(labels(&spec, "PlegwatchExitMisreported"), json!([]));
    assert_eq!(
        labels(&spec, "PlegwatchLeak"),
        json!([{ "severity": "warning", "team": "nodes", "namespace": "watch" }])
    );
    Ok(())
}

#[test]
fn the_workloads_alerts_can_be_disabled_alone() -> Result<()> {
    let spec = spec(json!({ "workloadAlerts": { "enabled": false } }))?;
    assert_eq!(labels(&spec, "PlegwatchPodStuck"), json!([{ "severity": "warning" }]));
    Ok(())
}

#[test]
fn with_every_alert_disabled_the_dashboards_keep_their_recording_rules() -> Result<()> {
    let off: Value = rules::alerts().into_iter().map(|alert| (alert.name, json!({ "enabled": false }))).collect();
    let spec = spec(json!({ "alerts": off }))?;
    let sizes: Vec<_> = items(&spec["groups"]).iter().map(|group| items(&group["rules"]).len()).collect();
    let [ends, starts] = rules::counts::groups().map(|group| group.rules.len());
    assert_eq!(sizes, [rules::recorded::recordings().len(), ends, starts]);
    Ok(())
}

#[test]
fn a_mistake_is_an_error_that_names_it() -> Result<()> {
    let cases: [(_, &[_]); _] = [
        ("alerts.PlegwatchLeek.enabled=false", &["no alert named \"PlegwatchLeek\"", "PlegwatchLeak"]),
        ("alerts.plegwatchleak.severity=info", &["\"plegwatchleak\""]),
        ("alerts.PlegwatchLeak.disabled=true", &["disabled"]),
        ("alerts.PlegwatchLeak=false", &["PlegwatchLeak"]),
        ("alerts.PlegwatchLeak.labels.my-team=nodes", &["my-team"]),
        ("alertLabels.node=all", &["node"]),
        ("runbookUrl=git.example/runbooks", &["runbookUrl"]),
        ("grafanaUrl=https://ops.example/?orgId=1", &["grafanaUrl"]),
    ];
    cases.into_iter().try_for_each(|(value, words)| ensure_refused(&format!("--set=prometheusRule.{value}"), words))
}
