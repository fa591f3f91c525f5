//! Everything that the engine asks of its caller.

use std::time::Duration;

use crate::{
    finding::Finding,
    names::{Layer, Transition, vocabulary},
    query::Query,
    reports::{ExitView, StartView},
    world::{exits::ExitCause, pleg::Pleg, stage::Stage},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Sample(Sample),
    Ask(Query),
    /// A finding has opened, changed or closed.
    Finding(Change, Box<Finding>),
    /// A container has ended, and why is known.
    Ended(Box<ExitView>),
    /// A pod's first start is over, and all of it was seen.
    Started(Box<StartView>),
    /// A table was full, so an observation was dropped.
    Overflow,
}

vocabulary! {
    Change {
        Opened = "opened",
        Updated = "updated",
        Closed = "closed",
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    Lag {
        layer: Layer,
        transition: Transition,
        lag: Duration,
    },
    Offset {
        field: OffsetField,
        seconds: f64,
    },
    Phase {
        phase: ContainerPhase,
        took: Duration,
    },
    /// From a kernel event to the arrival of the CRI event that reports it.
    EventDelay(Duration),
    CacheWrite {
        writer: Pleg,
        accepted: bool,
    },
    Stage {
        stage: Stage,
        took: Duration,
    },
    WorkerWait(Duration),
    Exit(ExitCause),
    Relist {
        took: Duration,
        succeeded: bool,
    },
}

vocabulary! {
    OffsetField {
        EventCreatedAt = "event_created_at",
        StartedAt = "started_at",
        FinishedAt = "finished_at",
        CacheWrite = "cache_write",
    }
}

vocabulary! {
    ContainerPhase {
        Setup = "setup",
        Teardown = "teardown",
    }
}
