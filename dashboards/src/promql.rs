//! The pieces of PromQL that panels and rules share.

use plegwatch_engine::PodStage;
use plegwatch_metrics::Metric;

/// For `up` and `process_*`, which every other program has too.
pub const JOB: &str = r#"job="plegwatch""#;
/// `.*` also matches a missing label, so a lone cluster needs none.
pub const CLUSTERS: &str = r#"cluster=~"$cluster""#;
pub const NODES: &str = r#"cluster=~"$cluster", node=~"$node""#;

/// Leaves out the stages in which a pod may rightly stay for ever.
pub fn waiting_stages() -> String {
    let at_rest: Vec<_> = PodStage::ALL.iter().filter(|stage| stage.is_rest()).map(|stage| stage.as_str()).collect();
    format!(r#"stage!~"{}""#, at_rest.join("|"))
}

/// The series of the nodes that the dashboard's variables pick.
pub fn picked(name: &str) -> String {
    format!("{name}{{{NODES}}}")
}

pub fn picked_where(name: &str, matchers: &str) -> String {
    format!("{name}{{{matchers}, {NODES}}}")
}

/// Keeps the ages of the engines that are stalled, by the agent's own measure. Their other gauges are that old.
pub fn stalled(engine_age: &str) -> String {
    format!("{engine_age} > 5")
}

pub fn buckets(histogram: &Metric) -> String {
    format!("{}_bucket", histogram.name)
}

pub fn rate(series: &str) -> String {
    format!("rate({series}[$__rate_interval])")
}

/// `by` lists the labels to keep.
pub fn quantile(quantile: f64, by: &[&str], buckets: &str) -> String {
    format!("histogram_quantile({quantile}, sum by ({}) ({}))", [by, &["le"]].concat().join(", "), rate(buckets))
}

/// Matches a whole-numbered bound, whether or not Prometheus has normalised `10` to `10.0`.
pub fn bound(seconds: i32) -> String {
    format!(r#"le=~"{seconds}([.]0)?""#)
}
