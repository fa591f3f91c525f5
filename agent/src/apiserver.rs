//! The connection to the API server, for every part of the agent that talks to it.

mod bounds;
mod retry;

use std::{env, fs, os::unix::fs::FileTypeExt as _, path::Path, time::Duration};

use anyhow::{Context as _, Result, anyhow, ensure};
use hyper::header::{HeaderValue, USER_AGENT};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::ConfigExt as _,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
    core::Status,
};
use tower::{BoxError, ServiceBuilder};

pub use self::{
    bounds::{Streamed, is_oversized},
    retry::{Backoff, retry_after},
};
use crate::cli::NodeOptions;

const OWN_NAME: &str = concat!("plegwatch/", env!("CARGO_PKG_VERSION"));

const MAX_KUBECONFIG_BYTES: u64 = 1 << 20;

pub const USUAL_SILENCE: Duration = Duration::from_secs(60);

pub struct ApiServer {
    /// It sets no deadline and never retries. A reply of over 1 MiB fails, unless its request is [`Streamed`].
    pub client: Client,
    pub url: String,
}

impl ApiServer {
    /// Reads the credentials and sends nothing. `None` if the API is not to be used.
    pub async fn connect(options: &NodeOptions) -> Result<Option<Self>> {
        Self::connect_within(options, USUAL_SILENCE).await
    }

    /// A connection whose packets are dropped fails within `silence`.
    pub async fn connect_within(options: &NodeOptions, silence: Duration) -> Result<Option<Self>> {
        let mut config = match &options.kubeconfig {
            _ if options.no_api => return Ok(None),
            Some(path) => {
                let load = async {
                    anyhow::Ok(Config::from_custom_kubeconfig(kubeconfig(path)?, &KubeConfigOptions::default()).await?)
                };
                load.await.with_context(|| format!("cannot use --kubeconfig {}", path.display()))?
            }
            None if env::var_os("KUBERNETES_SERVICE_HOST").is_none() => return Ok(None),
            None => Config::incluster()
                .context("cannot use the pod's service account: mount its token, or pass --no-api")?,
        };
        config.headers.push((USER_AGENT, HeaderValue::from_static(OWN_NAME)));
        if config.accept_invalid_certs {
            // Or the client insists on the system's roots, which the image lacks, and then does not use them.
            config.root_cert.get_or_insert_default();
        }
        let url = plegwatch_wire::without_credentials(&config.cluster_url.to_string());
        Ok(Some(Self { client: client(&config, silence).context("cannot use the API credentials")?, url }))
    }
}

/// kube's own has no TCP keepalive, so a watch that is cut off would look like a quiet one. The server's kernel
/// answers those, and the server itself does no work for them.
fn client(config: &Config, silence: Duration) -> Result<Client> {
    ensure!(config.proxy_url.is_none(), "a proxy is not supported: take out proxy-url, or unset HTTPS_PROXY");
    let part = |parts: u32| Some((silence / parts).clamp(Duration::from_secs(1), USUAL_SILENCE));
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_keepalive(part(3));
    connector.set_keepalive_interval(part(6));
    connector.set_keepalive_retries(Some(3));
    let connector = config.rustls_https_connector_with_connector(connector)?;
    let service = ServiceBuilder::new()
        .layer_fn(bounds::Bounded)
        .map_result(retry::keep_retry_after)
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector));
    Ok(Client::new(service, &config.default_namespace))
}

fn kubeconfig(path: &Path) -> Result<Kubeconfig> {
    let file = fs::metadata(path)?;
    let is_endless = file.file_type().is_char_device() || file.file_type().is_block_device();
    ensure!(!is_endless && file.len() <= MAX_KUBECONFIG_BYTES, "it is not a file of 1 MiB or less");
    // A parser's error would quote the file, and so its token.
    Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => anyhow!(cause),
        _ => anyhow!("it is not a valid kubeconfig"),
    })
}

/// For work that cannot be done without the API.
pub async fn required_client(options: &NodeOptions) -> Result<Client> {
    Ok(ApiServer::connect(options).await?.context(why_off(options))?.client)
}

/// For when [`ApiServer::connect`] gives `None`.
pub fn why_off(options: &NodeOptions) -> &'static str {
    if options.no_api { "--no-api is set" } else { "this is not a pod, and no --kubeconfig was given" }
}

/// The server's refusal, if that is what went wrong.
pub fn status(error: &anyhow::Error) -> Option<&Status> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status),
        _ => None,
    }
}

pub fn status_code(error: &anyhow::Error) -> Option<u16> {
    status(error).map(|status| status.code)
}

/// Whether an object of the API can be called this. Anything else could change a request's path or its selector.
pub fn is_name(text: &str) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    text.as_bytes().first().is_some_and(is_plain) && text.bytes().all(|byte| is_plain(&byte) || b"-.".contains(&byte))
}
