//! The three requests that the agent makes of the API server. All of them read pods.

use std::{fmt, time::Duration};

use anyhow::{Result, anyhow, ensure};
use futures_util::Stream;
use kube::{
    Client,
    api::{GetParams, ListParams, VersionMatch, WatchParams},
    core::{Request, WatchEvent},
};
use plegwatch_engine::{PodName, PodUid};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::timeout;

use super::pod::{Pod, PodList};
use crate::{
    apiserver::{ApiServer, is_name, status_code},
    cli::NodeOptions,
    sources::host::Host,
};

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Api {
    client: Client,
    server: String,
    pub(super) node: String,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the pods of node {} at {}", self.node, self.server)
    }
}

impl Api {
    /// `None` if the API is not to be watched.
    pub async fn connect(options: &NodeOptions, host: &Host) -> Result<Option<Self>> {
        let Some(ApiServer { client, url: server }) = ApiServer::connect(options).await? else { return Ok(None) };
        let node = options.node_name.clone().unwrap_or_else(|| host.node_name(None));
        // An empty one would select the pods that are on no node.
        ensure!(!node.trim().is_empty(), "--node-name is empty: give it this node's name in the API, or leave it out");
        ensure!(is_name(&node), "no node can be called {node:?}: give --node-name this node's name in the API");
        Ok(Some(Self { client, server, node }))
    }

    pub async fn list(&self, not_older_than: &str) -> Result<PodList> {
        let params =
            ListParams::default().fields(&self.selector()).at(not_older_than).matching(VersionMatch::NotOlderThan);
        Ok(timeout(DEADLINE, self.client.request(Request::new("/api/v1/pods").list(&params)?)).await??)
    }

    pub async fn watch(&self, version: &str) -> Result<impl Stream<Item = kube::Result<WatchEvent<Pod>>> + use<>> {
        let request = Request::new("/api/v1/pods").watch(&WatchParams::default().fields(&self.selector()), version)?;
        Ok(timeout(DEADLINE, self.client.request_events(request)).await??)
    }

    /// The node that this very pod is bound to. `None` if the API does not have it.
    pub async fn node_of(&self, uid: &PodUid, pod: &PodName) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Bound {
            metadata: Identity,
            spec: Binding,
        }
        #[derive(Deserialize)]
        struct Identity {
            uid: PodUid,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Binding {
            node_name: Option<String>,
        }
        Ok(self
            .get::<Bound>(pod)
            .await?
            .filter(|found| found.metadata.uid == *uid)
            .and_then(|found| found.spec.node_name))
    }

    pub async fn get<P: DeserializeOwned>(&self, pod: &PodName) -> Result<Option<P>> {
        if !is_name(&pod.namespace) || !is_name(&pod.name) {
            return Ok(None);
        }
        let request =
            Request::new(format!("/api/v1/namespaces/{}/pods", pod.namespace)).get(&pod.name, &GetParams::default())?;
        match timeout(DEADLINE, self.client.request(request)).await? {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    pub fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        let cause = match status_code(error) {
            Some(401) => "the credentials were not accepted".to_owned(),
            Some(403) => "it is forbidden: grant get, list and watch on pods".to_owned(),
            Some(code) => format!("the server answered {code}"),
            None => error.root_cause().to_string(),
        };
        anyhow!("cannot watch {self}: {cause}")
    }

    fn selector(&self) -> String {
        format!("spec.nodeName={}", self.node)
    }
}
