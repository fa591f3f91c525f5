//! Everything that the engine can be told. These types are also the recording format, so names may only be added.

use serde::{Deserialize, Serialize};

use crate::{
    names::Source,
    observation::{ApiEvent, Holding, KernelEvent, KubeletEvent, RuntimeEvent},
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
