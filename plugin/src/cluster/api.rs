//! Requests to the API server, each with a deadline and a bound on its answer.

use std::{fmt, io::Read as _, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow, ensure};
use flate2::read::GzDecoder;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt as _, Limited};
use kube::client::Body;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    client::{self, Client},
    kubeconfig::Access,
};

const DEADLINE: Duration = Duration::from_secs(30);
const PAGE_ITEMS: &str = "500";
const MAX_PAGE_BYTES: usize = 128 << 20;

/// How a refusal names a caller who has not logged in.
const ANONYMOUS: &str = r#"User "system:anonymous""#;

const JSON: &str = "application/json";
/// The columns of `kubectl get`, which are far smaller than the objects.
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

#[derive(Clone)]
pub struct Api {
    pub client: Arc<Client>,
    server: String,
    deadline: Duration,
    encoding: &'static str,
}

/// The server's own refusal.
#[derive(Debug, Deserialize)]
pub struct Rejection {
    pub code: u16,
    pub message: String,
}

impl Rejection {
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    pub fn has_code(error: &anyhow::Error, code: StatusCode) -> bool {
        Self::of(error).is_some_and(|rejection| rejection.code == code)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            401 => write!(f, "the API server does not accept your credentials: log in again"),
            403 if self.message.contains(ANONYMOUS) => {
                write!(f, "{}. No credential of yours has reached it: check the kubeconfig's user", self.message)
            }
            403 => write!(
                f,
                "{}. Have the chart's ClusterRole bound to you, which is plegwatch-reader unless the release has \
                 another name: `kubectl create clusterrolebinding NAME --clusterrole plegwatch-reader --user USER`",
                self.message
            ),
            code => write!(f, "the API server answered {code}: {}", self.message),
        }
    }
}

impl std::error::Error for Rejection {}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(alias = "rows")]
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "continue")]
    next: String,
}

/// One of a table, whose first column is the name.
#[derive(Deserialize)]
pub struct Row {
    cells: Vec<Value>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).and_then(Value::as_str).unwrap_or_default()
    }
}

/// What to list. An empty selector selects everything.
#[derive(Clone, Copy, Default)]
pub struct Listing<'a> {
    /// `None` is the core group.
    pub group: Option<&'a str>,
    pub resource: &'a str,
    pub namespace: Option<&'a str>,
    pub labels: &'a str,
    pub fields: &'a str,
    pub as_table: bool,
    /// From the server's cache, which has an index of pods by node, and no pages.
    pub cached: bool,
}

impl Api {
    pub async fn new(access: Access, deadline: Option<Duration>) -> Result<Self> {
        let encoding = if access.cluster.disable_compression == Some(true) { "identity" } else { "gzip" };
        let client = Arc::new(Client::new(access).await?);
        Ok(Self { server: client.describe(), client, deadline: deadline.unwrap_or(DEADLINE), encoding })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, JSON, Vec::new()).await
    }

    pub async fn create<T: DeserializeOwned>(&self, path: &str, object: &Value) -> Result<T> {
        self.call(Method::POST, path, JSON, serde_json::to_vec(object)?).await
    }

    /// Only one page is in memory at a time.
    pub async fn list<T: DeserializeOwned>(&self, listing: Listing<'_>, mut visit: impl FnMut(T)) -> Result<()> {
        let scope = listing.namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
        let (accept, objects) = if listing.as_table { (TABLE, "None") } else { (JSON, "") };
        let group = listing.group.map_or("api".to_owned(), |group| format!("apis/{group}"));
        let mut next = String::new();
        loop {
            let parameters = [
                ("limit", PAGE_ITEMS),
                ("labelSelector", listing.labels),
                ("fieldSelector", listing.fields),
                ("includeObject", objects),
                ("resourceVersion", if listing.cached && next.is_empty() { "0" } else { "" }),
                ("continue", &next),
            ];
            let set = parameters.into_iter().filter(|(_, value)| !value.is_empty());
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(set).finish();
            let path = format!("/{group}/v1/{scope}{}?{query}", listing.resource);
            let page: Page<T> = self.call(Method::GET, &path, accept, Vec::new()).await?;
            page.items.into_iter().flatten().for_each(&mut visit);
            next = page.metadata.next;
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, accept: &str, body: Vec<u8>) -> Result<T> {
        let attempts = async {
            loop {
                let request = Request::builder().method(&method).uri(path).header(header::CONTENT_TYPE, JSON);
                let request = request.header(header::ACCEPT, accept).header(header::ACCEPT_ENCODING, self.encoding);
                let response = self.send(request.body(body.clone().into())?).await?;
                if response.status() != StatusCode::TOO_MANY_REQUESTS {
                    return anyhow::Ok((response.status(), read(response, MAX_PAGE_BYTES).await?));
                }
                let seconds = response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                sleep(Duration::from_secs(seconds.unwrap_or(1).max(1))).await;
            }
        };
        let (server, deadline) = (&self.server, self.deadline);
        let late = |_| anyhow!("the API server at {server} gave no answer in {deadline:?}: raise --request-timeout");
        let (status, body) = timeout(deadline, attempts).await.map_err(late)??;
        if !status.is_success() {
            return Err(rejection(status, &body).into());
        }
        serde_json::from_slice(&body).with_context(|| format!("{server} does not answer as an API server does"))
    }

    /// With no deadline of its own.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>> {
        let sent = self.client.current().await?.send(request).await;
        sent.map_err(|error| anyhow!("cannot reach the API server at {}: {}", self.server, client::cause(error)))
    }
}

pub async fn read(response: Response<Body>, limit: usize) -> Result<Vec<u8>> {
    let is_packed = response.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    let body = Limited::new(response.into_body(), limit).collect().await;
    let body = body.map_err(|error| anyhow!("the answer broke off: {error}"))?.to_bytes();
    if !is_packed {
        return Ok(body.into());
    }
    let mut plain = Vec::new();
    GzDecoder::new(&body[..]).take(limit as u64 + 1).read_to_end(&mut plain).context("the answer is damaged")?;
    ensure!(plain.len() <= limit, "the answer is larger than {} MiB", limit >> 20);
    Ok(plain)
}

/// A load balancer in front of the server may answer with anything.
pub fn rejection(status: StatusCode, body: &[u8]) -> Rejection {
    let start = || String::from_utf8_lossy(body).trim().chars().take(200).collect();
    serde_json::from_slice(body).unwrap_or_else(|_| Rejection { code: status.as_u16(), message: start() })
}

/// The end of a Go error is its cause, and the start holds addresses that differ from node to node.
pub fn cause_in(error: &str) -> Option<&str> {
    error.trim().rsplit(": ").find(|part| part.contains(char::is_alphabetic))
}

/// Whether an object can be called this. Anything else could change a request's path or its selector.
pub fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253 && text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}
