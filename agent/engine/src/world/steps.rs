//! The step that a pod's worker is at, as the kubelet's calls to the runtime date it.

use std::time::Duration;

use crate::{names::PodName, observation::Method, time::Instant};

#[derive(Clone)]
pub struct Step {
    pub method: Method,
    pub state: StepState,
    pub since: Instant,
    pub container: Option<String>,
    /// For a pull.
    pub image: Option<String>,
    pub behind: Option<PodName>,
}

impl Step {
    pub fn new(method: Method, state: StepState, since: Instant) -> Self {
        Self { method, state, since, container: None, image: None, behind: None }
    }

    pub fn is(&self, method: Method, state: StepState) -> bool {
        (self.method, self.state) == (method, state)
    }
}

impl Default for Step {
    fn default() -> Self {
        Self::new(Method::RunPodSandbox, StepState::Failed, Instant::default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// The kubelet has announced a pull, and has not called the runtime yet.
    Queued,
    UnderWay,
    Done,
    Failed,
}

/// The short syncs in a row that have ended, with no call, since the pod was left with nothing running.
#[derive(Clone, Copy, Default)]
pub struct Cleanups {
    pub count: u32,
    pub last: Instant,
}

impl Cleanups {
    /// One sync stops the sandbox, and the next removes the volumes and the cgroup.
    pub const NEEDED: u32 = 2;
    /// Only the removal of a cgroup fails at once, and is tried again.
    pub const IN_VAIN: u32 = 4;
    /// A worker backs off for up to 15 s, so this is two tries missed.
    pub const BROKEN_AFTER: Duration = Duration::from_secs(45);
}
