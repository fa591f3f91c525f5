//! The sources as the driver sees them: bounded queues in both directions.

use std::{sync::Arc, time::Duration};

use plegwatch_engine::{Goroutine, Instant, Observation, Query};
use tokio::sync::mpsc;

use super::{api, feed::Asked, inbox::Inbox, kernel, runtime};
use crate::state::Agent;

/// Whatever becomes of a source, no method waits without a deadline.
pub trait Sources {
    /// Returns when there is something to drain, or after `patience`.
    async fn wait(&mut self, patience: Duration);
    /// The same for the ring alone, whose records wake it only if they cannot wait. Returns whether it has any.
    async fn wait_for_ring(&mut self, patience: Duration) -> bool;
    /// The last drain stopped at its bound.
    fn has_backlog(&self) -> bool;
    /// Returns the time before which no news is left unread. Nothing in `batch` is newer.
    async fn drain(&mut self, now: Instant, batch: &mut Vec<Observation>) -> Instant;
    /// Tells the operator which sources have come or gone, now that the engine knows.
    fn announce(&mut self);
    /// Returns whether there was room for it.
    fn ask(&mut self, now: Instant, query: Query) -> bool;
}

pub struct LiveSources {
    pub(super) agent: Arc<Agent>,
    pub(super) inbox: Inbox,
    pub(super) questions: Questions,
}

#[derive(Clone)]
pub(super) struct Questions {
    pub kernel: mpsc::Sender<Asked<kernel::Question>>,
    pub kubelet: mpsc::Sender<Asked<Goroutine>>,
    pub runtime: mpsc::Sender<Asked<runtime::Question>>,
    pub api: mpsc::Sender<Asked<api::Question>>,
    pub pod_resources: mpsc::Sender<Asked<()>>,
}

impl Sources for LiveSources {
    async fn wait(&mut self, patience: Duration) {
        self.inbox.wait(patience).await;
    }

    async fn wait_for_ring(&mut self, patience: Duration) -> bool {
        self.inbox.wait_for_ring(patience).await
    }

    fn has_backlog(&self) -> bool {
        self.inbox.has_backlog()
    }

    async fn drain(&mut self, now: Instant, batch: &mut Vec<Observation>) -> Instant {
        self.inbox.drain(now, batch).await
    }

    fn announce(&mut self) {
        self.inbox.health.announce(&self.agent);
    }

    fn ask(&mut self, asked: Instant, query: Query) -> bool {
        self.questions.put(asked, query)
    }
}

impl Questions {
    pub fn put(&self, asked: Instant, query: Query) -> bool {
        match query {
            Query::Kernel { id, pod } => self.kernel.try_send((asked, kernel::Question::Presence(id, pod))).is_ok(),
            Query::Inspect(id) => self.kernel.try_send((asked, kernel::Question::Inspect(id))).is_ok(),
            Query::InspectPod(pod) => self.kernel.try_send((asked, kernel::Question::InspectPod(pod))).is_ok(),
            Query::Daemons => self.kernel.try_send((asked, kernel::Question::Daemons)).is_ok(),
            Query::Files => self.kernel.try_send((asked, kernel::Question::Files)).is_ok(),
            Query::Look(focus) => self.kernel.try_send((asked, kernel::Question::Look(focus))).is_ok(),
            Query::Runtime { id, may_be_sandbox } => {
                self.runtime.try_send((asked, runtime::Question { id, may_be_sandbox })).is_ok()
            }
            Query::Api { pod, name } => self.api.try_send((asked, api::Question { pod, name })).is_ok(),
            Query::Stack(of) => self.kubelet.try_send((asked, of)).is_ok(),
            Query::PodResources => self.pod_resources.try_send((asked, ())).is_ok(),
        }
    }
}
