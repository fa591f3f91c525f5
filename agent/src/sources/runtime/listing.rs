//! What runs now, by the runtime's word. These calls cost it more than any other, so they are rare.

use plegwatch_engine::{ContainerId, PodName, PodUid};

use super::{
    Runtime, cri,
    replies::{POD_UID_LABEL, pod_name, pod_uid},
};
use crate::sources::grpc::{Failure, each_item};

const LIST_SANDBOXES: &str = "/runtime.v1.RuntimeService/ListPodSandbox";
const LIST_CONTAINERS: &str = "/runtime.v1.RuntimeService/ListContainers";

/// As many as the engine follows.
const MAX_LISTED: usize = 16_384;

impl Runtime {
    /// The ready sandboxes and the running containers.
    pub async fn running(&self) -> Result<Vec<(ContainerId, PodUid)>, Failure> {
        let sandbox = |sandbox: cri::Sandbox| Some((sandbox.id.parse().ok()?, pod_uid(&sandbox.metadata?.uid)?));
        // A container without the label is not the kubelet's.
        let container = |container: cri::Container| {
            Some((container.id.parse().ok()?, pod_uid(container.labels.get(POD_UID_LABEL)?)?))
        };
        let mut running = self.sandboxes(Some(cri::SandboxState::Ready), sandbox).await?;
        running.extend(self.list(LIST_CONTAINERS, Some(cri::ContainerState::Running.into()), container).await?);
        running.truncate(MAX_LISTED);
        Ok(running)
    }

    /// The pods that have a ready sandbox.
    pub async fn pods(&self) -> Result<Vec<(PodUid, PodName)>, Failure> {
        let pod = |sandbox: cri::Sandbox| sandbox.metadata.and_then(|pod| Some((pod_uid(&pod.uid)?, pod_name(&pod))));
        self.sandboxes(Some(cri::SandboxState::Ready), pod).await
    }

    pub(super) async fn sandboxes<T>(
        &self,
        state: Option<cri::SandboxState>,
        keep: impl Fn(cri::Sandbox) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        self.list(LIST_SANDBOXES, state.map(Into::into), keep).await
    }

    async fn list<Item: prost::Message + Default, T>(
        &self,
        method: &str,
        state: Option<i32>,
        keep: impl Fn(Item) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        let filter = state.map(|state| cri::Filter { id: String::new(), state: Some(cri::StateValue { state }) });
        let mut kept = Vec::new();
        let take = |item| kept.extend(keep(item).filter(|_| kept.len() < MAX_LISTED));
        each_item(&self.channel, method, &cri::ListRequest { filter }, take).await?;
        Ok(kept)
    }
}
