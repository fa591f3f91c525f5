//! The testbed does what the other scenarios rely on. None of these runs the agent.

mod cleanup;
mod cri;
mod nodes;
mod recipes;
