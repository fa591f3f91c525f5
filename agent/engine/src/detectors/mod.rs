//! A file for each way in which Kubernetes can be wrong.

pub mod duplicate;
pub mod pod_resources;
pub mod resync_loop;
pub mod stale;
mod stale_report;
pub mod status_regression;
pub mod unit_mismatch;
pub mod worker_blocked;
