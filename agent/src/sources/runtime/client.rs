//! The CRI calls.

use std::{fmt, path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use plegwatch_engine::{Pid, RuntimeAnswer};
use tonic::{Code, Streaming, transport::Channel};

use super::{
    Question,
    cri::{self, runtime_service_client::RuntimeServiceClient},
    replies::{bounded, container, sandbox},
};
use crate::sources::{
    grpc::{self, Connection, DEADLINE, Failure, MAX_REPLY_BYTES, reply, request},
    host::Host,
    readiness::Readiness,
};

pub struct Runtime {
    pub(super) client: RuntimeServiceClient<Channel>,
    pub(super) channel: Channel,
    connection: Readiness,
    pub socket: PathBuf,
    pub pid: Option<Pid>,
    pub name: String,
    pub version: String,
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} at {}", self.name, self.version, self.socket.display())
    }
}

impl Runtime {
    pub(super) async fn at(host: &Host, socket: PathBuf) -> Result<Self> {
        let greet = async {
            let connection = grpc::connect(host, &socket).await?;
            let client =
                RuntimeServiceClient::new(connection.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES);
            let version = reply(client.clone().version(request(cri::VersionRequest {}, DEADLINE))).await?;
            anyhow::Ok((client, connection, version))
        };
        match greet.await {
            Ok((client, Connection { channel, server: pid, socket: connection }, said)) => Ok(Self {
                client,
                connection,
                channel,
                socket,
                pid,
                name: bounded(&said.runtime_name),
                version: bounded(&said.runtime_version),
            }),
            Err(error) => bail!(
                "cannot reach the runtime at {}: {error:#}. Start it, or name its socket with --cri-socket",
                socket.display()
            ),
        }
    }

    /// Returns when the runtime has closed the connection. One that hangs is up: its silence is evidence.
    pub async fn closed(&self) {
        self.connection.closed().await;
    }

    /// `None` if the connection is gone.
    pub async fn inspect(&self, question: &Question) -> Option<RuntimeAnswer> {
        match self.look_up(question).await {
            Ok(answer) => Some(answer.unwrap_or(RuntimeAnswer::Failed)),
            Err(Failure::TimedOut) => Some(RuntimeAnswer::TimedOut),
            Err(Failure::Refused(status)) if status.code() == Code::NotFound => Some(RuntimeAnswer::NotFound),
            Err(Failure::Refused(_)) => Some(RuntimeAnswer::Failed),
            Err(Failure::Disconnected) => None,
        }
    }

    /// A stream that the runtime itself ends after `lease`, whatever becomes of the agent.
    pub async fn events(&self, lease: Duration) -> Result<Streaming<cri::ContainerEvent>, tonic::Status> {
        Ok(self.client.clone().get_container_events(request(cri::EventsRequest {}, lease)).await?.into_inner())
    }

    /// An ID of unknown kind is looked for by the calls whose misses this runtime does not log.
    async fn look_up(&self, question: &Question) -> Result<Option<RuntimeAnswer>, Failure> {
        let mut client = self.client.clone();
        let id = question.id.to_string();
        let status = || request(cri::StatusRequest { id: id.clone() }, DEADLINE);
        let listing =
            || request(cri::ListRequest { filter: Some(cri::Filter { id: id.clone(), state: None }) }, DEADLINE);
        let has_sandbox = |listed: cri::SandboxList| listed.items.iter().any(|item| item.id == id);
        let has_container = |listed: cri::ContainerList| listed.items.iter().any(|item| item.id == id);
        if question.may_be_sandbox {
            // CRI-O warns of a filter that misses. containerd logs an error for a status call that does.
            if self.name == "cri-o" {
                match reply(client.pod_sandbox_status(status())).await {
                    Err(Failure::Refused(refusal)) if refusal.code() == Code::NotFound => {}
                    answer => return answer.map(sandbox),
                }
            } else if has_sandbox(reply(client.list_pod_sandbox(listing())).await?) {
                return reply(client.pod_sandbox_status(status())).await.map(sandbox);
            } else if !has_container(reply(client.list_containers(listing())).await?) {
                return Ok(Some(RuntimeAnswer::NotFound));
            }
        }
        Ok(reply(client.container_status(status())).await?.status.and_then(|status| container(question, &status)))
    }
}

pub(super) fn socket_path(endpoint: &str) -> Result<PathBuf> {
    let endpoint = endpoint.trim();
    match endpoint.strip_prefix("unix://").or(endpoint.strip_prefix("unix:")).unwrap_or(endpoint) {
        path if path.starts_with('/') => Ok(path.into()),
        _ => bail!("the CRI endpoint {endpoint:?} is not a Unix socket's absolute path: name one with --cri-socket"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_a_path_with_or_without_its_scheme() {
        for endpoint in ["unix:///run/a.sock", "unix:/run/a.sock", "/run/a.sock", " /run/a.sock\r"] {
            assert_eq!(socket_path(endpoint).unwrap(), PathBuf::from("/run/a.sock"));
        }
        for endpoint in ["tcp://127.0.0.1:1", "npipe:////./pipe/containerd", "a.sock", ""] {
            assert!(socket_path(endpoint).unwrap_err().to_string().contains("--cri-socket"));
        }
    }
}
