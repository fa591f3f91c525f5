//! One pod: its containers, and what the kubelet and the API have shown of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    detectors::{pod_resources::Held, resync_loop::Streak},
    names::{ContainerId, PodName},
    observation::ApiPod,
    time::{Instant, WallTime},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub name: Option<PodName>,
    pub containers: BTreeSet<ContainerId>,
    pub cache: CacheHistory,
    /// When its worker last read the cache.
    pub read_at: Option<Instant>,
    pub syncing: bool,
    pub api: Option<ApiPod>,
    pub reconciles: Option<Streak>,
    pub regressed_at: Option<Instant>,
    pub resources: Option<Held>,
    pub touched: Instant,
}

/// What has happened to the pod's cache entry, as evidence.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheHistory {
    pub last_write: Option<Instant>,
    /// The time that the entry carries.
    pub dated: Option<WallTime>,
    pub holds_error: bool,
    /// Since the last write that was accepted.
    pub refused_writes: u64,
}

impl Pod {
    pub fn forget_kubelet(&mut self) {
        self.cache = CacheHistory::default();
        self.read_at = None;
        self.syncing = false;
    }

    /// Whether the API owes anyone a status of it.
    pub fn is_served(&self) -> bool {
        self.api.as_ref().is_some_and(|pod| !pod.terminating)
    }
}
