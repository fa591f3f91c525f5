//! One pod: its containers, and what the kubelet and the API have shown of it.

use std::{collections::BTreeSet, time::Duration};

use super::{Answered, history::History, progress::Progress};
use crate::{
    names::{ContainerId, PodName, Workload},
    observation::{ApiPod, ContainerSpec, PodDetails, PodSummary},
    time::{Instant, WallTime},
};

#[derive(Default)]
pub struct Pod {
    pub name: Option<PodName>,
    /// As the API last had it.
    pub workload: Option<Workload>,
    pub containers: BTreeSet<ContainerId>,
    /// The runtime handler of its sandbox. Empty for the runtime's default.
    pub handler: Option<String>,
    pub cache: CacheHistory,
    /// When its worker last read the cache.
    pub read_at: Option<Instant>,
    pub syncing: bool,
    pub api: Option<ApiPod>,
    pub api_check: Option<Answered>,
    pub reconciles: Option<Streak>,
    /// The latest change of its status that lost something.
    pub regression: Option<Regression>,
    /// Since when it has had a final phase and no process.
    pub ended: Option<Instant>,
    pub progress: Progress,
    pub history: History,
    pub touched: Instant,
    /// When something last happened that its timeline may show.
    pub last_news: Instant,
}

/// A worker that has waited so long for the cache is worth a step.
pub const NOTABLE_WAIT: Duration = Duration::from_secs(2);

/// What has happened to the pod's cache entry, as evidence.
#[derive(Default)]
pub struct CacheHistory {
    pub last_write: Option<Instant>,
    /// The time that the entry carries.
    pub dated: Option<WallTime>,
    pub holds_error: bool,
    /// Since the last write that was accepted.
    pub refused_writes: u64,
    /// The runs that the entry has, where that is known. The kubelet has removed any other, with its log.
    pub listed: Option<Vec<ContainerId>>,
}

/// Reconciles of one version of the status, in a row.
#[derive(Clone, Copy, Default)]
pub struct Streak {
    pub version: u64,
    /// Zero once the status has changed, which shows that they were not in vain.
    pub count: u32,
    pub first: Instant,
    pub last: Instant,
}

impl Streak {
    /// The status manager ticks every 10 s, so this is one tick missed, with slack.
    pub const BROKEN_AFTER: Duration = Duration::from_secs(25);
}

#[derive(Default)]
pub struct Regression {
    pub at: Instant,
    /// Completes "the status …".
    pub what: String,
    pub before: PodSummary,
    pub after: PodSummary,
}

impl Regression {
    pub fn between(before: &PodSummary, after: &PodSummary, at: Instant) -> Option<Self> {
        let cleared = |before: &str, after: &str| !before.is_empty() && after.is_empty();
        let what = if before.phase == after.phase {
            let lost = match (cleared(&before.reason, &after.reason), cleared(&before.message, &after.message)) {
                (true, true) => "reason and message",
                (true, false) => "reason",
                (false, true) => "message",
                (false, false) => return None,
            };
            format!("lost its {lost} while its phase stayed {}", after.phase)
        } else if before.phase.is_terminal() {
            format!("went from the final phase {} to {}", before.phase, after.phase)
        } else {
            return None;
        };
        Some(Self { at, what, before: before.clone(), after: after.clone() })
    }
}

impl Pod {
    pub fn details(&self) -> Option<&PodDetails> {
        self.api.as_ref()?.details.as_deref()
    }

    pub fn spec_of(&self, container: &str) -> Option<&ContainerSpec> {
        self.details()?.spec.as_ref()?.containers.iter().find(|spec| spec.name == container)
    }

    pub fn bidirectional_paths(&self) -> &[String] {
        self.details().and_then(|details| details.spec.as_ref()).map_or(&[], |spec| &spec.bidirectional_paths)
    }

    /// Its worker may have been at work since before the probes went on.
    pub fn worker_is_unheard(&self) -> bool {
        self.read_at.is_none() && !self.progress.worker.was_idle(self.progress.stage_since)
    }

    /// Whether the API owes anyone a status of it.
    pub fn is_served(&self) -> bool {
        self.api.as_ref().is_some_and(|pod| !pod.terminating)
    }
}
