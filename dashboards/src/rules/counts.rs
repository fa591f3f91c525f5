//! The recording rules that count events, each once. A sum over any time is then exact, whichever nodes have gone since.
//!
//! A workload has a sample only when something has happened to it, which keeps a week cheap.

use std::time::Duration;

use plegwatch_metrics::{Metric, catalogue};

use super::recorded::Recording;
use crate::promql::{JOB, OTHER, POD_NAMESPACE, counted, with_true_namespace};

/// A shorter one would make a week too many samples for a panel.
pub const ENDS_INTERVAL: Duration = Duration::from_secs(120);
/// Starts are not urgent, and their table reads a week several times.
const STARTS_INTERVAL: Duration = Duration::from_secs(300);
/// A rule stays this far behind, so that no scrape of its time is still under way.
const DELAY: Duration = Duration::from_secs(30);

pub const ENDS: &str = "cluster_reason:plegwatch_container_ends:increase2m";
pub const WORKLOAD_ENDS: &str = "workload:plegwatch_workload_ends:increase2m";
pub const SLOW_STARTS: &str = "workload:plegwatch_workload_slow_starts:increase5m";
pub const SLOW_START_TIME: &str = "workload:plegwatch_workload_slow_start_seconds:increase5m";
pub const AGENTS_UP: &str = "cluster:plegwatch_up:avg";
pub const NAMED_SERIES: &str = "cluster:plegwatch_workload_ends:count";

/// It must run once in each `interval`, so that each event is in exactly one sample.
pub struct Group {
    pub name: &'static str,
    pub interval: Duration,
    pub rules: Vec<Recording>,
}

pub fn groups() -> [Group; 2] {
    let ends = vec![
        (ENDS, format!("sum by (cluster, reason) ({})", increase(&catalogue::ENDS, ENDS_INTERVAL))),
        (WORKLOAD_ENDS, by_workload(&catalogue::WORKLOAD_ENDS, ENDS_INTERVAL)),
        (NAMED_SERIES, format!("count by (cluster) ({})", catalogue::WORKLOAD_ENDS.name)),
        (AGENTS_UP, format!("avg by (cluster) (up{{{JOB}}})")),
    ];
    let starts = vec![
        (SLOW_STARTS, by_workload(&catalogue::WORKLOAD_SLOW_STARTS, STARTS_INTERVAL)),
        (SLOW_START_TIME, by_workload(&catalogue::WORKLOAD_SLOW_START_TIME, STARTS_INTERVAL)),
    ];
    [("plegwatch.ends", ENDS_INTERVAL, ends), ("plegwatch.starts", STARTS_INTERVAL, starts)].map(
        |(name, interval, rules)| Group {
            name,
            interval,
            rules: rules.into_iter().map(|(name, expr)| Recording { name, expr }).collect(),
        },
    )
}

fn increase(counter: &Metric, interval: Duration) -> String {
    let [interval, end, beginning] = [interval, DELAY, DELAY + interval].map(|time| time.as_secs());
    counted(counter.name, &format!("[{interval}s] offset {end}s"), &format!(" offset {beginning}s"))
}

fn by_workload(counter: &Metric, interval: Duration) -> String {
    let counts = with_true_namespace(&format!("{} > 0", increase(counter, interval)));
    let counts = format!(r#"label_replace({counts}, "{POD_NAMESPACE}", "$1", "namespace", "(.+)")"#);
    let labels: Vec<_> =
        counter.labels.iter().map(|&label| if label == "namespace" { POD_NAMESPACE } else { label }).collect();
    // An agent gives those that do not fit no other label, which would leave them nameless in a legend or a menu.
    let named =
        labels.iter().filter(|label| !["workload", "short_of"].contains(label)).fold(counts, |counts, label| {
            format!(r#"label_replace({counts}, "{label}", "{OTHER}", "workload", "[(]other[)]")"#)
        });
    format!("sum by (cluster, {}) ({named})", labels.join(", "))
}
