//! The commands other than `run`.

pub mod bundle;
pub mod doctor;
pub mod exits;
pub mod explain;
pub mod findings;
pub mod replay;
mod swimlanes;
pub mod timeline;

use std::time::Duration;

use plegwatch_engine::Span;

fn span(seconds: f64) -> String {
    Span(Duration::try_from_secs_f64(seconds).unwrap_or_default()).to_string()
}
