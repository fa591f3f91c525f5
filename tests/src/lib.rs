//! A real single-node cluster, confined to namespaces and cgroups of its own, and the agent that watches it.

pub mod folders;
pub mod preflight;
mod process;
pub mod programs;
pub mod wait;

pub use process::{Output, Process};
