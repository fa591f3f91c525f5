//! The words of the kubelet and the runtimes, turned into types. No other module looks inside their text.
//!
//! Recordings keep the words themselves, so that a later release can understand more of an old one.

pub mod conditions;
pub mod errors;
pub mod events;
pub mod handlers;
pub mod probes;
pub mod processes;
pub mod stacks;
pub mod statuses;
