//! What runs now, by the runtime's word. These calls cost it more than any other, so they are rare.

use plegwatch_engine::{ContainerId, PodName, PodUid};

use super::{
    Runtime, cri,
    replies::{POD_UID_LABEL, pod_name, pod_uid},
};
use crate::sources::grpc::{DEADLINE, Failure, reply, request};

/// The kubelet's own limit. A listing carries each pod's annotations, which are skipped unread.
pub(super) const MAX_LISTING_BYTES: usize = 16 << 20;

/// As many as the engine follows.
const MAX_LISTED: usize = 16_384;

impl Runtime {
    /// The ready sandboxes and the running containers.
    pub async fn running(&self) -> Result<Vec<(ContainerId, PodUid)>, Failure> {
        let sandboxes = self.ready_sandboxes().await?.into_iter();
        let sandboxes =
            sandboxes.filter_map(|sandbox| Some((sandbox.id.parse().ok()?, pod_uid(&sandbox.metadata?.uid)?)));
        let mut client = self.client.clone().max_decoding_message_size(MAX_LISTING_BYTES);
        let listed = reply(client.list_containers(in_state(cri::ContainerState::Running.into()))).await?;
        // A container without the label is not the kubelet's.
        let containers = listed
            .items
            .into_iter()
            .filter_map(|container| Some((container.id.parse().ok()?, pod_uid(container.labels.get(POD_UID_LABEL)?)?)));
        Ok(sandboxes.chain(containers).take(MAX_LISTED).collect())
    }

    /// The pods that have a ready sandbox.
    pub async fn pods(&self) -> Result<Vec<(PodUid, PodName)>, Failure> {
        let pods = self.ready_sandboxes().await?.into_iter().filter_map(|sandbox| sandbox.metadata);
        Ok(pods.filter_map(|pod| Some((pod_uid(&pod.uid)?, pod_name(&pod)))).collect())
    }

    async fn ready_sandboxes(&self) -> Result<Vec<cri::Sandbox>, Failure> {
        let mut client = self.client.clone().max_decoding_message_size(MAX_LISTING_BYTES);
        Ok(reply(client.list_pod_sandbox(in_state(cri::SandboxState::Ready.into()))).await?.items)
    }
}

fn in_state(state: i32) -> tonic::Request<cri::ListRequest> {
    let filter = cri::Filter { id: String::new(), state: Some(cri::StateValue { state }) };
    request(cri::ListRequest { filter: Some(filter) }, DEADLINE)
}
