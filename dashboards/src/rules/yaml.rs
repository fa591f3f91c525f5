//! The rules and their tests, in the YAML that Prometheus and promtool read.

use super::{
    Alert, Case, Recording, alerts,
    cases::{Firing, MINUTES},
    recordings,
};

const HEADER: &str = "# Written by `cargo xtask generate` from dashboards/src/rules.\n";

/// No group sets an interval, so Prometheus's own `evaluation_interval` applies.
pub fn rules_file() -> String {
    let (findings, health): (Vec<_>, Vec<_>) = alerts().into_iter().partition(|alert| alert.kind.is_some());
    let group = |name, rules: String| format!("  - name: plegwatch.{name}\n    rules:\n{rules}");
    // Groups run side by side, so a page never waits for the histograms.
    let groups = [
        group("findings", findings.iter().map(alert).collect()),
        group("health", health.iter().map(alert).collect()),
        group("recordings", recordings().iter().map(recording).collect()),
    ];
    format!("{HEADER}groups:\n{}", groups.concat())
}

fn recording(Recording { name, expr }: &Recording) -> String {
    format!("      - record: {name}\n        expr: {}\n", quoted(expr))
}

fn alert(alert: &Alert) -> String {
    let wait = match alert.wait_seconds {
        0 => None,
        seconds if seconds % 60 == 0 => Some(format!("  for: {}m", seconds / 60)),
        seconds => Some(format!("  for: {seconds}s")),
    };
    let mut lines = vec![format!("- alert: {}", alert.name), format!("  expr: {}", quoted(&alert.expr))];
    lines.extend(wait);
    lines.extend([
        "  labels:".to_owned(),
        format!("    severity: {}", alert.severity.as_str()),
        "  annotations:".to_owned(),
    ]);
    lines.extend(annotations(alert).map(|(name, text)| format!("    {name}: {}", quoted(&text))));
    indented(6, &lines)
}

fn annotations(alert: &Alert) -> [(&'static str, String); 3] {
    [("summary", alert.summary.to_owned()), ("description", alert.description.clone()), ("runbook", alert.runbook())]
}

pub fn tests_file() -> String {
    let alerts = alerts();
    let tests: String =
        alerts.iter().flat_map(|alert| alert.cases.iter().map(|case| test(alert, case, &alerts))).collect();
    format!("{HEADER}rule_files: [rules.yaml]\nevaluation_interval: 1m\ntests:\n{tests}")
}

fn test(subject: &Alert, case: &Case, alerts: &[Alert]) -> String {
    let mut lines = vec![format!("- name: {}", quoted(&format!("{}: {}", subject.name, case.story)))];
    lines.extend(["  interval: 1m", "  input_series:"].map(str::to_owned));
    lines.extend(
        case.series.iter().map(|(series, values)| format!("    - {{series: {}, values: {values}}}", quoted(series))),
    );

    let own = case.firing.iter().filter(|firing| firing.alert == subject.name);
    let expected: Vec<_> = own.map(|firing| expectation(subject, firing)).collect();
    lines.push("  alert_rule_test:".to_owned());
    lines.push(format!(
        "    - {{alertname: {}, eval_time: {MINUTES}m, exp_alerts: [{}]}}",
        subject.name,
        expected.join(", ")
    ));

    // The check above would not notice a second alert for the same cause.
    let all = alerts.iter().filter(|alert| case.expects(&alert.name));
    let all: Vec<_> = all.map(|alert| format!(r#"{{labels: '{{alertname="{}"}}', value: 1}}"#, alert.name)).collect();
    let expr = quoted(r#"count by (alertname) (ALERTS{alertstate="firing"})"#);
    lines.push("  promql_expr_test:".to_owned());
    lines.push(format!("    - {{expr: {expr}, eval_time: {MINUTES}m, exp_samples: [{}]}}", all.join(", ")));
    indented(2, &lines)
}

fn expectation(alert: &Alert, firing: &Firing) -> String {
    let filled = |text: String| {
        firing.labels.iter().fold(text, |text, (name, value)| text.replace(&format!("{{{{ $labels.{name} }}}}"), value))
    };
    let labels: String = firing.labels.iter().map(|(name, value)| format!(", {name}: {value}")).collect();
    let annotations = annotations(alert).map(|(name, text)| format!("{name}: {}", quoted(&filled(text))));
    format!(
        "{{exp_labels: {{severity: {}{labels}}}, exp_annotations: {{{}}}}}",
        alert.severity.as_str(),
        annotations.join(", ")
    )
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn indented(spaces: usize, lines: &[String]) -> String {
    lines.iter().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}
