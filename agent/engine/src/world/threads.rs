//! The threads around a stuck container, read before a restart destroys them.

use serde_json::{Value, json};

use super::{Answered, World};
use crate::{
    names::ContainerId,
    observation::{Inspection, Part, Threads},
    time::Instant,
};

#[derive(Default)]
pub struct ThreadSnapshot {
    pub answered: Answered,
    pub inspection: Inspection,
}

impl World {
    /// An inspection from before the trouble began says nothing of it.
    pub fn inspection(&self, id: Option<ContainerId>, since: Instant) -> Option<&Inspection> {
        self.threads.get(&id).filter(|threads| threads.answered.asked >= since).map(|threads| &threads.inspection)
    }
}

impl Inspection {
    pub(crate) fn evidence(&self) -> Value {
        let row = |threads: &Threads| {
            let Threads { part, process, state, waiting_in, count } = threads;
            json!({ "part": part, "process": process.to_string(), "state": state, "waiting_in": waiting_in, "threads": count })
        };
        let frozen = self.frozen.then(|| json!({ "part": "cgroup", "state": "frozen" }));
        frozen.into_iter().chain(self.threads.iter().map(row)).collect()
    }

    /// Whether all that keeps init from ending is a zombie of the shim's, as an exec leaves when the shim is stopped.
    pub(crate) fn shim_holds_init(&self) -> bool {
        let has = |part| self.threads.iter().any(|threads| threads.part == part);
        has(Part::Unreaped) && !has(Part::Reaper)
    }
}
