//! Prometheus's remote write protocol, the quickest way to give it series with a past.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::{SCRAPE_INTERVAL, prometheus::Prometheus};

/// Sorted by name, as the protocol demands.
pub type Labels = BTreeMap<String, String>;

const BATCH_BYTES: usize = 1 << 20;

/// A `WriteRequest` that is sent whenever it is full.
pub struct Batch<'a> {
    prometheus: &'a Prometheus,
    /// Each scrape's time, encoded once for all series.
    timestamps: Vec<Vec<u8>>,
    request: Vec<u8>,
}

impl<'a> Batch<'a> {
    /// Every series gets a sample for each scrape in the last `history`.
    pub fn new(prometheus: &'a Prometheus, history: Duration) -> Self {
        let scrapes = (0..).map(|scrape| prometheus.now - history + SCRAPE_INTERVAL * scrape);
        let timestamps = scrapes.take_while(|at| *at <= prometheus.now).map(|at| {
            let mut field = vec![key(2, VARINT)];
            varint(&mut field, at.as_secs() * 1000);
            field
        });
        Self { prometheus, timestamps: timestamps.collect(), request: Vec::new() }
    }

    pub fn add(&mut self, labels: &Labels, value_at_scrape: impl Fn(u32) -> f64) -> Result<()> {
        let (mut series, mut part) = (Vec::new(), Vec::new());
        for (name, value) in labels {
            part.clear();
            delimited(&mut part, 1, name.as_bytes());
            delimited(&mut part, 2, value.as_bytes());
            delimited(&mut series, 1, &part);
        }
        for (scrape, timestamp) in (0..).zip(&self.timestamps) {
            part.clear();
            part.push(key(1, FIXED_64));
            part.extend_from_slice(&value_at_scrape(scrape).to_le_bytes());
            part.extend_from_slice(timestamp);
            delimited(&mut series, 2, &part);
        }
        delimited(&mut self.request, 1, &series);
        if self.request.len() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.request.is_empty() {
            self.prometheus.write(&snappy(&self.request)?)?;
            self.request.clear();
        }
        Ok(())
    }
}

const VARINT: u8 = 0;
const FIXED_64: u8 = 1;
const DELIMITED: u8 = 2;

fn key(field: u8, wire_type: u8) -> u8 {
    field << 3 | wire_type
}

fn varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number.to_le_bytes()[0] | 0x80);
        number >>= 7;
    }
    out.push(number.to_le_bytes()[0]);
}

fn delimited(out: &mut Vec<u8>, field: u8, bytes: &[u8]) {
    out.push(key(field, DELIMITED));
    varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// A block that is one literal: valid, and not compressed at all.
fn snappy(bytes: &[u8]) -> Result<Vec<u8>> {
    const LITERAL_WITH_32_BIT_LENGTH: u8 = 63 << 2;
    let mut block = Vec::new();
    varint(&mut block, bytes.len() as u64);
    block.push(LITERAL_WITH_32_BIT_LENGTH);
    block.extend_from_slice(&u32::try_from(bytes.len() - 1)?.to_le_bytes());
    block.extend_from_slice(bytes);
    Ok(block)
}
