//! The connection to the API server, for every part of the agent that talks to it.

mod bounds;
mod retry;

use std::{env, fs, os::unix::fs::FileTypeExt as _, path::Path};

use anyhow::{Context as _, Result, anyhow, ensure};
use hyper::header::{HeaderValue, USER_AGENT};
use kube::{
    Client, Config,
    client::ClientBuilder,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
    core::Status,
};
use tower::{layer::layer_fn, util::MapResultLayer};

pub use self::{
    bounds::{Streamed, is_oversized},
    retry::{Backoff, retry_after},
};
use crate::cli::NodeOptions;

const OWN_NAME: &str = concat!("plegwatch/", env!("CARGO_PKG_VERSION"));

const MAX_KUBECONFIG_BYTES: u64 = 1 << 20;

pub struct ApiServer {
    /// It sets no deadline and never retries. A reply of over 1 MiB fails, unless its request is [`Streamed`].
    pub client: Client,
    pub url: String,
}

impl ApiServer {
    /// Reads the credentials and sends nothing. `None` if the API is not to be used.
    pub async fn connect(options: &NodeOptions) -> Result<Option<Self>> {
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
        config.default_retry = false;
        config.headers.push((USER_AGENT, HeaderValue::from_static(OWN_NAME)));
        if config.accept_invalid_certs {
            // Or the client insists on the system's roots, which the image lacks, and then does not use them.
            config.root_cert.get_or_insert_default();
        }
        let url = plegwatch_wire::without_credentials(&config.cluster_url.to_string());
        let builder = ClientBuilder::try_from(config).context("cannot use the API credentials")?;
        let builder = builder.with_layer(&MapResultLayer::new(retry::keep_retry_after));
        Ok(Some(Self { client: builder.with_layer(&layer_fn(bounds::Bounded)).build(), url }))
    }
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
