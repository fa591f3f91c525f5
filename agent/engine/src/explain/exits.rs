//! The ends that the engine remembers.

use std::{collections::BTreeSet, time::Duration};

use super::{DeathView, ExitView};
use crate::{engine::Engine, names::PodName, time::Instant};

impl Engine {
    /// Of one pod or of all, the oldest first.
    pub fn exits(&self, name: Option<&PodName>, within: Option<Duration>, now: Instant) -> Vec<ExitView> {
        let world = &self.world;
        let unnoted = world.containers.values().filter(|container| !container.life.death_noted);
        let fresh: Vec<_> = unnoted.filter_map(|container| world.exit_of(container)).collect();
        let mut exits: Vec<_> = world.exits.0.iter().chain(&fresh).collect();
        exits.retain(|exit| {
            (name.is_none() || exit.pod.as_ref() == name) && within.is_none_or(|within| now - exit.at <= within)
        });
        exits.sort_by_key(|exit| exit.at);
        exits.into_iter().map(|exit| ExitView::of(exit, world, now)).collect()
    }

    /// The latest of each container of each pod that has had the name.
    pub(super) fn last_deaths(&self, name: &PodName, now: Instant) -> Vec<DeathView> {
        latest(self.exits(Some(name), None, now).into_iter())
    }
}

/// Of each container of each pod. Both lists have the oldest first.
pub(super) fn latest(exits: impl DoubleEndedIterator<Item = ExitView>) -> Vec<DeathView> {
    let mut seen = BTreeSet::new();
    let latest = exits.rev().filter(|exit| seen.insert((exit.pod_uid.clone(), exit.death.container.clone())));
    let mut deaths: Vec<_> = latest.map(|exit| exit.death).collect();
    deaths.reverse();
    deaths
}
