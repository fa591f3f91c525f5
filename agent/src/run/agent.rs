//! What the pump, the sources and the server share.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use plegwatch_engine::{Engine, Pleg, Source};
use plegwatch_metrics::{Store, catalogue::LOST_EVENTS};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::clock;

/// The pump turns every two seconds at the least.
const STALLED_AFTER: Duration = Duration::from_secs(60);

pub struct Agent {
    pub engine: Mutex<Engine>,
    pub metrics: Store,
    /// Each source that has been tried, and how that went.
    pub sources: Mutex<BTreeMap<Source, SourceStatus>>,
    pub versions: Mutex<Versions>,
    pub pleg_mode: watch::Sender<Option<Pleg>>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceStatus {
    pub up: bool,
    pub detail: String,
}

/// Each is empty until it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Versions {
    pub plegwatch: String,
    pub kernel: String,
    pub kubelet: String,
    pub runtime: String,
    pub runtime_version: String,
}

/// Every place where an event can be lost.
#[derive(Clone, Copy)]
pub enum Stage {
    KernelRing,
    KernelMap,
    KubeletRing,
    KubeletMap,
    KubeletRead,
    QueryQueue,
    EngineTable,
}

impl Stage {
    pub const ALL: &[Self] = &[
        Self::KernelRing,
        Self::KernelMap,
        Self::KubeletRing,
        Self::KubeletMap,
        Self::KubeletRead,
        Self::QueryQueue,
        Self::EngineTable,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::KernelRing => "kernel_ring",
            Self::KernelMap => "kernel_map",
            Self::KubeletRing => "kubelet_ring",
            Self::KubeletMap => "kubelet_map",
            Self::KubeletRead => "kubelet_read",
            Self::QueryQueue => "query_queue",
            Self::EngineTable => "engine_table",
        }
    }
}

impl Agent {
    pub fn new(stale_after: Duration) -> Self {
        let versions = Versions {
            plegwatch: env!("CARGO_PKG_VERSION").to_owned(),
            kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
            ..Versions::default()
        };
        let mut engine = Engine::new(stale_after);
        engine.advance(clock::now());
        Self {
            engine: Mutex::new(engine),
            metrics: Store::default(),
            sources: Mutex::default(),
            versions: Mutex::new(versions),
            pleg_mode: watch::Sender::new(None),
        }
    }

    pub fn lost(&self, stage: Stage, events: u64) {
        self.metrics.add(&LOST_EVENTS, &[stage.as_str()], events as f64);
    }

    pub fn engine_is_turning(&self) -> bool {
        clock::now() - self.engine.lock().now() < STALLED_AFTER
    }

    /// Every source has been tried once.
    pub fn is_ready(&self) -> bool {
        self.sources.lock().len() == Source::ALL.len()
    }
}
