//! The names and meanings of the metrics, shared by the agent and its dashboards, and a store for their values.

pub mod catalogue;
mod store;

pub use store::{Format, Store};

#[derive(Debug)]
pub struct Metric {
    /// As scraped: a counter's name includes `_total`.
    pub name: &'static str,
    pub shape: Shape,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Counter,
    Gauge,
    /// With its buckets' upper bounds.
    Histogram(&'static [f64]),
}
