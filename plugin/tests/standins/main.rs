//! The plugin as a user runs it, against stand-ins on loopback. `tests/scenarios/plugin/` has it on a real node.
#![cfg(test)]

mod coverage;
mod habits;
mod json;
mod kubeconfigs;
mod laptop;
mod listing;
mod locating;
mod review;
mod shop;
mod way_in;
mod workloads;
