//! The connection to the API server, for every part of the agent that talks to it.

use std::env;

use anyhow::{Context as _, Result, anyhow};
use hyper::header::{HeaderValue, USER_AGENT};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use crate::cli::NodeOptions;

const OWN_NAME: &str = concat!("plegwatch/", env!("CARGO_PKG_VERSION"));

pub struct ApiServer {
    /// It sets no deadline and never retries.
    pub client: Client,
    pub url: String,
}

impl ApiServer {
    /// Reads the credentials and sends nothing. `None` if the API is not to be used.
    pub async fn connect(options: &NodeOptions) -> Result<Option<Self>> {
        let mut config = match &options.kubeconfig {
            _ if options.no_api => return Ok(None),
            Some(path) => {
                // A parser's error would quote the file, and so its token.
                let file = Kubeconfig::read_from(path).map_err(|error| match error {
                    KubeconfigError::ReadConfig(cause, _) => anyhow!(cause),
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
        config.headers.push((USER_AGENT, HeaderValue::from_static(OWN_NAME)));
        if config.accept_invalid_certs {
            // Or the client insists on the system's roots, which the image lacks, and then does not use them.
            config.root_cert.get_or_insert_default();
        }
        let url = config.cluster_url.to_string();
        Ok(Some(Self { client: Client::try_from(config).context("cannot use the API credentials")?, url }))
    }
}

/// For when [`ApiServer::connect`] gives `None`.
pub fn why_off(options: &NodeOptions) -> &'static str {
    if options.no_api { "--no-api is set" } else { "this is not a pod, and no --kubeconfig was given" }
}

pub fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
