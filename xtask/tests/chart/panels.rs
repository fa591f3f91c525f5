//! What the panels on workloads show, through the chart's rules and the real promtool.

use std::time::Duration;

use anyhow::{Context, Result};
use plegwatch_dashboards::{Variables, dashboards, rules};
use serde_json::{Value, json};

use crate::alerts::{promtool, spec};
use crate::release::items;

const ENDS: &str = "plegwatch.ends";
const ENDS_TABLE: &str = "Abnormal ends, and what the container was short of";
const DYING_TABLE: &str = "Workloads that keep dying: the last 15 minutes";
const WEB: &str = r#"workload="deployment/web", reason="oom_container", short_of="memory""#;

/// Its values are 30 s apart.
fn series(name: &str, labels: &str, values: &str) -> Value {
    json!({ "series": format!("plegwatch_{name}{{{labels}}}"), "values": values })
}

fn ends(node: &str, labels: &str, values: &str) -> Value {
    series("workload_ends_total", &format!(r#"node="{node}", {labels}"#), values)
}

/// The rows of the panel's query of that number, after 30 minutes and over all of them.
fn column(title: &str, number: usize, rows: &[(&str, f64)]) -> Result<Value> {
    let dashboards = dashboards();
    let mut panels = dashboards.iter().flat_map(|dashboard| dashboard.panels());
    let query = panels.find_map(|panel| panel.queries.get(number).filter(|_| panel.title == title));
    let expr =
        query.context("no such panel")?.filled(&Variables { range: Duration::from_secs(1800), ..Variables::default() });
    let rows: Vec<_> =
        rows.iter().map(|(labels, value)| json!({ "labels": format!("{{{labels}}}"), "value": value })).collect();
    Ok(json!({ "expr": expr, "eval_time": "30m", "exp_samples": rows }))
}

fn shows(title: &str, rows: &[(&str, f64)]) -> Result<Value> {
    column(title, 0, rows)
}

/// At the interval of that group of rules.
fn check(group: &str, series: &[Value], panels: &[Value]) -> Result<()> {
    let spec = spec(json!({}))?;
    let group = items(&spec["groups"]).iter().find(|each| each["name"] == group).context("no such group")?;
    let interval = group["interval"].as_str().context("the group has no interval")?;
    promtool(&spec, interval, &json!({ "interval": "30s", "input_series": series, "promql_expr_test": panels }))
}

#[test]
fn each_end_counts_once_across_restarts_failed_scrapes_and_nodes_that_go() -> Result<()> {
    let web = format!(r#"namespace="shop", {WEB}"#);
    let series = [
        ends("removed", &web, "0x4 1 2 stale"),
        ends("restarted", &web, "0x4 5x9 0 1x44"),
        ends("restarted-at-once", &web, "0x4 1x5 0 1x48"),
        ends("unheard", &web, "0x4 1x4 stale _x9 4x39"),
        // What it had counted before Prometheus first saw it has no date.
        ends("met-late", &web, "_x20 70x9 71x30"),
        ends("a", r#"namespace="ml", workload="job/once", reason="failed""#, "0x40 1x19"),
        ends("a", r#"namespace="ml", workload="deployment/loop", reason="failed""#, "0x34 1x9 2x15"),
        ends("a", r#"namespace="ml", workload="deployment/deaf", reason="deleted""#, "0x40 3x19"),
        ends("a", r#"workload="(other)""#, "0x4 7x55"),
    ];
    let looping = (r#"pod_namespace="ml", workload="deployment/loop", reason="failed""#, 2.0);
    let all = [
        (&*format!(r#"pod_namespace="shop", {WEB}"#), 15.0),
        (r#"pod_namespace="(other)", workload="(other)", reason="(other)""#, 7.0),
        (r#"pod_namespace="ml", workload="deployment/deaf", reason="deleted""#, 3.0),
        looping,
        (r#"pod_namespace="ml", workload="job/once", reason="failed""#, 1.0),
    ];
    let panels = [
        shows(ENDS_TABLE, &all)?,
        shows("Abnormal ends", &[("", 28.0)])?,
        shows("Ends not named", &[("", 7.0)])?,
        shows("By shortage", &[(r#"short_of="memory""#, 15.0)])?,
        shows(DYING_TABLE, &[looping])?,
        shows("Workloads that keep dying", &[("", 1.0)])?,
    ];
    check(ENDS, &series, &panels)
}

#[test]
fn slow_starts_have_their_time_their_number_and_their_mean() -> Result<()> {
    let [served, shown] =
        ["namespace", "pod_namespace"].map(|label| format!(r#"{label}="ml", workload="pod/big", stage="image""#));
    // The series appear, and count, between two runs of the rule.
    let series = [
        series("workload_slow_starts_total", &served, "_x11 0x2 1x9 2x35"),
        series("workload_slow_start_seconds_total", &served, "_x11 0x2 100x9 130x35"),
    ];
    let columns = (0..)
        .zip([130.0, 2.0, 65.0])
        .map(|(number, value)| column("Slow starts, by workload", number, &[(&shown, value)]));
    check("plegwatch.starts", &series, &columns.collect::<Result<Vec<_>>>()?)
}

#[test]
fn a_zero_needs_proof_and_the_time_that_is_not_covered_is_given() -> Result<()> {
    let headlines =
        |rows| ["Abnormal ends", "Workloads hit", "Workloads that keep dying"].map(|title| shows(title, rows));
    let [zero, unknown] = [&[("", 0.0)][..], &[]].map(|rows| headlines(rows).into_iter().collect::<Result<Vec<_>>>());
    let (zero, unknown) = (zero?, unknown?);
    let failed = |values| [series("container_ends_total", r#"reason="failed""#, values)];
    check(ENDS, &failed("0x60"), &zero)?;
    check(ENDS, &[], &unknown)?;
    // An agent of an earlier release, or a scrape that drops the workloads' series.
    check(ENDS, &failed("0+1x60"), &unknown)?;

    let up = |node, values| json!({ "series": format!(r#"up{{job="plegwatch", node="{node}"}}"#), "values": values });
    check(ENDS, &[up("a", "_x37 1x23"), up("b", "_x37 0x23")], &[shows("Time covered", &[("", 0.2)])?])
}

/// Its Prometheus ignores `honorLabels`, and sets `namespace` on every series and on what every rule gives:
/// <https://github.com/prometheus-operator/prometheus-operator/blob/main/pkg/namespacelabeler/labeler.go>.
#[test]
fn under_openshift_alerts_and_panels_name_the_pods_namespace() -> Result<()> {
    let mut spec = spec(json!({}))?;
    let groups = spec["groups"].as_array_mut().context("no groups")?;
    for rule in groups.iter_mut().filter_map(|group| group["rules"].as_array_mut()).flatten() {
        rule["labels"]["namespace"] = "plegwatch".into();
    }
    let scraped =
        |name, labels: &str, values| series(name, &format!(r#"node="a", namespace="plegwatch", {labels}"#), values);
    let finding = |namespace, pod, cause| format!(r#"kind="pod_stuck", {namespace}, pod="{pod}", cause="{cause}""#);
    let found = |labels: String| scraped("finding_info", &labels, "1x60");
    let series = [
        scraped("findings_open", r#"kind="pod_stuck""#, "3x60"),
        scraped("findings_explained", r#"kind="pod_stuck""#, "0x60"),
        found(finding(r#"exported_namespace="shop""#, "db", "unknown")),
        found(finding(r#"exported_namespace="shop""#, "web", "post_start_hook")),
        found(finding(r#"exported_namespace="mail""#, "out", "post_start_hook")),
        found(r#"kind="clock_step""#.to_owned()),
        scraped("workload_ends_total", &format!(r#"exported_namespace="shop", {WEB}"#), "0x9 1x50"),
        scraped("workload_ends_total", r#"workload="(other)""#, "0x9 2x50"),
    ];
    let row = |namespace, pod, cause| finding(namespace, pod, cause) + r#", node="a""#;
    let affected = [
        (&*row(r#"namespace="shop""#, "db", "unknown"), 1.0),
        (&row(r#"namespace="shop""#, "web", "post_start_hook"), 1.0),
        (&row(r#"namespace="mail""#, "out", "post_start_hook"), 1.0),
        (r#"kind="clock_step", node="a""#, 1.0),
    ];
    let namespaces = [(r#"pod_namespace="shop""#, 1.0), (r#"pod_namespace="(other)""#, 2.0)];

    let alert = rules::alerts().into_iter().find(|alert| alert.name == "PlegwatchPodStuck").context("no such alert")?;
    let page = |situation: &str, namespace: &str, pod: &str, mut labels: Value| {
        for (name, value) in [("node", "a"), ("kind", "pod_stuck"), ("namespace", "plegwatch"), ("severity", "warning")]
        {
            labels[name] = value.into();
        }
        let situation = format!("{situation} Pods: {namespace}/{pod}.");
        let command = format!("kubectl plegwatch explain -n {namespace} {pod}");
        let mut annotations = rules::Alert { situation, command, ..alert.clone() }.annotations();
        annotations.insert("dashboard", "/d/plegwatch-pleg-lag?from=now-1h&var-node=a".to_owned());
        json!({ "exp_labels": labels, "exp_annotations": annotations })
    };
    let own = |namespace, pod| {
        let situation = "A pod on node a has a fault of its own making. Cause: post_start_hook.";
        page(situation, namespace, pod, json!({ "owner": "workload", "exported_namespace": namespace }))
    };
    let of_the_node = page("Node a has an open pod_stuck finding. Cause: unknown.", "shop", "db", json!({}));
    let pages = [of_the_node, own("shop", "web"), own("mail", "out")];
    let test = json!({
        "interval": "30s",
        "input_series": series,
        "promql_expr_test": [shows("What is affected", &affected)?, shows("By namespace", &namespaces)?],
        "alert_rule_test": [{ "alertname": alert.name, "eval_time": "30m", "exp_alerts": pages }],
    });
    promtool(&spec, "2m", &test)
}
