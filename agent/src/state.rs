//! What the driver, the sources and the server share.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use plegwatch_engine::{Engine, Instant, Pid, Pleg, PodUid, Query, Source, WallTime};
use plegwatch_metrics::{
    Store,
    catalogue::{DISK_ERRORS, LOST_EVENTS},
};
use plegwatch_recording::{History, Node, Versions};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tracing::warn;

use crate::{archive::Archive, clock, workloads::WorkloadCounts};

/// The driver turns every two seconds at the least.
const STALLED_AFTER: Duration = Duration::from_secs(60);

/// Puts a question to its source without waiting, and returns whether there was room for it.
pub type Ask = Box<dyn Fn(Instant, Query) -> bool + Send + Sync>;

/// Asks the API source to follow again a finished pod that it has set aside.
pub struct Recall {
    pub namespace: Option<String>,
    pub name: String,
    /// Dropped if there is no such pod.
    pub found: oneshot::Sender<PodUid>,
}

pub struct Agent {
    pub engine: Mutex<Engine>,
    pub metrics: Store,
    pub workloads: Mutex<WorkloadCounts>,
    /// Changed only by who holds `engine`, so that the two always agree. Whoever needs both locks `engine` first.
    pub history: Mutex<History>,
    /// Set if there is a state folder.
    pub archive: OnceLock<Arc<Archive>>,
    /// It also tells this run's history from that of another.
    pub started: WallTime,
    pub node: Mutex<Node>,
    pub pleg_mode: watch::Sender<Option<Pleg>>,
    /// The process that last answered at the CRI socket.
    pub runtime_pid: Mutex<Option<Pid>>,
    /// Set once the sources have started.
    pub ask: OnceLock<Ask>,
    pub recall: OnceLock<mpsc::Sender<Recall>>,
    /// Cuts the driver's rest short, for a user who is waiting.
    pub hurry: Notify,
    pub stale_after: Duration,
    /// Set where the operator has not asked for the API, which alerts must tell from one that never came up.
    pub api_is_off: OnceLock<()>,
}

/// Every place where an event can be lost.
#[derive(Clone, Copy)]
pub enum Stage {
    KernelRing,
    KernelMap,
    KernelRead,
    KubeletRing,
    KubeletMap,
    KubeletRead,
    QueryQueue,
    EngineTable,
    History,
    Log,
    KubernetesEvents,
}

impl Stage {
    pub const ALL: &[Self] = &[
        Self::KernelRing,
        Self::KernelMap,
        Self::KernelRead,
        Self::KubeletRing,
        Self::KubeletMap,
        Self::KubeletRead,
        Self::QueryQueue,
        Self::EngineTable,
        Self::History,
        Self::Log,
        Self::KubernetesEvents,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::KernelRing => "kernel_ring",
            Self::KernelMap => "kernel_map",
            Self::KernelRead => "kernel_read",
            Self::KubeletRing => "kubelet_ring",
            Self::KubeletMap => "kubelet_map",
            Self::KubeletRead => "kubelet_read",
            Self::QueryQueue => "query_queue",
            Self::EngineTable => "engine_table",
            Self::History => "history",
            Self::Log => "log",
            Self::KubernetesEvents => "kubernetes_events",
        }
    }
}

impl Agent {
    pub fn new(stale_after: Duration, history_bytes: usize) -> Self {
        let versions = Versions {
            plegwatch: env!("CARGO_PKG_VERSION").to_owned(),
            kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
            ..Versions::default()
        };
        let mut engine = Engine::new(stale_after);
        engine.advance(clock::now());
        Self {
            history: Mutex::new(History::new(history_bytes, &engine)),
            engine: Mutex::new(engine),
            archive: OnceLock::new(),
            started: clock::wall(),
            metrics: Store::default(),
            workloads: Mutex::default(),
            node: Mutex::new(Node { name: hostname(), versions, ..Node::default() }),
            pleg_mode: watch::Sender::new(None),
            runtime_pid: Mutex::default(),
            ask: OnceLock::new(),
            recall: OnceLock::new(),
            hurry: Notify::new(),
            stale_after,
            api_is_off: OnceLock::new(),
        }
    }

    /// Ask under the engine's lock.
    pub fn is_reading_its_past(&self) -> bool {
        self.archive.get().is_some_and(|archive| archive.is_being_read())
    }

    pub fn lost(&self, stage: Stage, events: u64) {
        self.metrics.add(&LOST_EVENTS, &[stage.as_str()], events as f64);
    }

    pub fn found_damaged(&self, file: &Path) {
        self.metrics.add(&DISK_ERRORS, &[], 1.0);
        warn!("{} is damaged, and is read only up to there. It is dropped in its turn", file.display());
    }

    pub fn engine_is_turning(&self) -> bool {
        clock::now() - self.engine.lock().now() < STALLED_AFTER
    }

    /// Every source has been tried once.
    pub fn is_ready(&self) -> bool {
        self.node.lock().sources.len() == Source::ALL.len()
    }
}

/// What the kubelet calls the node unless it is told otherwise.
pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}
