//! The starts and the ends that the engine remembers.

use std::{collections::BTreeSet, time::Duration};

use super::{DeathView, ExitView, StartView};
use crate::{
    engine::Engine,
    names::{PodName, PodUid},
    time::Instant,
};

impl Engine {
    /// Of the pods that are there.
    pub fn starts(&self) -> Vec<StartView> {
        self.world.pods.keys().filter_map(|uid| StartView::of(uid, &self.world)).collect()
    }

    /// Of one pod or of all, the oldest first.
    pub fn exits(&self, name: Option<&PodName>, within: Option<Duration>, now: Instant) -> Vec<ExitView> {
        let world = &self.world;
        let pods = world.pods.iter().filter(|(_, pod)| name.is_none() || pod.name.as_ref() == name);
        let of_pods: Vec<_> = pods.flat_map(|(uid, _)| world.ends_of(uid)).collect();
        let mut seen = BTreeSet::new();
        let mut exits: Vec<_> = world.exits.iter().chain(&of_pods).filter(|end| seen.insert(end.id)).collect();
        exits.retain(|exit| {
            (name.is_none() || exit.pod.as_ref() == name) && within.is_none_or(|within| now - exit.at <= within)
        });
        exits.sort_by_key(|exit| exit.at);
        exits.into_iter().map(|exit| ExitView::of(exit, world, now)).collect()
    }
}

/// Of each container of each pod, the oldest first. The `current` pod's are told from those of earlier ones.
pub(super) fn latest(exits: impl Iterator<Item = ExitView>, current: Option<&PodUid>) -> Vec<DeathView> {
    let mut exits: Vec<_> = exits.collect();
    let witnessed: BTreeSet<_> =
        exits.iter().filter(|exit| !exit.death.reported).map(|exit| exit.death.container_id).collect();
    exits.retain(|exit| !exit.death.reported || !witnessed.contains(&exit.death.container_id));
    // Times in UTC compare as text.
    exits.sort_by(|one, other| one.death.at.cmp(&other.death.at));
    let mut seen = BTreeSet::new();
    let latest =
        exits.into_iter().rev().filter(|exit| seen.insert((exit.pod_uid.clone(), exit.death.container.clone())));
    let marked =
        |exit: ExitView| DeathView { of_earlier_pod: current.is_some_and(|uid| *uid != exit.pod_uid), ..exit.death };
    let mut deaths: Vec<_> = latest.map(marked).collect();
    deaths.reverse();
    deaths
}
