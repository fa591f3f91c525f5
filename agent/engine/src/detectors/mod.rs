//! A file for each way in which Kubernetes can be wrong, and the registry of them.

mod check;
mod clock_step;
pub(crate) mod daemon_down;
mod duplicate_container;
mod exit_misreported;
pub(crate) mod kubelet_stuck;
mod leak;
mod node_not_ready;
mod node_starved;
mod pod_stuck;
mod relist_stalled;
mod runtime_call_stuck;
mod stale;
mod stale_api;
mod stale_cache;
mod stale_pod_resources;
mod stale_runtime;
mod status_conflict;
mod status_regression;
mod status_resync_loop;
mod unit_mismatch;
mod worker_blocked;

pub use self::check::*;
pub(crate) use self::runtime_call_stuck::is_held_up;
use crate::{names::vocabulary, subject::NodePart};

macro_rules! registry {
    ($($kind:ident = $name:literal in $module:ident,)*) => {
        vocabulary! { Kind { $($kind = $name,)* } }

        impl Kind {
            pub const fn detector(self) -> &'static Detector {
                match self {
                    $(Self::$kind => &$module::DETECTOR,)*
                }
            }
        }
    };
}

// A kind comes before those that usually explain it. Where two findings could explain each other, the later kind wins.
registry! {
    UnitMismatch = "unit_mismatch" in unit_mismatch,
    Leak = "leak" in leak,
    PodStuck = "pod_stuck" in pod_stuck,
    StaleCache = "stale_cache" in stale_cache,
    StaleRuntime = "stale_runtime" in stale_runtime,
    StaleApi = "stale_api" in stale_api,
    StatusResyncLoop = "status_resync_loop" in status_resync_loop,
    WorkerBlocked = "worker_blocked" in worker_blocked,
    DuplicateContainer = "duplicate_container" in duplicate_container,
    StatusRegression = "status_regression" in status_regression,
    StalePodResources = "stale_pod_resources" in stale_pod_resources,
    StatusConflict = "status_conflict" in status_conflict,
    KubeletStuck = "kubelet_stuck" in kubelet_stuck,
    NodeNotReady = "node_not_ready" in node_not_ready,
    RelistStalled = "relist_stalled" in relist_stalled,
    RuntimeCallStuck = "runtime_call_stuck" in runtime_call_stuck,
    NodeStarved = "node_starved" in node_starved,
    DaemonDown = "daemon_down" in daemon_down,
    ExitMisreported = "exit_misreported" in exit_misreported,
    ClockStep = "clock_step" in clock_step,
}
