//! Going to the node's container runtime directly.

use anyhow::{Context, Result};

use super::Node;
use super::config::{CONTAINERD_SOCKET, CRI_PROXY_SOCKET};
use crate::cri::grpc::Client;
use crate::cri::{CriProxy, Message, duplicate};
use crate::wait;

impl Node {
    pub fn cri_proxy(&self) -> Result<&CriProxy> {
        self.cri_proxy.as_ref().context("this node has no CRI proxy: build it with `with_cri_proxy`")
    }

    /// The path, inside the node, that the kubelet is given.
    pub fn cri_socket(&self) -> &'static str {
        if self.cri_proxy.is_some() { CRI_PROXY_SOCKET } else { CONTAINERD_SOCKET }
    }

    /// One unary call of the runtime service, by the way that the kubelet takes.
    pub fn cri_call(&self, method: &str, request: &Message) -> Result<Message> {
        self.with_cri_client(self.cri_socket(), async |client| client.call(method, request).await)
    }

    /// Starts a second copy of a running container, with the same labels and the next attempt number, and returns its ID.
    pub fn duplicate_container(&self, pod: &str, container: &str) -> Result<String> {
        let id = self.container_id(pod, container)?;
        let specification = serde_json::from_str(&self.task_file(&id, "config.json")?)?;
        self.with_cri_client(CONTAINERD_SOCKET, async |client| duplicate::start_copy(client, &id, &specification).await)
    }

    fn with_cri_client<T>(&self, socket: &str, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let session = async { work(&Client::connect(&self.host_path(socket)).await?.0).await };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime
            .block_on(async { tokio::time::timeout(wait::PATIENCE, session).await })
            .context("the runtime is silent")?
    }
}
