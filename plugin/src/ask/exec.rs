//! The way in for clusters whose API server cannot reach the agents' port. It hangs when the runtime does, so the
//! caller sets a deadline.

use std::{cell::Cell, io::Write};

use k8s_openapi::api::core::v1::Pod;
use kube::{Client, api::AttachParams};
use tokio::io::{self, AsyncRead, AsyncReadExt as _};

use super::cannot_keep;
use crate::{
    cluster::{
        api::Api,
        nodes::{AGENT_CONTAINER, Agent},
    },
    gap::{Failure, Reason},
};

const PROGRAM: &str = "/plegwatch";
const PIECE_BYTES: usize = 64 << 10;
const MAX_COMPLAINT_BYTES: u64 = 500;

pub struct Exec {
    client: Client,
    /// One refusal is enough for the audit log.
    is_forbidden: Cell<bool>,
}

impl Exec {
    pub fn new(api: &Api) -> Self {
        Self { client: api.client.clone(), is_forbidden: Cell::new(false) }
    }

    /// On success, `reply` has what the agent said, which may be a refusal.
    pub async fn send(&self, agent: &Agent, path: &str, reply: &mut impl Write) -> Result<(), Failure> {
        let forbidden = || Reason::Forbidden.because(format!("you may not exec in namespace {}", agent.namespace));
        if self.is_forbidden.get() {
            return Err(forbidden());
        }
        let pods = kube::Api::<Pod>::namespaced(self.client.clone(), &agent.namespace);
        let streams = AttachParams::default().container(AGENT_CONTAINER).max_stdout_buf_size(PIECE_BYTES);
        let mut process = match pods.exec(&agent.pod, [PROGRAM, "ask", path], &streams).await {
            Ok(process) => process,
            Err(kube::Error::Api(status)) if status.code == 403 => {
                self.is_forbidden.set(true);
                return Err(forbidden());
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
}

/// The end of a Go error is its cause, and the start holds addresses that differ from node to node.
fn failed(error: &str) -> Failure {
    Reason::Unreachable.because(error.trim().rsplit(": ").next().unwrap_or(error))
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
