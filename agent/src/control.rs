//! How commands talk to the agent: one line of JSON in, one reply out, over a Unix socket.

use std::{
    io::{self, ErrorKind, Read as _, Write as _},
    os::unix::net::UnixStream,
    path::Path,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow};
use plegwatch_engine::{Finding, Kind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Findings,
}

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub findings: Vec<Finding>,
    pub blind: Vec<Kind>,
}

pub fn ask<T: DeserializeOwned>(socket: &Path, request: &Request) -> Result<T> {
    let reply = exchange(socket, request).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => "start `plegwatch run`, or name its --socket",
            ErrorKind::PermissionDenied => "run this as root",
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "the agent is stopped or stuck; its log has every finding",
            _ => "its log has every finding",
        };
        anyhow!("cannot ask the agent at {}: {error}: {remedy}", socket.display())
    })?;
    let reply: Result<T, String> =
        serde_json::from_slice(&reply).context("cannot understand the agent: use the binary that it runs")?;
    reply.map_err(|refusal| anyhow!(refusal))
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
