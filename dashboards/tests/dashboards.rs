//! What every dashboard and every alert must have.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use plegwatch_dashboards::{Colour, Query, Span, Variables, dashboards, pleg_lag, rules};
use plegwatch_engine::{Kind, Severity};
use plegwatch_metrics::catalogue;

fn queries() -> Vec<Query> {
    dashboards().iter().flat_map(|dashboard| dashboard.panels()).flat_map(|panel| panel.queries.clone()).collect()
}

#[test]
fn every_kind_of_finding_has_an_alert() {
    let alerted: BTreeSet<_> = rules::alerts().iter().filter_map(|alert| alert.kind).collect();
    let unalerted: Vec<_> = Kind::ALL.iter().filter(|kind| !alerted.contains(kind)).collect();
    assert!(unalerted.is_empty(), "no alert for {unalerted:?}");
}

#[test]
fn every_alert_has_a_case_that_fires_and_one_that_stays_quiet() {
    for alert in rules::alerts() {
        let outcomes: BTreeSet<_> = alert.cases.iter().map(|case| case.expects(&alert.name)).collect();
        assert_eq!(outcomes, BTreeSet::from([false, true]), "{}", alert.name);
    }
}

#[test]
fn every_alert_has_a_whole_runbook_and_a_line_in_the_manual() {
    let read = |path: &str| {
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path))
            .unwrap_or_else(|error| panic!("{path} has to be written: {error}"))
    };
    let manual = read("docs/monitoring.md");
    for alert in rules::alerts() {
        let runbook = read(&alert.runbook());
        let headings: Vec<_> = runbook.lines().filter_map(|line| line.strip_prefix("## ")).collect();
        let first_command = runbook.split("```sh\n").nth(1).unwrap_or_default();
        assert!(first_command.starts_with("kubectl plegwatch "), "{} does not lead with the plugin", alert.runbook());
        assert_eq!(
            headings,
            ["Meaning", "Ask plegwatch", "Confirm without the agent", "Smallest fix", "Do not"],
            "{}",
            alert.runbook()
        );
        let line = format!("| [{0}](runbooks/{0}.md) | {1} |", alert.name, alert.severity.as_str());
        // The alerts on findings are in a generated table.
        assert!(alert.kind.is_some() || manual.contains(&line), "docs/monitoring.md lacks {line}");
    }
}

#[test]
fn only_a_finding_pages() {
    for alert in rules::alerts().iter().filter(|alert| alert.severity == Severity::Critical) {
        assert!(alert.kind.is_some(), "{} pages", alert.name);
    }
}

/// kube-prometheus-stack mutes `info`, and an agent that cannot see must not be taken for a healthy node.
#[test]
fn every_alert_on_the_agent_reaches_somebody() {
    for alert in rules::alerts().iter().filter(|alert| alert.kind.is_none()) {
        assert_eq!(alert.severity, Severity::Warning, "{}", alert.name);
    }
}

/// A critical kind's count also feeds the dashboards' and the recording rules' idea of a node that pages.
#[test]
fn each_fault_of_a_workload_is_a_cause_of_kinds_that_do_not_page() {
    for word in plegwatch_engine::Cause::OF_THE_WORKLOAD {
        let detectors = Kind::ALL.iter().map(|kind| kind.detector());
        let with_it = detectors.filter(|detector| detector.causes.iter().any(|cause| cause.word == word));
        assert_eq!(with_it.map(|detector| detector.severity).min(), Some(Severity::Warning), "{word}");
    }
}

/// Users route on these. A new kind need not be added.
#[test]
fn the_released_alerts_on_findings_keep_their_names_and_severities() {
    let released = [
        (Severity::Critical, "StaleRuntime StaleCache StaleApi DuplicateContainer RuntimeCallStuck RelistStalled"),
        (Severity::Warning, "UnitMismatch StatusRegression StalePodResources ExitMisreported ClockStep"),
        (Severity::Info, "StatusResyncLoop WorkerBlocked"),
    ];
    let alerts = rules::alerts();
    for (severity, names) in released {
        for name in names.split(' ').map(|name| format!("Plegwatch{name}")) {
            let alert = alerts.iter().find(|alert| alert.name == name);
            assert_eq!(alert.map(|alert| alert.severity), Some(severity), "{name}");
        }
    }
}

#[test]
fn panels_are_described_and_fill_their_lines() {
    for dashboard in dashboards() {
        for panel in dashboard.panels() {
            assert!(!panel.description.is_empty() && !panel.queries.is_empty(), "{}", panel.title);
            let line = dashboard.panels().filter(|other| other.grid.y == panel.grid.y);
            assert_eq!(line.map(|other| other.grid.width).sum::<u32>(), 24, "the line of {}", panel.title);
        }
    }
}

#[test]
fn queries_follow_the_variables_and_invent_no_zeros() {
    for query in queries() {
        assert!(query.expr.contains("$cluster") && !query.expr.contains("vector("), "{}", query.expr);
        assert!(!query.filled(&Variables::default()).replace(r#""$1""#, "").contains('$'), "{}", query.expr);
    }
}

#[test]
fn queries_read_only_metrics_that_exist() {
    let served = catalogue::ALL
        .iter()
        .flat_map(|metric| ["", "_bucket", "_sum", "_count"].map(|part| format!("{}{part}", metric.name)));
    let known: BTreeSet<_> = served.chain(rules::recordings().iter().map(|rule| rule.name.to_owned())).collect();
    for query in queries() {
        let words = query.expr.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        for name in words.filter(|word| word.contains("plegwatch_")) {
            assert!(known.contains(name), "{name} in {}", query.expr);
        }
    }
}

#[test]
fn a_pattern_stays_inside_its_string() {
    let expr = r#"rate(x{cluster=~"$cluster", node=~"$node"}[$__rate_interval])"#.to_owned();
    let query = Query { expr, legend: String::new(), span: Span::Range };
    let variables =
        Variables { node: r#"a\.b|"c"#.to_owned(), rate_interval: Duration::from_secs(4), ..Variables::default() };
    assert_eq!(query.filled(&variables), r#"rate(x{cluster=~".*", node=~"a\\.b|\"c"}[4000ms])"#);
}

#[test]
fn a_stale_layer_is_red_and_an_unknown_one_is_not_green() {
    let dashboard = pleg_lag();
    let behind = dashboard.panels().next().unwrap();
    let colours = [0.0, 10.0, 60.0, f64::NAN].map(|seconds| behind.colour_of(seconds));
    assert_eq!(colours, [Colour::Green, Colour::Orange, Colour::Red, Colour::Grey]);
}
