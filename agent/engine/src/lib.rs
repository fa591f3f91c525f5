//! Observations in, findings and lags out.
//!
//! The engine reads no clock and does no I/O. Its caller hands it [`Observation`]s and the time, carries out its
//! [`Output`]s, and comes back by [`Engine::next_deadline`]. The same input always gives the same output.
//!
//! Intake changes the world, detectors check it, and the runner turns what they say into findings.

mod cause;
mod detectors;
mod engine;
pub mod explain;
mod finding;
mod input;
mod intake;
mod names;
mod observation;
mod output;
mod query;
mod reports;
mod runner;
pub mod scale;
mod selection;
pub mod snapshot;
mod subject;
mod table;
mod time;
pub mod timeline;
mod timers;
mod upstream;
mod world;

pub use crate::{
    cause::{Cause, Severity},
    detectors::{Closes, Detector, Kind, Link},
    engine::{
        Engine,
        repairs::{Remedy, Repair},
    },
    finding::{Finding, FindingId},
    input::{Event, Observation},
    names::{ContainerId, Layer, Pid, PodName, PodUid, Source, Transition, Workload},
    observation::*,
    output::{Change, ContainerPhase, OffsetField, Output, Sample},
    query::Query,
    selection::Selection,
    time::{CriTime, Elapsed, Instant, Unit, WallClock, WallTime},
    upstream::{
        handlers::{serves_a_call, starts_handlers},
        probes::classify as classify_probe,
        processes as process_names,
    },
    world::{
        coverage::Need, ends::Reason, exits::ExitCause, pleg::Pleg, stage::Stage as PodStage, truth::Unjudged,
        units::Field,
    },
};
