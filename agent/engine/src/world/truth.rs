//! What every layer ought to say of a container, and why that cannot always be told.

use std::time::Duration;

use super::{
    World,
    container::{Container, Reply, Role},
};
use crate::{
    names::{Layer, PodUid, Source, vocabulary},
    observation::{Presence, State},
    time::Instant,
};

/// Parts of the names of the runtime handlers under which a container can run with no process of its own on the host.
const SANDBOXING_HANDLERS: [&str; 9] =
    ["kata", "runsc", "gvisor", "zeropod", "firecracker", "wasm", "spin", "edera", "runhcs"];
const PLAIN_HANDLERS: [&str; 2] = ["runc", "crun"];

/// A layer can call a container running a moment before the kernel's news of it arrives.
const NEWS_IN_TRANSIT: Duration = Duration::from_secs(5);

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

vocabulary! {
    /// Why a container that is said to run cannot be compared with the kernel.
    Unjudged {
        /// Its runtime handler hides its processes.
        Sandboxed = "sandboxed",
        /// The kernel shows no process, and its runtime handler is not known to show any.
        NoProcess = "no_process",
        /// Its cgroup has processes, and none can be told to be its init.
        NoInit = "no_init",
        /// The runtime answers with an error.
        RuntimeError = "runtime_error",
        KernelUnwatched = "kernel_unwatched",
    }
}

impl World {
    /// `None` where the kernel cannot say.
    pub fn truth(&self, container: &Container) -> Option<Truth> {
        let (life, runtime) = (&container.life, &container.runtime);
        let is_over = matches!(runtime.state, Some(State::Exited | State::Absent));
        let by_the_runtime = is_over.then_some(Truth::NoProcess(runtime.since));
        if self.is_sandboxed(&container.pod) {
            return by_the_runtime;
        }
        match (life.start, life.end) {
            (Some(_), Some(end)) => Some(Truth::Ended(end.instant())),
            (Some(start), None) => life.is_running().then_some(Truth::Running(start.instant())),
            (None, _) => {
                life.removed.map(|removed| Truth::NoProcess(removed.instant())).or(by_the_runtime).or_else(|| {
                    let since = life.not_found_since.filter(|_| runtime.state == Some(State::Running))?;
                    self.shows_processes(&container.pod).then_some(Truth::NoProcess(since.max(runtime.since)))
                })
            }
        }
    }

    /// Since when a layer has been behind, if it and the kernel are in view.
    pub fn seen_behind_since(&self, container: &Container, layer: Layer) -> Option<Instant> {
        let in_view = || self.coverage.is_up(Source::Kernel) && self.coverage.sees(layer);
        container.belief(layer).known_behind_since().filter(|_| in_view())
    }

    pub fn unjudged(&self, container: &Container) -> Option<Unjudged> {
        if container.name().is_none() || !container.is_believed_running() {
            None
        } else if !self.coverage.is_up(Source::Kernel) {
            Some(Unjudged::KernelUnwatched)
        } else if self.is_sandboxed(&container.pod) {
            Some(Unjudged::Sandboxed)
        } else if self.truth(container).is_some() {
            (container.runtime_reply == Some(Reply::Failed)).then_some(Unjudged::RuntimeError)
        } else if container.life.presence == Some(Presence::Unidentified) {
            Some(Unjudged::NoInit)
        } else {
            (container.life.presence.is_some() || self.now - container.changed > NEWS_IN_TRANSIT)
                .then_some(Unjudged::NoProcess)
        }
    }

    pub fn handler(&self, pod: &PodUid) -> Option<&str> {
        self.pods.get(pod)?.handler.as_deref()
    }

    pub fn is_sandboxed(&self, pod: &PodUid) -> bool {
        self.handler(pod).is_some_and(|handler| SANDBOXING_HANDLERS.iter().any(|name| handler.contains(name)))
    }

    /// Whether a running container of the pod would have a process. An operator may give a handler any name, and make
    /// any the default, so one that is not plainly runc has to be seen at work.
    fn shows_processes(&self, pod: &PodUid) -> bool {
        let Some(handler) = self.handler(pod) else { return false };
        // gVisor's sandboxes have a process too, but then the containers of every pod lack one.
        let is_the_only_pod_without = || {
            let lacks_one = |other: &Container| other.life.start.is_none() && other.is_believed_running();
            self.containers_of(pod).any(|own| own.role == Role::Sandbox && own.life.start.is_some())
                && !self
                    .containers
                    .values()
                    .any(|other| other.pod != *pod && lacks_one(other) && self.handler(&other.pod) == Some(handler))
        };
        PLAIN_HANDLERS.contains(&handler) || self.proven_handlers.contains(handler) || is_the_only_pod_without()
    }
}
