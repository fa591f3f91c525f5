//! Prometheus's remote write protocol, the quickest way to give it series with a past.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use prost::Message;

use super::prometheus::Prometheus;

/// Sorted by name, as the protocol demands.
pub type Labels = BTreeMap<String, String>;

const BATCH_SAMPLES: usize = 50_000;

/// As in <https://github.com/prometheus/prometheus/blob/main/prompb/remote.proto>.
#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<Series>,
}

#[derive(Message)]
struct Series {
    #[prost(btree_map = "string, string", tag = "1")]
    labels: Labels,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(uint64, tag = "2")]
    milliseconds: u64,
}

/// A request that is sent whenever it is full.
pub struct Batch<'a> {
    prometheus: &'a Prometheus,
    scrapes: Vec<Duration>,
    request: WriteRequest,
}

impl<'a> Batch<'a> {
    /// Every series gets a sample for each `interval` in the last `history`.
    pub fn new(prometheus: &'a Prometheus, history: Duration, interval: Duration) -> Self {
        let scrapes = (0..).map(|scrape| prometheus.now - history + interval * scrape);
        let scrapes = scrapes.take_while(|at| *at <= prometheus.now).collect();
        Self { prometheus, scrapes, request: WriteRequest::default() }
    }

    pub fn add(&mut self, labels: &Labels, value_at_scrape: impl Fn(u32) -> f64) -> Result<()> {
        let samples = (0..).zip(&self.scrapes);
        let samples =
            samples.map(|(scrape, at)| Sample { value: value_at_scrape(scrape), milliseconds: at.as_secs() * 1000 });
        self.request.series.push(Series { labels: labels.clone(), samples: samples.collect() });
        if self.request.series.len() * self.scrapes.len() >= BATCH_SAMPLES { self.flush() } else { Ok(()) }
    }

    pub fn add_once(&mut self, labels: Labels, age: Duration, value: f64) {
        let sample = Sample { value, milliseconds: (self.prometheus.now - age).as_secs() * 1000 };
        self.request.series.push(Series { labels, samples: vec![sample] });
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.request.series.is_empty() {
            self.prometheus.write(&snap::raw::Encoder::new().compress_vec(&self.request.encode_to_vec())?)?;
            self.request.clear();
        }
        Ok(())
    }
}
