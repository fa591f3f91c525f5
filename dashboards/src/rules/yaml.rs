//! The rules and their tests, in the YAML that Prometheus and promtool read.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Alert, Case, alerts,
    cases::{Firing, MINUTES},
    counts, page,
    recorded::{self, Recording},
};

#[derive(Serialize)]
struct Group {
    name: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<String>,
    rules: Vec<Rule>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Rule {
    Alert {
        alert: String,
        expr: String,
        #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
        wait: Option<String>,
        labels: BTreeMap<&'static str, &'static str>,
        annotations: BTreeMap<&'static str, String>,
    },
    Recording {
        record: &'static str,
        expr: String,
    },
}

/// Only the counts set an interval. Prometheus's own `evaluation_interval` applies to the rest.
pub fn rules_file() -> String {
    let (findings, health): (Vec<_>, Vec<_>) = alerts().into_iter().partition(|alert| alert.kind.is_some());
    let records = |all: Vec<Recording>| {
        all.into_iter().map(|rule| Rule::Recording { record: rule.name, expr: rule.expr }).collect()
    };
    // Groups run side by side, so a page never waits for the histograms.
    let groups = [
        Group { name: "plegwatch.findings", interval: None, rules: findings.iter().map(rule).collect() },
        Group { name: "plegwatch.health", interval: None, rules: health.iter().map(rule).collect() },
        Group { name: "plegwatch.recordings", interval: None, rules: records(recorded::recordings()) },
    ];
    let counts = counts::groups().map(|counts::Group { name, interval, rules }| Group {
        name,
        interval: Some(format!("{}s", interval.as_secs())),
        rules: records(rules),
    });
    file(&BTreeMap::from([("groups", groups.into_iter().chain(counts).collect::<Vec<_>>())]))
}

fn rule(alert: &Alert) -> Rule {
    let wait = match alert.wait_seconds {
        0 => None,
        seconds if seconds % 60 == 0 => Some(format!("{}m", seconds / 60)),
        seconds => Some(format!("{seconds}s")),
    };
    let (labels, annotations) = (alert.labels(), alert.annotations());
    Rule::Alert { alert: alert.name.clone(), expr: alert.expr.clone(), wait, labels, annotations }
}

pub fn tests_file() -> String {
    let alerts = alerts();
    let tests: Vec<_> = alerts.iter().flat_map(|alert| alert.cases.iter().map(|case| test(alert, case))).collect();
    let mut tests = json!({ "rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": tests });
    // The order must not depend on which of serde_json's features the build has.
    tests.sort_all_objects();
    file(&tests)
}

fn test(subject: &Alert, case: &Case) -> Value {
    let at = format!("{MINUTES}m");
    let series: Vec<_> =
        case.series.iter().map(|(series, values)| json!({ "series": series, "values": values })).collect();
    let own = case.firing.iter().filter(|firing| firing.alert == subject.name);
    let own: Vec<_> = own.map(|firing| expectation(subject, firing)).collect();
    let mut counts = BTreeMap::<_, u32>::new();
    case.firing.iter().for_each(|firing| *counts.entry(&firing.alert).or_default() += 1);
    let all =
        counts.iter().map(|(name, count)| json!({ "labels": format!(r#"{{alertname="{name}"}}"#), "value": count }));
    json!({
        "name": format!("{}: {}", subject.name, case.story),
        "interval": "1m",
        "input_series": series,
        "alert_rule_test": [{ "alertname": subject.name, "eval_time": at, "exp_alerts": own }],
        // The check above would not notice a second alert for the same cause.
        "promql_expr_test": [{
            "expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#,
            "eval_time": at,
            "exp_samples": all.collect::<Vec<_>>(),
        }],
    })
}

fn expectation(alert: &Alert, firing: &Firing) -> Value {
    let filled = |text: &String| {
        firing.labels.iter().fold(text.clone(), |text, (name, value)| text.replace(&page::label(name), value))
    };
    let (situation, command) =
        firing.says.clone().unwrap_or_else(|| (filled(&alert.situation), filled(&alert.command)));
    let mut annotations = Alert { situation, command, ..alert.clone() }.annotations();
    let mut labels: BTreeMap<_, _> = firing.labels.iter().copied().collect();
    let variables = ["cluster", "node"].map(|name| labels.get(name).map(|value| format!("&var-{name}={value}")));
    let variables: String = variables.into_iter().flatten().collect();
    annotations.insert("dashboard", format!("/d/plegwatch-{}?from=now-1h{variables}", alert.dashboard));
    labels.insert("severity", alert.severity.as_str());
    json!({ "exp_labels": labels, "exp_annotations": annotations })
}

fn file(content: &impl Serialize) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let text = serde_saphyr::to_string_with_options(content, options)
        .unwrap_or_else(|error| unreachable!("maps, lists and text are valid YAML: {error}"));
    format!("# Written by `cargo xtask generate` from dashboards/src/rules.\n{text}")
}
