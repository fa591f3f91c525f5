//! What each source can say. These types are also the recording format, so names may only be added.

mod api;
mod kernel;
mod kubelet;
mod look;
mod node;
mod runtime;
mod shortage;
mod spec;

use serde::{Deserialize, Serialize};

pub use self::{api::*, kernel::*, kubelet::*, look::*, node::*, runtime::*, shortage::*, spec::*};
use crate::names::{PodName, vocabulary};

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
