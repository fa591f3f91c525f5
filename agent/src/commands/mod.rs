//! The commands other than `run`.

pub mod findings;
