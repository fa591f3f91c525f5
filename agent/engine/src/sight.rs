//! What the agent can see now, and since when. A verdict rests only on time that was watched.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{finding::Kind, names::Source, observation::ProbeGroup, time::Instant};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sight {
    since: BTreeMap<Source, Instant>,
    probes: Vec<ProbeGroup>,
}

impl Sight {
    /// The start of the unbroken watch that is still going on.
    pub fn since(&self, source: Source) -> Option<Instant> {
        self.since.get(&source).copied()
    }

    pub fn is_up(&self, source: Source) -> bool {
        self.since.contains_key(&source)
    }

    pub fn has_watched_since(&self, source: Source, at: Instant) -> bool {
        self.since(source).is_some_and(|since| since <= at)
    }

    pub fn has_probes(&self, group: ProbeGroup) -> bool {
        self.probes.contains(&group)
    }

    pub fn up(&mut self, source: Source, at: Instant) {
        self.since.insert(source, at);
    }

    pub fn down(&mut self, source: Source) {
        self.since.remove(&source);
        if source == Source::Kubelet {
            self.probes.clear();
        }
    }

    pub fn attached(&mut self, probes: &[ProbeGroup]) {
        self.probes = probes.to_vec();
    }

    pub fn supports(&self, kind: Kind) -> bool {
        use ProbeGroup::{Cache, Calls, Events, Reconciles, Relists, Syncs};
        use Source::{Api, Kernel, PodResources, Runtime};
        let (sources, probes): (&[Source], &[ProbeGroup]) = match kind {
            Kind::UnitMismatch => (&[Kernel, Runtime], &[Cache, Events]),
            Kind::StaleRuntime | Kind::DuplicateContainer => (&[Kernel, Runtime], &[]),
            Kind::StaleCache => (&[Kernel, Runtime], &[Cache]),
            Kind::StaleApi => (&[Kernel, Api], &[Cache, Syncs]),
            Kind::StatusResyncLoop => (&[], &[Reconciles]),
            Kind::WorkerBlocked => (&[], &[Cache, Relists]),
            Kind::RelistStalled => (&[], &[Relists]),
            Kind::RuntimeCallStuck => (&[], &[Calls]),
            Kind::ExitMisreported => (&[Kernel, Api], &[]),
            Kind::ClockStep => (&[], &[]),
            Kind::StatusRegression => (&[Api], &[]),
            Kind::StalePodResources => (&[Api, PodResources], &[]),
        };
        sources.iter().all(|source| self.is_up(*source)) && probes.iter().all(|group| self.has_probes(*group))
    }
}
