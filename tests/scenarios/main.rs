//! Scenarios on real nodes. They need root: `cargo test -p testbed --test scenarios`.

mod agent_lifecycle;
mod bad_input;
mod cri_events;
mod duplicate_container;
mod ends;
mod events;
mod evidence;
mod healthy_node;
mod kernel_truth;
mod known_bugs;
mod kubelet_stuck;
mod kubelet_truth;
mod lag;
mod limits;
mod pod_resources;
mod reader;
mod released;
mod shipped;
mod silence;
mod stages;
mod stale_api;
mod stale_runtime;
mod status_regression;
mod testbed_itself;
mod unit_mismatch;
mod why;
