//! One container, as the kernel knows it and as each layer believes it to be.

use std::time::Duration;

use super::{
    Answered,
    belief::{Belief, Once},
    life::Life,
    looks::Strain,
};
use crate::{
    names::{ContainerId, Layer, PodUid, Transition},
    observation::{ContainerStatus, ReportedEnd, State, UnheededStop},
    query::Query,
    time::{CriTime, Instant, Unit, WallTime},
};

const DIES_WITH_ITS_START: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// No layer has listed it yet. It may be a sandbox, or not Kubernetes' at all.
    #[default]
    Unknown,
    Sandbox,
    Named(String),
}

/// The runtime's timestamps, each waiting to be compared with the kernel's.
#[derive(Default)]
pub struct Claims {
    pub created_at: Once<CriTime>,
    pub started_at: Once<CriTime>,
    pub finished_at: Once<CriTime>,
    /// `CreatedAt` and the time of arrival.
    pub started_event: Once<(CriTime, Instant)>,
    pub stopped_event: Once<(CriTime, Instant)>,
}

#[derive(Default)]
pub struct Container {
    pub id: ContainerId,
    pub pod: PodUid,
    pub role: Role,
    /// Something of its pod was running when its cgroup was made, so it is hardly the pod's sandbox.
    pub joined_running_pod: bool,
    pub life: Life,
    pub runtime: Belief,
    pub cache: Belief,
    pub api: Belief,
    pub claims: Claims,
    pub kernel_check: Option<Answered>,
    pub runtime_check: Option<Answered>,
    pub runtime_reply: Option<Reply>,
    /// When the kubelet first set about stopping it, and its Event's message.
    pub stopping: Option<(Instant, Option<String>)>,
    /// When the present kubelet last announced its stop, and when it then called the runtime.
    pub stop_announced: Option<Instant>,
    pub stop_called: Option<Instant>,
    pub unheeded_stop: Option<UnheededStop>,
    pub strain: Strain,
    /// By the runtime's word.
    pub started_at: Option<WallTime>,
    /// When the runtime refused to start it, and its error.
    pub start_failure: Option<(Instant, Option<String>)>,
    /// How the API says that it ended.
    pub reported_end: Option<ReportedEnd>,
    /// The end of the first sync that saw the cache's present state, after which the API ought to follow.
    pub synced: Option<Instant>,
    /// When the kernel last had news of it, or else when it was first heard of.
    pub changed: Instant,
}

/// How the agent's latest status call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Answered,
    TimedOut,
    Failed,
}

impl Container {
    /// A runtime that restarts fails the call, and may have started the process all the same.
    pub fn failed_start(&self) -> Option<&(Instant, Option<String>)> {
        let ran_on = |at: Instant| {
            self.life.start.is_some() && self.life.end.is_none_or(|end| end.instant() > at + DIES_WITH_ITS_START)
        };
        self.start_failure.as_ref().filter(|(at, _)| !ran_on(*at))
    }

    pub fn name(&self) -> Option<&str> {
        match &self.role {
            Role::Named(name) => Some(name),
            Role::Unknown | Role::Sandbox => None,
        }
    }

    pub fn set_name(&mut self, name: &str) {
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
        self.set_name(&status.name);
        if status.started_at.is_set() {
            self.started_at = Some(status.started_at.read_as(Unit::Nanoseconds));
        }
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

    pub fn is_believed_running(&self) -> bool {
        Layer::ABOVE_KERNEL.into_iter().any(|layer| self.belief(layer).current() == Some(State::Running))
    }

    pub fn kernel_query(&self) -> Query {
        Query::Kernel { id: self.id, pod: self.pod.clone() }
    }

    pub fn runtime_query(&self) -> Query {
        // One that has joined a running pod is hardly a sandbox, so the first question skips the two calls about sandboxes.
        let guessed = self.joined_running_pod && self.runtime_check.is_none();
        Query::Runtime { id: self.id, may_be_sandbox: self.role == Role::Unknown && !guessed }
    }
}
