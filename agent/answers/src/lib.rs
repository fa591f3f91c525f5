//! Makes answers from an engine or a recording, and writes them for people. `plegwatch` and `kubectl-plegwatch` share
//! it, so nothing here may need Linux.
//!
//! What writes an answer takes the wire's types, since the agent that gave it may be of a later release.

pub mod arguments;
pub mod bundle;
pub mod exits;
pub mod explain;
pub mod findings;
pub mod make;
mod node;
pub mod period;
pub mod reach;
mod reasons;
pub mod replay;
pub mod starts;
mod steps;
pub mod swimlanes;
pub mod tally;
pub mod terminal;
pub mod timeline;
mod verdict;
pub mod workloads;
