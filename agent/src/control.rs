//! How commands talk to the agent: one line of JSON in, one line out, over a Unix socket.

use std::{
    io::{self, ErrorKind, Read as _, Write as _},
    os::unix::net::UnixStream,
    path::Path,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use plegwatch_engine::{
    Engine, Finding, Instant, Kind, PodName,
    explain::{NodeExplanation, PodExplanation},
};
use plegwatch_recording::Node;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Findings,
    Explain(Option<PodName>),
    Exits {
        pod: Option<PodName>,
        since: Option<Duration>,
    },
    /// The reply is its size, and the bundle follows.
    Bundle,
}

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub findings: Vec<Finding>,
    pub blind: Vec<Kind>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Explanation {
    Pod(PodExplanation),
    Node {
        node: Node,
        #[serde(flatten)]
        state: NodeExplanation,
    },
}

impl Explanation {
    pub fn of(engine: &Engine, node: &Node, pod: Option<&PodName>, now: Instant) -> Result<Self, String> {
        let Some(pod) = pod else { return Ok(Self::Node { node: node.clone(), state: engine.explain_node(now) }) };
        let unknown = || format!("pod {pod} is not on node {}. If it was a while ago, try its timeline", node.name);
        engine.explain_pod(pod, now).map(Self::Pod).ok_or_else(unknown)
    }
}

pub fn ask<T: DeserializeOwned>(socket: &Path, request: &Request) -> Result<T> {
    Ok(ask_with_body(socket, request)?.0)
}

pub fn bundle(socket: &Path) -> Result<Vec<u8>> {
    let (size, bundle): (usize, _) = ask_with_body(socket, &Request::Bundle)?;
    ensure!(bundle.len() == size, "the agent sent {} of the bundle's {size} bytes: try again", bundle.len());
    Ok(bundle)
}

fn ask_with_body<T: DeserializeOwned>(socket: &Path, request: &Request) -> Result<(T, Vec<u8>)> {
    let mut reply = exchange(socket, request).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => "start `plegwatch run`, or name its --socket",
            ErrorKind::PermissionDenied => "run this as root",
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "the agent is stopped or stuck; its log has every finding",
            _ => "its log has every finding",
        };
        anyhow!("cannot ask the agent at {}: {error}: {remedy}", socket.display())
    })?;
    let body = reply.split_off(reply.iter().position(|byte| *byte == b'\n').map_or(reply.len(), |end| end + 1));
    let reply: Result<T, String> =
        serde_json::from_slice(&reply).context("cannot understand the agent: use the binary that it runs")?;
    Ok((reply.map_err(|refusal| anyhow!(refusal))?, body))
}

fn exchange(socket: &Path, request: &Request) -> io::Result<Vec<u8>> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(DEADLINE))?;
    stream.set_write_timeout(Some(DEADLINE))?;
    stream.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes())?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply)?;
    Ok(reply)
}
