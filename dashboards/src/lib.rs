//! The Grafana dashboards and the Prometheus rules, built on the agent's own metric names.
//!
//! `cargo xtask generate` writes [`files`]. Tests and benchmarks run the same queries through [`Query::filled`].

mod boards;
mod dashboard;
mod grafana;
mod names;
mod palette;
mod panel;
mod promql;
mod query;
pub mod rules;

pub use boards::{agent_health, fleet, pleg_lag, workloads};
pub use dashboard::{Dashboard, Scope, Section};
pub use panel::{Colour, GridPosition, Panel, PanelType, Thresholds, Unit};
pub use query::{Query, Span, Variables};

pub fn dashboards() -> [Dashboard; 4] {
    [fleet(), workloads(), pleg_lag(), agent_health()]
}

/// The name and the text of each generated file in `dashboards/`.
pub fn files() -> Vec<(String, String)> {
    let mut files = Vec::from(dashboards().map(|dashboard| (dashboard.file_name(), dashboard.json())));
    files.push(("rules.yaml".to_owned(), rules::rules_file()));
    files.push(("rules.test.yaml".to_owned(), rules::tests_file()));
    files
}
