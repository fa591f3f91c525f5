//! The way in for clusters whose API server cannot reach the agents' port. It hangs when the runtime does, so the
//! caller sets a deadline.

use std::io::Write;

use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use serde_json::{Value, json};
use tokio::{
    io::{self, AsyncRead, AsyncReadExt as _},
    sync::OnceCell,
};

use super::cannot_keep;
use crate::{
    cluster::{
        api::{self, Api},
        nodes::{AGENT_CONTAINER, Agent},
    },
    gap::{Failure, Reason},
};

const PROGRAM: &str = "/plegwatch";
const PIECE_BYTES: usize = 64 << 10;
const MAX_COMPLAINT_BYTES: u64 = 500;

pub struct Exec {
    api: Api,
    /// One refusal is enough for the audit log.
    refusal: OnceCell<Refusal>,
}

enum Refusal {
    NotGranted,
    /// The user has one of the two verbs. kubectl gets by with `create`, since it can fall back to SPDY. A WebSocket
    /// opens with a GET.
    Lacks(&'static str),
    /// The user has both, so an admission policy has refused.
    Denied(String),
}

impl Refusal {
    fn failure(&self, namespace: &str) -> Failure {
        Reason::Forbidden.because(match self {
            Self::NotGranted => format!("you may not exec in namespace {namespace}"),
            Self::Lacks(verb) => format!(
                "your role lacks the verb `{verb}` on pods/exec in namespace {namespace}: the plugin execs over a \
                 WebSocket, which needs both `get` and `create`"
            ),
            Self::Denied(message) => message.clone(),
        })
    }
}

impl Exec {
    pub fn new(api: Api) -> Self {
        Self { api, refusal: OnceCell::new() }
    }

    /// Whether it has turned out that the user was never meant to exec.
    pub fn is_not_granted(&self) -> bool {
        matches!(self.refusal.get(), Some(Refusal::NotGranted))
    }

    /// On success, `reply` has what the agent said, which may be a refusal.
    pub async fn send(&self, agent: &Agent, path: &str, reply: &mut impl Write) -> Result<(), Failure> {
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.failure(&agent.namespace));
        }
        let client = self.api.client.current().await.map_err(|error| Reason::Unreachable.because(error.to_string()))?;
        let pods = kube::Api::<Pod>::namespaced(client, &agent.namespace);
        let streams = AttachParams::default().container(AGENT_CONTAINER).max_stdout_buf_size(PIECE_BYTES);
        let mut process = match pods.exec(&agent.pod, [PROGRAM, "ask", path], &streams).await {
            Ok(process) => process,
            Err(kube::Error::Api(status)) if status.code == 403 => {
                let refusal = self.refusal.get_or_init(|| self.why_refused(agent, status.message.clone())).await;
                return Err(refusal.failure(&agent.namespace));
            }
            Err(kube::Error::Api(status)) => return Err(failed(&status.message)),
            Err(error) => return Err(failed(&error.to_string())),
        };
        let (Some(stdout), Some(stderr), Some(status)) = (process.stdout(), process.stderr(), process.take_status())
        else {
            return Err(failed("it has no output"));
        };
        let ((), complaint) = tokio::try_join!(copy(stdout, reply), async { Ok(start_of(stderr).await) })?;
        match status.await.filter(|status| status.status.as_deref() != Some("Success")) {
            // Without a status the connection broke, and decoding tells whether the reply is whole.
            None => Ok(()),
            Some(status) if complaint.is_empty() => Err(failed(&status.message.unwrap_or_default())),
            Some(_) => Err(Reason::Unreachable.because(complaint)),
        }
    }

    async fn why_refused(&self, agent: &Agent, message: String) -> Refusal {
        match tokio::join!(self.may("get", agent), self.may("create", agent)) {
            (false, false) => Refusal::NotGranted,
            (false, true) => Refusal::Lacks("get"),
            (true, false) => Refusal::Lacks("create"),
            (true, true) => Refusal::Denied(message),
        }
    }

    /// As `kubectl auth can-i` asks, which everyone may.
    async fn may(&self, verb: &str, Agent { namespace, pod, .. }: &Agent) -> bool {
        let act =
            json!({ "verb": verb, "resource": "pods", "subresource": "exec", "namespace": namespace, "name": pod });
        let review = json!({ "spec": { "resourceAttributes": act } });
        let answer = self.api.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await;
        answer.is_ok_and(|answer: Value| answer["status"]["allowed"] == true)
    }
}

fn failed(error: &str) -> Failure {
    Reason::Unreachable.because(api::cause_in(error).unwrap_or("it failed, and gave no reason"))
}

async fn copy(mut stream: impl AsyncRead + Unpin, reply: &mut impl Write) -> Result<(), Failure> {
    let mut piece = Vec::with_capacity(PIECE_BYTES);
    while stream.read_buf(&mut piece).await.is_ok_and(|bytes| bytes > 0) {
        reply.write_all(&piece).map_err(cannot_keep)?;
        piece.clear();
    }
    Ok(())
}

/// Reads the rest too, or the other stream would wait behind it.
async fn start_of(mut stream: impl AsyncRead + Unpin) -> String {
    let mut start = Vec::new();
    _ = (&mut stream).take(MAX_COMPLAINT_BYTES).read_to_end(&mut start).await;
    _ = io::copy(&mut stream, &mut io::sink()).await;
    String::from_utf8_lossy(&start).trim().to_owned()
}
