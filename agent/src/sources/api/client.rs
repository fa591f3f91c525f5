//! The three requests that the agent makes of the API server. All of them read pods.

use std::{env, fmt, time::Duration};

use anyhow::{Context as _, Result, anyhow};
use futures_util::Stream;
use kube::{
    Client, Config,
    api::{GetParams, ListParams, VersionMatch, WatchParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::{Request, WatchEvent},
};
use plegwatch_engine::PodName;
use tokio::time::timeout;

use super::pod::{Pod, PodList};
use crate::{cli::NodeOptions, sources::host::Host, state::hostname};

/// For when [`Api::connect`] gives `None`.
pub fn why_off(options: &NodeOptions) -> &'static str {
    if options.no_api { "--no-api is set" } else { "this is not a pod, and no --kubeconfig was given" }
}

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Api {
    client: Client,
    server: String,
    node: String,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the pods of node {} at {}", self.node, self.server)
    }
}

impl Api {
    /// `None` if the API is not to be watched.
    pub async fn connect(options: &NodeOptions, host: &Host) -> Result<Option<Self>> {
        let mut config = match &options.kubeconfig {
            _ if options.no_api => return Ok(None),
            Some(path) => {
                // A parser's error would quote the file, and so its token.
                let file = Kubeconfig::read_from(path).map_err(|error| match error {
                    kube::config::KubeconfigError::ReadConfig(cause, _) => anyhow!(cause),
                    _ => anyhow!("it is not a valid kubeconfig"),
                });
                let load =
                    async { anyhow::Ok(Config::from_custom_kubeconfig(file?, &KubeConfigOptions::default()).await?) };
                load.await.with_context(|| format!("cannot use --kubeconfig {}", path.display()))?
            }
            None if env::var_os("KUBERNETES_SERVICE_HOST").is_none() => return Ok(None),
            None => Config::incluster()
                .context("cannot use the pod's service account: mount its token, or pass --no-api")?,
        };
        config.default_retry = false;
        if config.accept_invalid_certs {
            // Or the client insists on the system's roots, which the image lacks, and then does not use them.
            config.root_cert.get_or_insert_default();
        }

        let node =
            options.node_name.clone().or_else(|| host.settings.as_ref()?.node_name.clone()).unwrap_or_else(hostname);
        let server = config.cluster_url.to_string();
        Ok(Some(Self { client: Client::try_from(config).context("cannot use the API credentials")?, server, node }))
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

    pub async fn get(&self, pod: &PodName) -> Result<Option<Pod>> {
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

pub fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
