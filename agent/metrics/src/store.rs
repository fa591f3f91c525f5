//! The values of the catalogue's metrics, and their two text formats.

use std::{
    collections::BTreeMap,
    fmt,
    sync::atomic::{AtomicU64, Ordering},
};

use prometheus_client::{
    encoding::{prometheus_text, text},
    metrics::{
        counter::Counter,
        family::{Family, MetricConstructor},
        gauge::Gauge,
        histogram::Histogram,
    },
    registry::Registry,
};

use crate::{Metric, Shape, catalogue};

type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Prometheus,
    OpenMetrics,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Prometheus => "text/plain; version=0.0.4; charset=utf-8",
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
        }
    }
}

#[derive(Clone, Debug)]
struct Buckets(&'static [f64]);

impl MetricConstructor<Histogram> for Buckets {
    fn new_metric(&self) -> Histogram {
        Histogram::new(self.0.iter().copied())
    }
}

enum Values {
    Counter(Family<Labels, Counter<f64, AtomicU64>>),
    Gauge(Family<Labels, Gauge<f64, AtomicU64>>),
    Histogram(Family<Labels, Histogram, Buckets>),
}

pub struct Store {
    registry: Registry,
    values: BTreeMap<&'static str, Values>,
}

impl Default for Store {
    fn default() -> Self {
        let mut store = Self { registry: Registry::default(), values: BTreeMap::new() };
        for metric in catalogue::ALL {
            let values = match metric.shape {
                Shape::Counter => Values::Counter(store.register(metric, Family::default())),
                Shape::Gauge => Values::Gauge(store.register(metric, Family::default())),
                Shape::Histogram(bounds) => {
                    Values::Histogram(store.register(metric, Family::new_with_constructor(Buckets(bounds))))
                }
            };
            store.values.insert(metric.name, values);
        }
        store
    }
}

impl Store {
    fn register<M: prometheus_client::registry::Metric + Clone>(&mut self, metric: &Metric, family: M) -> M {
        self.registry.register(metric.name.trim_end_matches("_total"), metric.help, family.clone());
        family
    }

    fn series(&self, metric: &Metric, labels: &[&str]) -> Option<(&Values, Labels)> {
        debug_assert_eq!(metric.labels.len(), labels.len(), "{}", metric.name);
        let labels = metric.labels.iter().copied().zip(labels.iter().map(|value| (*value).to_owned()));
        Some((self.values.get(metric.name)?, labels.collect()))
    }

    /// Makes a series exist, at zero, so that `rate` and `increase` see its first change.
    pub fn declare(&self, metric: &Metric, labels: &[&str]) {
        match self.series(metric, labels) {
            Some((Values::Histogram(family), labels)) => drop(family.get_or_create(&labels)),
            _ => self.add(metric, labels, 0.0),
        }
    }

    /// Adds to a counter or a gauge, or a sample to a histogram.
    pub fn add(&self, metric: &Metric, labels: &[&str], value: f64) {
        match self.series(metric, labels) {
            Some((Values::Counter(family), labels)) => _ = family.get_or_create(&labels).inc_by(value),
            Some((Values::Gauge(family), labels)) => _ = family.get_or_create(&labels).inc_by(value),
            Some((Values::Histogram(family), labels)) => family.get_or_create(&labels).observe(value),
            None => {}
        }
    }

    /// Sets a gauge, or a counter that is kept elsewhere.
    pub fn set(&self, metric: &Metric, labels: &[&str], value: f64) {
        match self.series(metric, labels) {
            Some((Values::Counter(family), labels)) => {
                family.get_or_create(&labels).inner().store(value.to_bits(), Ordering::Relaxed);
            }
            Some((Values::Gauge(family), labels)) => _ = family.get_or_create(&labels).set(value),
            Some((Values::Histogram(_), _)) | None => debug_assert!(false, "{} cannot be set", metric.name),
        }
    }

    /// Drops all series of a metric whose labels change.
    pub fn clear(&self, metric: &Metric) {
        match self.values.get(metric.name) {
            Some(Values::Counter(family)) => family.clear(),
            Some(Values::Gauge(family)) => family.clear(),
            Some(Values::Histogram(family)) => family.clear(),
            None => {}
        }
    }

    pub fn encode(&self, format: Format) -> Result<String, fmt::Error> {
        let mut body = String::new();
        match format {
            Format::Prometheus => prometheus_text::encode(&mut body, &self.registry)?,
            Format::OpenMetrics => text::encode(&mut body, &self.registry)?,
        }
        Ok(body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_values_stay_text_in_both_formats() {
        let store = Store::default();
        store.set(&catalogue::FINDING_INFO, &["stale_cache", "a\"b\\", "line\nbreak", "容器", "unknown", ""], 1.0);
        for format in [Format::Prometheus, Format::OpenMetrics] {
            let line = r#"plegwatch_finding_info{kind="stale_cache",namespace="a\"b\\",pod="line\nbreak",container="容器",cause="unknown",explained_by=""} 1"#;
            assert!(store.encode(format).unwrap().contains(line), "{format:?}");
        }
    }

    #[test]
    fn every_metric_is_scraped_under_its_catalogue_name() {
        let store = Store::default();
        for metric in catalogue::ALL {
            store.declare(metric, &vec!["x"; metric.labels.len()]);
        }
        for format in [Format::Prometheus, Format::OpenMetrics] {
            let body = store.encode(format).unwrap();
            for metric in catalogue::ALL {
                assert!(body.lines().any(|line| line.starts_with(metric.name)), "{} in {format:?}", metric.name);
            }
            assert_eq!(body.ends_with("# EOF\n"), format == Format::OpenMetrics);
        }
    }
}
