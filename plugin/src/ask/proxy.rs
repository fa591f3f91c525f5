//! The way in that needs neither the kubelet nor the runtime.
//!
//! The API server removes the user's credential before it passes a request on (`WithAuthentication`, in
//! k8s.io/apiserver/pkg/endpoints/filters). All that an agent gets is a token of an account that has no rights.
//! It is only ever sent over TLS, which `https:` before the pod's name asks of the proxy.

use std::{collections::BTreeMap, io::Write, time::Duration};

use http::{HeaderValue, StatusCode};
use http_body_util::BodyExt as _;
use kube::client::Body;
use plegwatch_wire::{AUDIENCE, Error, TOKEN_HEADER, decode};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::cannot_keep;
use crate::{
    cluster::{
        api::{self, Api, Rejection},
        nodes::Agent,
    },
    gap::{Failure, Reason},
};

/// The shortest that the API server grants.
const TOKEN_LIFE: Duration = Duration::from_secs(600);
const MAX_ERROR_BYTES: usize = 64 << 10;
/// What Go's crypto/tls says of a server that answers in plain HTTP.
const NOT_TLS: &str = "first record does not look like a TLS handshake";
/// What Go's net package says when its packets are dropped.
const SILENCE: [&str; 3] = ["i/o timeout", "connection timed out", "context deadline exceeded"];

type Token = Result<HeaderValue, Failure>;

pub struct Proxy {
    api: Api,
    /// By the namespace and the name of its account, so that none is sent to a pod of another.
    tokens: Mutex<BTreeMap<(String, String), (Instant, Token)>>,
}

impl Proxy {
    pub fn new(api: Api) -> Self {
        Self { api, tokens: Mutex::default() }
    }

    /// On success, `reply` has what the agent said, which may be a refusal.
    pub async fn send(&self, agent: &Agent, path: &str, reply: &mut impl Write) -> Result<(), Failure> {
        let Agent { namespace, pod, remote: Some(remote), .. } = agent else {
            return Err(
                Reason::Disabled.because("the agent has remote reading off: set reader.enabled=true in the chart")
            );
        };
        let unreachable = |error: anyhow::Error| Reason::Unreachable.because(format!("{error:#}"));
        let request =
            http::Request::get(format!("/api/v1/namespaces/{namespace}/pods/https:{pod}:{}/proxy{path}", remote.port));
        let request = request.header(TOKEN_HEADER, self.token(namespace, &remote.reader).await?).body(Body::empty());
        let response = self.api.send(request.map_err(|error| unreachable(error.into()))?).await.map_err(unreachable)?;
        let status = response.status();
        if !status.is_success() {
            let body = api::read(response, MAX_ERROR_BYTES).await.map_err(unreachable)?;
            return match decode::<()>(&body) {
                Err(Error::Refused(_)) => reply.write_all(&body).map_err(cannot_keep),
                _ => Err(failure(status, &body, namespace)),
            };
        }
        let mut body = response.into_body();
        while let Some(frame) = body.frame().await {
            if let Some(piece) = frame.map_err(|_| Error::CutShort)?.data_ref() {
                reply.write_all(piece).map_err(cannot_keep)?;
            }
        }
        Ok(())
    }

    async fn token(&self, namespace: &str, reader: &str) -> Token {
        let (mut tokens, account) = (self.tokens.lock().await, (namespace.to_owned(), reader.to_owned()));
        if let Some((_, token)) = tokens.get(&account).filter(|(made, _)| made.elapsed() < TOKEN_LIFE / 2) {
            return token.clone();
        }
        let spec = json!({ "audiences": [AUDIENCE], "expirationSeconds": TOKEN_LIFE.as_secs() });
        let request = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec });
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{reader}/token");
        let granted = self.api.create(&path, &request).await.and_then(|granted: Value| {
            Ok(HeaderValue::from_str(granted["status"]["token"].as_str().unwrap_or_default())?)
        });
        let token = match granted {
            Ok(token) => Ok(token),
            Err(error) if Rejection::has_code(&error, StatusCode::FORBIDDEN) => Err(forbidden(namespace, reader)),
            // It may pass, so the next node's request tries again.
            Err(error) => return Err(Reason::Refused.because(format!("no token of {namespace}/{reader}: {error:#}"))),
        };
        tokens.insert(account, (Instant::now(), token.clone()));
        token
    }
}

/// The messages name no pod and no address, so that those of many nodes fall into one group.
fn failure(status: StatusCode, body: &[u8], namespace: &str) -> Failure {
    let rejection = api::rejection(status, body);
    match status {
        // The token was granted, so the chart's Role is bound.
        StatusCode::FORBIDDEN => Reason::Forbidden.because(format!(
            "you may not use the pod proxy in namespace {namespace}. The chart grants that only in a namespace of \
             its own: move the release there, as its CHANGELOG.md says"
        )),
        StatusCode::UNAUTHORIZED => Reason::Forbidden.because(rejection.to_string()),
        StatusCode::NOT_FOUND => Reason::Unreachable.because("the agent's pod has just been deleted"),
        _ if rejection.message.contains(NOT_TLS) => {
            Reason::TooOld.because("the agent does not serve TLS, so it is sent no token: upgrade it")
        }
        _ => {
            let cause = api::cause_in(&rejection.message).unwrap_or(status.as_str());
            let reason = if SILENCE.contains(&cause) { Reason::Timeout } else { Reason::Unreachable };
            reason.because(format!("the API server cannot reach the agent: {cause}"))
        }
    }
}

fn forbidden(namespace: &str, reader: &str) -> Failure {
    Reason::Forbidden.because(format!(
        "you may not read the agents. Have the chart's Role bound to you: \
         `kubectl -n {namespace} create rolebinding NAME --role {reader} --user USER`"
    ))
}
