//! The requests that this source makes of the API server. All of them read.

use std::{fmt, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{AsyncBufRead, AsyncBufReadExt as _};
use kube::{
    Client,
    api::{GetParams, ListParams, VersionMatch, WatchParams},
    core::Request,
};
use plegwatch_engine::{PodName, PodUid};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tokio::time::timeout;

use super::{
    pod::{Pod, PodList},
    reply::{self, Excess, ListSplitter},
};
use crate::{
    apiserver::{ApiServer, Streamed, is_name, is_oversized, retry_after, status_code},
    cli::NodeOptions,
    sources::host::Host,
};

const DEADLINE: Duration = Duration::from_secs(10);

/// The server's own limit for a request.
const LIST_DEADLINE: Duration = Duration::from_secs(60);

/// A list that was refused for its size is dear to the server, and will not have shrunk sooner.
const RETRY_AFTER_EXCESS: Duration = Duration::from_secs(60);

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

/// A request that failed, in the operator's words.
#[derive(Debug)]
pub struct Failure {
    words: String,
    pub retry_after: Duration,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl std::error::Error for Failure {}

impl Api {
    /// `None` if the API is not to be watched.
    pub async fn connect(options: &NodeOptions, host: &Host, silence: Duration) -> Result<Option<Self>> {
        let Some(ApiServer { client, url: server }) = ApiServer::connect_within(options, silence).await? else {
            return Ok(None);
        };
        let node = options.node_name.clone().unwrap_or_else(|| host.node_name(None));
        // An empty one would select the pods that are on no node.
        ensure!(!node.trim().is_empty(), "--node-name is empty: give it this node's name in the API, or leave it out");
        ensure!(is_name(&node), "no node can be called {node:?}: give --node-name this node's name in the API");
        Ok(Some(Self { client, server, node }))
    }

    /// Hands over each pod of the node, or each one of that `name`. Returns the listing's version.
    pub async fn list(
        &self,
        not_older_than: &str,
        name: Option<&str>,
        mut take: impl FnMut(Pod) -> Result<()>,
    ) -> Result<String> {
        ensure!(name.is_none_or(is_name), "no pod can have that name");
        let selector = name.map_or(self.selector(), |name| format!("{},metadata.name={name}", self.selector()));
        let params = ListParams::default().fields(&selector).at(not_older_than).matching(VersionMatch::NotOlderThan);
        let read = async {
            let mut body = self.open(Request::new("/api/v1/pods").list(&params)?).await?;
            let mut splitter = ListSplitter::default();
            while let piece @ [_, ..] = timeout(DEADLINE, body.fill_buf()).await?? {
                let length = piece.len();
                splitter.push(piece, &mut |item| take(reply::parse(item)?))?;
                body.consume_unpin(length);
            }
            Ok(splitter.finish::<PodList>()?.metadata.resource_version)
        };
        timeout(LIST_DEADLINE, read).await?
    }

    /// A line of JSON for each change.
    pub async fn watch(&self, version: &str, lasting: Duration) -> Result<impl AsyncBufRead + Unpin + use<>> {
        let params = WatchParams::default().fields(&self.selector()).timeout(lasting.as_secs().try_into()?);
        self.open(Request::new("/api/v1/pods").watch(&params, version)?).await
    }

    /// The client's own parameters allow no watch of over five minutes.
    pub async fn watch_node(&self, lasting: Duration) -> Result<impl AsyncBufRead + Unpin + use<>> {
        let query = format!("fieldSelector=metadata.name%3D{}&timeoutSeconds={}", self.node, lasting.as_secs());
        self.open(hyper::Request::get(format!("/api/v1/nodes?watch=true&resourceVersion=0&{query}")).body(Vec::new())?)
            .await
    }

    pub async fn get_node<N: DeserializeOwned>(&self) -> Result<Option<N>> {
        self.object(Request::new("/api/v1/nodes").get(&self.node, &GetParams::default())?).await
    }

    async fn open(&self, mut request: hyper::Request<Vec<u8>>) -> Result<impl AsyncBufRead + Unpin + use<>> {
        request.extensions_mut().insert(Streamed);
        Ok(Box::pin(timeout(DEADLINE, self.client.request_stream(request)).await??))
    }

    /// Fails with 504 unless the server has got as far as `version`. It checks that before it looks for the pod.
    pub async fn reach(&self, version: &str) -> Result<()> {
        let absent = PodName { namespace: "default".to_owned(), name: "plegwatch-version-check".to_owned() };
        self.get_with::<IgnoredAny>(&absent, &GetParams::at(version)).await.map(drop)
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
        self.get_with(pod, &GetParams::default()).await
    }

    async fn get_with<P: DeserializeOwned>(&self, pod: &PodName, params: &GetParams) -> Result<Option<P>> {
        if !is_name(&pod.namespace) || !is_name(&pod.name) {
            return Ok(None);
        }
        let request = Request::new(format!("/api/v1/namespaces/{}/pods", pod.namespace)).get(&pod.name, params)?;
        self.object(request).await
    }

    async fn object<T: DeserializeOwned>(&self, request: hyper::Request<Vec<u8>>) -> Result<Option<T>> {
        match timeout(DEADLINE, async { reply::object(self.open(request).await?).await }).await? {
            Err(error) if status_code(&error) == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        let cause = match status_code(error) {
            Some(401) => "the credentials were not accepted".to_owned(),
            Some(403) => "it is forbidden: grant get, list and watch on pods".to_owned(),
            Some(code) => format!("the server answered {code}"),
            None if is_oversized(error) => "the server has refused, at a length of over 1 MiB".to_owned(),
            None => error.root_cause().to_string(),
        };
        let retry_after = if error.is::<Excess>() { RETRY_AFTER_EXCESS } else { retry_after(error) };
        Failure { words: format!("cannot watch {self}: {cause}"), retry_after }.into()
    }

    fn selector(&self) -> String {
        format!("spec.nodeName={}", self.node)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        io::{BufRead as _, BufReader, Write as _},
        net::TcpListener,
        thread,
    };

    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        node: NodeOptions,
    }

    /// Why a listing fails at a mock server, which sends `head` and then `rest` over and over.
    async fn failure_at(head: &'static str, rest: &'static [u8]) -> Failure {
        let (server, kubeconfig) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::NamedTempFile::new().unwrap());
        let cluster =
            json!({ "server": format!("http://{}", server.local_addr().unwrap()), "insecure-skip-tls-verify": true });
        let contexts = json!([{ "name": "a", "context": { "cluster": "a" } }]);
        let config =
            json!({ "current-context": "a", "clusters": [{ "name": "a", "cluster": cluster }], "contexts": contexts });
        fs::write(&kubeconfig, config.to_string()).unwrap();
        thread::spawn(move || {
            let (mut client, _) = server.accept().unwrap();
            BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
            client.write_all(head.as_bytes()).unwrap();
            while !rest.is_empty() && client.write_all(rest).is_ok() {}
        });
        let flags = Flags::parse_from(["", "--node-name=a", "--kubeconfig", kubeconfig.path().to_str().unwrap()]);
        let api = Api::connect(&flags.node, &Host::default(), DEADLINE).await.unwrap().unwrap();
        api.explain(&api.list("0", None, |_| Ok(())).await.unwrap_err()).downcast().unwrap()
    }

    #[tokio::test]
    async fn a_refusal_or_a_pod_that_never_ends_is_given_up_at_its_limit() {
        for (head, limit) in
            [("HTTP/1.1 502 Bad\r\n\r\n", "1 MiB"), ("HTTP/1.1 200 OK\r\n\r\n{\"items\":[{\"", "10 MiB")]
        {
            let failure = failure_at(head, &[b'x'; 1 << 16]).await;
            assert!(failure.words.contains(&format!("over {limit}")), "{failure}");
        }
    }

    /// As the API server's priority and fairness filter answers.
    #[tokio::test]
    async fn a_wait_that_is_given_only_in_the_header_reaches_the_retry() {
        let failure =
            failure_at("HTTP/1.1 429 Too Many Requests\r\nRetry-After: 32\r\n\r\nToo many requests", &[]).await;
        assert!(failure.words.ends_with("the server answered 429"), "{failure}");
        assert_eq!(failure.retry_after, Duration::from_secs(32));
    }
}
