//! What the API server knows: nodes, agents, pods and workloads.

pub mod api;
pub mod budgets;
pub mod controller;
pub mod family;
pub mod machines;
pub mod nodes;
mod placement;
pub mod pod;
pub mod words;
pub mod workload;
