//! The counters by workload. Workloads are without number, so their series come, go and are bounded.

use std::{collections::BTreeMap, time::Duration};

use plegwatch_engine::{
    Instant, Reason, Resource, Workload,
    explain::{ExitView, StartView},
};
use plegwatch_metrics::{Metric, Store, catalogue::*};

const SLOW_START_SECONDS: f64 = 10.0;

/// Prometheus sees no increase in a series that it first scrapes at 1. This is longer than the usual intervals.
const HELD_AT_ZERO: Duration = Duration::from_secs(90);
const IDLE_DROPPED_AFTER: Duration = Duration::from_secs(3600);
/// By then its last count has been scraped, and a crash loop's longest back-off is over.
const IDLE_GIVES_WAY_AFTER: Duration = Duration::from_secs(360);

pub struct WorkloadCounts {
    ends: Table<1>,
    slow_starts: Table<2>,
}

impl Default for WorkloadCounts {
    fn default() -> Self {
        Self {
            ends: Table::new([&WORKLOAD_ENDS], MAX_WORKLOAD_ENDS),
            slow_starts: Table::new([&WORKLOAD_SLOW_STARTS, &WORKLOAD_SLOW_START_TIME], MAX_WORKLOAD_SLOW_STARTS),
        }
    }
}

impl WorkloadCounts {
    pub fn ended(&mut self, ExitView { namespace, death, .. }: &ExitView, now: Instant) {
        if !death.is_routine() {
            let is_oom = matches!(death.reason, Reason::OomContainer | Reason::OomPod | Reason::OomNode | Reason::Oom);
            let short_of = death.short_of.first().map(|it| it.resource).or(is_oom.then_some(Resource::Memory));
            let short_of = short_of.map_or("", Resource::as_str);
            let labels = labels(namespace.as_deref(), death.workload.as_ref(), &[death.reason.as_str(), short_of]);
            self.ends.add(labels, [1.0], now);
        }
    }

    pub fn started(&mut self, start: &StartView, now: Instant) {
        if let Some(longest) = start.stages.first().filter(|_| start.seconds >= SLOW_START_SECONDS) {
            let labels = labels(Some(&start.namespace), start.workload.as_ref(), &[longest.stage.as_str()]);
            self.slow_starts.add(labels, [1.0, start.seconds], now);
        }
    }

    pub fn publish(&mut self, metrics: &Store, now: Instant) {
        self.ends.publish(metrics, now);
        self.slow_starts.publish(metrics, now);
    }
}

/// `None` for a pod that the API has never shown.
fn labels(namespace: Option<&str>, workload: Option<&Workload>, more: &[&str]) -> Option<Vec<String>> {
    let subject = [namespace?.to_owned(), workload?.to_string()];
    Some(subject.into_iter().chain(more.iter().map(|&label| label.to_owned())).collect())
}

/// Metrics with the same labels.
struct Table<const N: usize> {
    metrics: [&'static Metric; N],
    /// Beside the row for all others.
    room: usize,
    rows: BTreeMap<Vec<String>, Row<N>>,
    others: [f64; N],
}

struct Row<const N: usize> {
    first: Instant,
    last: Instant,
    values: [f64; N],
}

impl<const N: usize> Table<N> {
    fn new(metrics: [&'static Metric; N], series: usize) -> Self {
        Self { metrics, room: series - 1, rows: BTreeMap::new(), others: [0.0; N] }
    }

    fn add(&mut self, labels: Option<Vec<String>>, amounts: [f64; N], now: Instant) {
        let values = match labels.filter(|labels| self.rows.contains_key(labels) || self.make_room(now)) {
            Some(labels) => {
                let row = self.rows.entry(labels).or_insert(Row { first: now, last: now, values: [0.0; N] });
                row.last = now;
                &mut row.values
            }
            None => &mut self.others,
        };
        values.iter_mut().zip(amounts).for_each(|(value, amount)| *value += amount);
    }

    fn make_room(&mut self, now: Instant) -> bool {
        if self.rows.len() >= self.room {
            self.rows.retain(|_, row| now - row.last < IDLE_GIVES_WAY_AFTER);
        }
        self.rows.len() < self.room
    }

    fn publish(&mut self, store: &Store, now: Instant) {
        self.rows.retain(|_, row| now - row.last < IDLE_DROPPED_AFTER);
        for (index, metric) in self.metrics.into_iter().enumerate() {
            store.clear(metric);
            let others: Vec<_> =
                metric.labels.iter().map(|name| if *name == "workload" { OTHER } else { "" }).collect();
            store.set(metric, &others, self.others[index]);
            for (labels, row) in &self.rows {
                let value = if now - row.first < HELD_AT_ZERO { 0.0 } else { row.values[index] };
                store.set(metric, &labels.iter().map(String::as_str).collect::<Vec<_>>(), value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use plegwatch_metrics::Format;

    use super::*;

    fn at(seconds: u64) -> Instant {
        Instant::default() + Duration::from_secs(seconds)
    }

    fn add(table: &mut Table<1>, workload: &str, seconds: u64) {
        table.add(Some(["shop", workload, "failed", ""].map(str::to_owned).into()), [1.0], at(seconds));
    }

    fn scraped(table: &mut Table<1>, store: &Store, seconds: u64) -> String {
        table.publish(store, at(seconds));
        let body = store.encode(Format::Prometheus).unwrap();
        let series = body.lines().filter(|line| line.starts_with(WORKLOAD_ENDS.name));
        let brief = |line: &str| format!("{}={}", line.split('"').nth(3).unwrap(), line.rsplit(' ').next().unwrap());
        let mut series: Vec<_> = series.map(brief).collect();
        series.sort();
        series.join(" ")
    }

    #[test]
    fn a_series_begins_at_zero_and_no_count_is_lost_to_the_bound() {
        let (mut table, store) = (Table::new([&WORKLOAD_ENDS], 3), Store::default());
        ["a", "a", "b", "c"].into_iter().for_each(|workload| add(&mut table, workload, 0));
        assert_eq!(scraped(&mut table, &store, 60), "(other)=1.0 a=0.0 b=0.0");
        assert_eq!(scraped(&mut table, &store, 90), "(other)=1.0 a=2.0 b=1.0");
        add(&mut table, "a", 300);
        add(&mut table, "c", 400);
        assert_eq!(scraped(&mut table, &store, 500), "(other)=1.0 a=3.0 c=1.0");
        assert_eq!(scraped(&mut table, &store, 3950), "(other)=1.0 c=1.0");
    }
}
