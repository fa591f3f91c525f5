//! The engine's state as a recording stores it. This module alone decides what is stored, and under which names.
//!
//! It holds the world and the findings. Timers, suspects and questions follow from those, and are worked out again.

mod format_1;
mod format_2;
mod inheritance;
mod stored;

use serde::{Deserialize, Serialize};

pub use self::inheritance::{Inheritance, OpenFinding, Pasts};
use self::stored::Form;
pub(crate) use self::{format_2::subject_of, stored::Stored};
use crate::{runner::ledger::Ledger, world::World};

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    world: Form<World>,
    findings: Form<Ledger>,
}

impl Snapshot {
    pub(crate) fn of(world: &World, ledger: &Ledger) -> Self {
        Self { world: world.store(), findings: ledger.store() }
    }

    /// Without what follows from the stored members.
    pub(crate) fn into_parts(self) -> (World, Ledger) {
        (World::restore(self.world), Ledger::restore(self.findings))
    }

    /// Migrates a checkpoint of format 1, whose findings did not name their node.
    pub fn from_format_1(checkpoint: &serde_json::Value, node: &str) -> serde_json::Result<Self> {
        serde_json::from_value(format_1::migrate(checkpoint, node)?)
    }
}
