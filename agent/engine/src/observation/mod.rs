//! Everything that the engine can be told. These types are also the recording format, so names may only be added.

mod api;
mod kernel;
mod kubelet;
mod runtime;

use serde::{Deserialize, Serialize};

pub use self::{api::*, kernel::*, kubelet::*, runtime::*};
use crate::{
    names::{PodName, Source, vocabulary},
    snapshot::Inheritance,
    time::{Instant, WallTime},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub at: Instant,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The wall clock, at the start and after each step.
    Clock(WallTime),
    /// The node's name, at the start.
    NodeNamed(String),
    /// What the run before this one left in the state folder.
    Inherited(Inheritance),
    /// The agent was frozen or starved from now until then. What waited in a socket meanwhile has a later time.
    Late {
        until: Instant,
    },
    /// From now on, nothing that this source sees is missed.
    Up(Source),
    Down(Source),
    /// The source is still up, but something may have been missed.
    Gap(Source),
    Kernel(KernelEvent),
    Kubelet(KubeletEvent),
    Runtime(RuntimeEvent),
    Api(ApiEvent),
    /// The answer to [`crate::Query::PodResources`]: the pods that are listed with exclusive CPUs or memory.
    PodResources {
        asked: Instant,
        holdings: Vec<Holding>,
    },
}

vocabulary! {
    /// What a layer says of a container.
    State {
        /// It has not heard of the kernel's last event, and nothing else is known.
        Unaware = "unaware",
        Created = "created",
        Running = "running",
        Exited = "exited",
        /// It does not list the container.
        Absent = "absent",
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub pod: PodName,
    pub cpus: Vec<i64>,
    pub memory_bytes: u64,
}
