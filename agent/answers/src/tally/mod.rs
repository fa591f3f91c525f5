//! Sums up ends and starts by workload: an agent those of its node, and the plugin the agents' tallies.

mod exits;
mod ranking;
mod starts;
mod times;

pub use self::{
    exits::{ExitCounter, ExitSum},
    starts::StartSum,
    times::{count, median, total},
};

/// How many workloads a node's tally ranks. Each pod with no owner is one, so they need a bound.
pub const RANKED_ON_A_NODE: usize = 500;
pub const RANKED_IN_A_CLUSTER: usize = 2000;
