//! Incidents in simulated time: do this to a node, and expect this finding and no other.
#![cfg(test)]

mod calls;
mod causes;
mod clock;
mod daemons;
mod deaths;
mod detection;
mod duplicates;
mod ends;
mod explain;
mod inheritance;
mod lags;
mod loops;
mod node;
mod owners;
mod pod_resources;
mod properties;
mod readiness;
mod relists;
mod selections;
mod shortages;
mod silence;
mod snapshots;
mod stages;
mod stale;
mod statuses;
mod suspension;
mod tables;
mod timeline;
mod trust;
mod units;
mod workers;

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in {text:?}");
}
