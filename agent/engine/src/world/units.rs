//! The timestamps that were seen in a wrong unit.
//!
//! CRI counts in nanoseconds. A runtime that sends anything else is at fault, and so is a kubelet that reads
//! anything else than it was sent.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    names::{Layer, PodName, vocabulary},
    scale,
    time::{CriTime, Instant, Unit, WallClock},
};

vocabulary! {
    #[derive(Default)]
    Field {
        #[default]
        EventCreatedAt = "ContainerEventResponse.created_at",
        SandboxTimestamp = "PodSandboxStatusResponse.timestamp",
        SandboxCreatedAt = "PodSandboxStatus.created_at",
        CreatedAt = "ContainerStatus.created_at",
        StartedAt = "ContainerStatus.started_at",
        FinishedAt = "ContainerStatus.finished_at",
    }
}

/// A value from the runtime, and the instant that it stands for.
#[derive(Clone, Copy, Default)]
pub struct Claim {
    pub field: Field,
    pub sent: CriTime,
    pub truth: Instant,
}

#[derive(Default)]
pub struct WrongUnit {
    pub claim: Claim,
    pub sent_in: Unit,
    /// Unknown until a kubelet is seen to use the field.
    pub read_as: Option<Unit>,
    pub pod: Option<String>,
    pub last_seen: Instant,
}

/// The layer at fault is `Runtime`, or `Cache` for the kubelet.
#[derive(Default)]
pub struct Units {
    pub wrong: BTreeMap<(Layer, Field), WrongUnit>,
    /// Grows with each change of what is known against a layer.
    pub revisions: BTreeMap<Layer, u64>,
}

pub struct Reading<'a> {
    pub claim: Claim,
    pub read_as: Option<Unit>,
    pub pod: Option<&'a PodName>,
}

impl Units {
    pub fn of(&self, culprit: Layer) -> impl Iterator<Item = &WrongUnit> {
        self.wrong.iter().filter(move |((layer, _), _)| *layer == culprit).map(|(_, wrong)| wrong)
    }

    /// The program at that layer was replaced, perhaps by a fixed one.
    pub fn forget(&mut self, culprit: Layer) {
        self.wrong.retain(|(layer, _), _| *layer != culprit);
    }

    /// Returns the layers of which something new is known.
    pub fn note(&mut self, reading: &Reading<'_>, clock: WallClock, now: Instant, cured_after: Duration) -> Vec<Layer> {
        let Reading { claim, read_as, .. } = *reading;
        let Some(sent_in) = scale::unit_of(claim.sent, clock.at(claim.truth)) else { return Vec::new() };
        let runtime_wrong = Some(sent_in != Unit::Nanoseconds);
        let kubelet_wrong = read_as.map(|read_as| read_as != Unit::Nanoseconds && read_as != sent_in);
        let mut changed = Vec::new();
        for (culprit, is_wrong) in [(Layer::Runtime, runtime_wrong), (Layer::Cache, kubelet_wrong)] {
            let key = (culprit, claim.field);
            match (is_wrong, self.wrong.get_mut(&key)) {
                (Some(true), Some(known))
                    if known.sent_in == sent_in && (read_as.is_none() || known.read_as == read_as) =>
                {
                    known.last_seen = now;
                    continue;
                }
                (Some(true), _) => {
                    self.wrong.insert(
                        key,
                        WrongUnit {
                            claim,
                            sent_in,
                            read_as,
                            pod: reading.pod.map(ToString::to_string),
                            last_seen: now,
                        },
                    );
                }
                // One right value among wrong ones is no cure.
                (Some(false), Some(known)) if now - known.last_seen >= cured_after => _ = self.wrong.remove(&key),
                _ => continue,
            }
            let revision = self.revisions.entry(culprit).or_default();
            *revision = revision.wrapping_add(1);
            changed.push(culprit);
        }
        changed
    }
}
