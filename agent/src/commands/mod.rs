//! The commands other than `run`.

pub mod doctor;
pub mod questions;
pub mod replay;
