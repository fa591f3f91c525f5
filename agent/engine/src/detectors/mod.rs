//! A file for each way in which Kubernetes can be wrong.

pub mod call_stuck;
pub mod clock_step;
pub mod duplicate;
pub mod exit_misreported;
pub mod pod_resources;
pub mod relist_stalled;
pub mod resync_loop;
pub mod stale;
mod stale_report;
pub mod status_regression;
pub mod unit_mismatch;
pub mod worker_blocked;
