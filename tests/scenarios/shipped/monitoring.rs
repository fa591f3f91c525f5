//! What Prometheus makes of the agent.

use std::collections::BTreeSet;
use std::fs;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use plegwatch_dashboards::{Span, Variables, dashboards, rules::counts};
use testbed::{Alertmanager, NODE_NAME, Node, Prometheus, programs};

/// The chart's rules, all run at each scrape. Some groups would otherwise first run after five minutes.
///
/// Their counts are then too high. The chart's tests check those.
pub fn start_prometheus(node: &Node) -> Result<Prometheus<'_>> {
    let mut rules = super::options::of_the_stack(node, "prometheusrules")?;
    for group in rules["groups"].as_array_mut().context("no rules")? {
        group.as_object_mut().context("not a group")?.remove("interval");
    }
    Prometheus::start(node, &rules)
}

/// By a scrape that begins after this call, so that an earlier agent's does not count.
pub fn wait_for_all_sources(prometheus: &Prometheus, node: &Node) -> Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
    let sources = format!(r#"plegwatch_source_up{{job="plegwatch", node="{}"}}"#, node.name());
    prometheus.wait_for(&format!("count({sources} == 1 and timestamp({sources}) > {now}) == 5")).map(drop)
}

/// Each is a node and an alert, which may have ended since.
pub fn wait_for_only_these_alerts(prometheus: &Prometheus, expected: &[(&str, &str)]) -> Result<()> {
    for (node, alert) in expected {
        let firing = format!(r#"ALERTS{{alertname="{alert}", alertstate="firing", node="{node}"}}"#);
        prometheus.wait_for(&format!("last_over_time({firing}[1h])"))?;
    }
    // By a race, this kubelet really does start some containers twice.
    let fired = r#"ALERTS{alertstate="firing", severity!="info", alertname!="PlegwatchDuplicateContainer"}"#;
    let fired = prometheus.query(&format!("last_over_time({fired}[1h])"))?;
    let fired =
        fired.iter().map(|alert| (alert.labels.get("node").map_or("", String::as_str), &*alert.labels["alertname"]));
    let others: BTreeSet<_> = fired.filter(|alert| !expected.contains(alert)).collect();
    ensure!(others.is_empty(), "{others:?} fired too");

    let groups = prometheus.api("rules")?["groups"].take();
    let rules = groups.as_array().context("no rules")?.iter().filter_map(|group| group["rules"].as_array());
    let failing: Vec<_> = rules.flatten().filter(|rule| rule["health"] != "ok").collect();
    ensure!(failing.is_empty(), "these rules fail: {failing:?}");
    Ok(())
}

pub fn check_that_nothing_was_resolved(alertmanager: &Alertmanager, node: &Node) -> Result<()> {
    let mut pages = alertmanager.received();
    pages.retain(|page| page.status == "resolved" && page.labels.get("node").is_some_and(|name| name == node.name()));
    ensure!(pages.is_empty(), "the fault is still there: {pages:#?}");
    Ok(())
}

/// Returns the queries that have no result.
///
/// Those on workloads need only be accepted: no pod here has to die or start slowly. The chart's tests check their values.
pub fn query_every_panel(prometheus: &Prometheus, since: SystemTime) -> Result<Vec<String>> {
    let (interval, rate_interval) = (Prometheus::INTERVAL, 4 * Prometheus::INTERVAL);
    let variables = Variables { node: NODE_NAME.to_owned(), interval, rate_interval, ..Variables::default() };
    prometheus.wait_for(counts::ENDS)?;
    let of_workloads = [counts::WORKLOAD_ENDS, counts::SLOW_STARTS, counts::SLOW_START_TIME];
    let mut empty = Vec::new();
    for panel in dashboards().iter().flat_map(|dashboard| dashboard.panels()) {
        for query in &panel.queries {
            let expression = query.filled(&variables);
            let series = match query.span {
                Span::Instant => prometheus.query(&expression)?,
                Span::Range => prometheus.query_since(since, &expression)?,
            };
            if series.is_empty() && !of_workloads.iter().any(|record| expression.contains(record)) {
                empty.push(format!("{}: {expression}", panel.title));
            }
        }
    }
    Ok(empty)
}

/// promtool reads only the text format. Prometheus itself is the parser of OpenMetrics, which it asks for first.
pub fn check_formats(node: &Node, prometheus: &Prometheus) -> Result<()> {
    let targets = prometheus.api("targets?scrapePool=plegwatch")?;
    let mut targets = targets["activeTargets"].as_array().into_iter().flatten();
    let target = targets.find(|target| target["labels"]["node"] == node.name()).context("the node is no target")?;
    ensure!(target["health"] == "up", "{target}");
    let url = target["scrapeUrl"].as_str().context("the target has no URL")?;
    let busybox = programs::busybox()?.display().to_string();
    let scrape = |accept: &str| node.run(&[&busybox, "wget", "-qO-", "--header", &format!("Accept: {accept}"), url]);

    let open_metrics = scrape("application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5")?;
    ensure!(open_metrics.ends_with("# EOF\n"), "Prometheus is not served OpenMetrics");

    let text = scrape("text/plain")?;
    ensure!(text.contains("plegwatch_finding_info{") && !text.contains("# EOF"), "this is not the text format: {text}");
    fs::write(node.folder().join("scrape.txt"), text)?;
    let promtool = programs::prometheus().program("promtool")?.display().to_string();
    node.run(&["sh", "-c", r#""$0" check metrics < scrape.txt"#, &promtool]).map(drop)
}
