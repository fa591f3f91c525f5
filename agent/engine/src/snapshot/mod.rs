//! The engine's state as a recording stores it. This module alone decides what is stored, and under which names.
//!
//! It holds the world and the findings. Timers, suspects and questions follow from those, and are worked out again.

mod format_1;
mod format_2;
mod inheritance;
mod stored;

use serde::{Deserialize, Serialize};

pub use self::inheritance::{Inheritance, OpenFinding};
use self::stored::{Form, Stored};
use crate::{
    Engine,
    runner::{Runner, ledger::Ledger},
    world::World,
};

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

impl Engine {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.world, &self.runner.ledger)
    }

    pub fn restore(snapshot: Snapshot) -> Self {
        let (mut world, ledger) = snapshot.into_parts();
        for (id, container) in &mut world.containers {
            container.id = *id;
            world.pods.entry(container.pod.clone()).or_default().containers.insert(*id);
        }
        let mut engine = Self { world, runner: Runner::new(ledger), ..Self::default() };
        engine.intake().touch_everything();
        engine.touched.extend(engine.runner.ledger.open.keys().map(|(subject, _)| subject.clone()));
        engine.review_touched();
        engine
    }
}
