//! One container, as the kernel knows it and as each layer believes it to be.

use serde::{Deserialize, Serialize};

use super::{
    belief::{Belief, Once},
    life::Life,
};
use crate::{
    detectors::exit_misreported::Misreport,
    inquiry::Inquiry,
    names::{ContainerId, Layer, PodUid, Transition},
    observation::{ContainerStatus, ReportedEnd, State},
    scene::Scene,
    time::{CriTime, Instant},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// No layer has listed it yet. It may be a sandbox, or not Kubernetes' at all.
    #[default]
    Unknown,
    Sandbox,
    Named(String),
}

/// What a layer ought to say, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    Running(Instant),
    Ended(Instant),
    /// It is over, and no process of it was ever seen: a failed start, or an end before the agent came.
    NoProcess(Instant),
}

impl Truth {
    pub fn since(self) -> Instant {
        let (Self::Running(at) | Self::Ended(at) | Self::NoProcess(at)) = self;
        at
    }
}

/// The runtime's timestamps, each waiting to be compared with the kernel's.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    pub created_at: Once<CriTime>,
    pub started_at: Once<CriTime>,
    pub finished_at: Once<CriTime>,
    /// `CreatedAt` and the time of arrival.
    pub started_event: Once<(CriTime, Instant)>,
    pub stopped_event: Once<(CriTime, Instant)>,
}

#[derive(Serialize, Deserialize)]
pub struct Container {
    pub id: ContainerId,
    pub pod: PodUid,
    pub role: Role,
    /// Something of its pod was running when its cgroup was made, so it is hardly the pod's sandbox.
    #[serde(default)]
    pub joined_running_pod: bool,
    pub life: Life,
    pub runtime: Belief,
    pub cache: Belief,
    pub api: Belief,
    pub claims: Claims,
    pub kernel_check: Inquiry,
    pub runtime_check: Inquiry,
    pub api_check: Inquiry,
    pub runtime_reply: Option<Reply>,
    pub scene: Scene,
    /// How the API says that it ended.
    pub reported_end: Option<ReportedEnd>,
    pub misreport: Misreport,
    /// The end of the first sync that saw the cache's present state, after which the API ought to follow.
    pub synced: Option<Instant>,
    /// When the kernel last had news of it, or else when it was first heard of.
    pub changed: Instant,
}

/// How the agent's latest status call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Answered,
    TimedOut,
    Failed,
}

impl Container {
    pub fn new(id: ContainerId, pod: PodUid, at: Instant) -> Self {
        Self {
            id,
            pod,
            role: Role::default(),
            joined_running_pod: false,
            life: Life::default(),
            runtime: Belief::default(),
            cache: Belief::default(),
            api: Belief::default(),
            claims: Claims::default(),
            kernel_check: Inquiry::default(),
            runtime_check: Inquiry::default(),
            api_check: Inquiry::default(),
            runtime_reply: None,
            scene: Scene::default(),
            reported_end: None,
            misreport: Misreport::default(),
            synced: None,
            changed: at,
        }
    }

    pub fn name(&self) -> Option<&str> {
        match &self.role {
            Role::Named(name) => Some(name),
            Role::Unknown | Role::Sandbox => None,
        }
    }

    pub fn call(&mut self, name: &str) {
        if self.role == Role::Unknown {
            self.role = Role::Named(name.to_owned());
        }
    }

    pub fn belief(&self, layer: Layer) -> &Belief {
        match layer {
            Layer::Kernel | Layer::Runtime => &self.runtime,
            Layer::Cache => &self.cache,
            Layer::Api => &self.api,
        }
    }

    pub fn belief_mut(&mut self, layer: Layer) -> &mut Belief {
        match layer {
            Layer::Kernel | Layer::Runtime => &mut self.runtime,
            Layer::Cache => &mut self.cache,
            Layer::Api => &mut self.api,
        }
    }

    /// Takes what the runtime has said of it, directly or by way of the cache.
    pub fn note_status(&mut self, status: &ContainerStatus) {
        self.call(&status.name);
        let claims = &mut self.claims;
        for (slot, time) in [
            (&mut claims.created_at, status.created_at),
            (&mut claims.started_at, status.started_at),
            (&mut claims.finished_at, status.finished_at),
        ] {
            if time.is_set() {
                slot.offer(time);
            }
        }
    }

    pub fn event_claim(&mut self, transition: Transition) -> &mut Once<(CriTime, Instant)> {
        match transition {
            Transition::Start => &mut self.claims.started_event,
            Transition::Exit => &mut self.claims.stopped_event,
        }
    }

    /// `None` where the kernel cannot say: before the start, and under runtimes that hide their processes.
    pub fn truth(&self) -> Option<Truth> {
        let life = &self.life;
        match (life.start, life.end.or(life.removed)) {
            (Some(start), None) => Some(Truth::Running(start.instant())),
            (Some(_), Some(end)) => Some(Truth::Ended(end.instant())),
            (None, Some(end)) => Some(Truth::NoProcess(end.instant())),
            (None, None) => matches!(self.runtime.state, Some(State::Exited | State::Absent))
                .then_some(Truth::NoProcess(self.runtime.since)),
        }
    }

    pub fn is_believed_running(&self) -> bool {
        self.cache.state == Some(State::Running) || self.api.state == Some(State::Running)
    }
}
