//! The recording rules that count, minute by minute. A sum over any time is then exact, whichever nodes have gone since.
//!
//! A workload has a sample only in a minute in which something happened to it, which keeps a week cheap.

use std::time::Duration;

use plegwatch_metrics::{Metric, catalogue};

use super::recorded::Recording;
use crate::promql::{JOB, OTHER, POD_NAMESPACE, counted, with_true_namespace};

/// Their group runs this often, so that each event is in exactly one sample.
pub const INTERVAL: Duration = Duration::from_secs(60);

pub const ENDS: &str = "cluster_reason:plegwatch_container_ends:increase1m";
pub const WORKLOAD_ENDS: &str = "workload:plegwatch_workload_ends:increase1m";
pub const SLOW_STARTS: &str = "workload:plegwatch_workload_slow_starts:increase1m";
pub const SLOW_START_TIME: &str = "workload:plegwatch_workload_slow_start_seconds:increase1m";
pub const AGENTS_UP: &str = "cluster:plegwatch_up:avg";

pub fn recordings() -> Vec<Recording> {
    let rules = [
        (ENDS, format!("sum by (cluster, reason) ({})", in_a_minute(&catalogue::ENDS))),
        (WORKLOAD_ENDS, by_workload(&catalogue::WORKLOAD_ENDS, "reason, short_of")),
        (SLOW_STARTS, by_workload(&catalogue::WORKLOAD_SLOW_STARTS, "stage")),
        (SLOW_START_TIME, by_workload(&catalogue::WORKLOAD_SLOW_START_TIME, "stage")),
        (AGENTS_UP, format!("avg by (cluster) (up{{{JOB}}})")),
    ];
    rules.into_iter().map(|(name, expr)| Recording { name, expr }).collect()
}

/// That minute ended 30 s ago, so that no scrape of it is still under way.
fn in_a_minute(counter: &Metric) -> String {
    counted(counter.name, "[1m] offset 30s", " offset 90s")
}

fn by_workload(counter: &Metric, labels: &str) -> String {
    let counts = with_true_namespace(&format!("({}) > 0", in_a_minute(counter)));
    let named = format!(r#"label_replace({counts}, "{POD_NAMESPACE}", "$1", "namespace", "(.+)")"#);
    let named = format!(r#"label_replace({named}, "{POD_NAMESPACE}", "{OTHER}", "workload", "[(]other[)]")"#);
    format!("sum by (cluster, {POD_NAMESPACE}, workload, {labels}) ({named})")
}
