//! The pieces of PromQL that panels and rules share.

use plegwatch_engine::{PodStage, Reason};
use plegwatch_metrics::Metric;
pub use plegwatch_metrics::catalogue::OTHER;

/// For `up` and `process_*`, which every other program has too.
pub const JOB: &str = r#"job="plegwatch""#;
/// `.*` also matches a missing label, so a lone cluster needs none.
pub const CLUSTERS: &str = r#"cluster=~"$cluster""#;
pub const NODES: &str = r#"cluster=~"$cluster", node=~"$node""#;

/// A recorded series keeps a workload's namespace here, since OpenShift overwrites `namespace` in what rules record.
pub const POD_NAMESPACE: &str = "pod_namespace";
/// Where Prometheus moves the agent's `namespace` if the scrape sets its own, as OpenShift's always does.
pub const EXPORTED_NAMESPACE: &str = "exported_namespace";
/// The time from a bar to the next. Grafana asks for no point after the last whole step, so looking back would hide
/// the newest events.
pub const PER_BAR: &str = "[$__interval] offset -$__interval";

/// Gives `namespace` back the value that the agent served.
pub fn with_true_namespace(series: &str) -> String {
    format!(r#"label_replace({series}, "namespace", "$1", "{EXPORTED_NAMESPACE}", "(.+)")"#)
}

/// By how much each counter rose in `window`, which begins at the offset `before`. `increase` would extrapolate, and
/// make 0 or 2 of one event. This also bridges failed scrapes, for ten minutes.
pub fn counted(counters: &str, window: &str, before: &str) -> String {
    let [last, least] = ["last", "min"].map(|which| format!("{which}_over_time({counters}{window})"));
    let old = format!("last_over_time({counters}[10m]{before})");
    // It starts from its old value, from 0 if it has been reset, or from its first sample if it is new.
    format!("{last} - ({old} <= {least} or 0 * {old} or {least})")
}

/// Adds up the samples that a rule has counted.
pub fn summed(counts: &str, by: &[&str], window: &str) -> String {
    format!("sum by ({}) (sum_over_time({counts}{window}))", by.join(", "))
}

/// Leaves out the ends that a container's owner asked for.
pub fn faulty_reasons() -> String {
    let ordinary: Vec<_> = Reason::ALL.iter().filter(|reason| reason.is_ordinary()).map(|end| end.as_str()).collect();
    format!(r#"reason!~"{}""#, ordinary.join("|"))
}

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
