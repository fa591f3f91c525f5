//! Asking over the command socket, which starts no process.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Agent;
use crate::wait;

const TIMEOUT: Duration = Duration::from_secs(30);

/// It outlives an agent, and reaches the next one that listens there.
#[derive(Clone)]
pub struct Socket(PathBuf);

impl Agent {
    pub fn socket(&self) -> Socket {
        Socket(self.enclosure.host_path(&self.socket))
    }
}

impl Socket {
    /// What `explain --json` prints of a pod in the default namespace, or null if the agent knows no such pod.
    pub fn explain(&self, pod: &str) -> Result<Value> {
        let mut stream = UnixStream::connect(&self.0).context("the agent does not listen")?;
        stream.set_read_timeout(Some(wait::stretched(TIMEOUT)))?;
        stream.write_all(format!("/api/v1/explain?namespace=default&pod={pod}\n").as_bytes())?;
        let mut line = String::new();
        stream.read_to_string(&mut line)?;
        let mut reply: Value = serde_json::from_str(&line).with_context(|| format!("not a reply: {line:?}"))?;
        ensure!(reply["answer"].is_object() || reply["refusal"]["code"] == "not_found", "{line}");
        Ok(reply["answer"].take())
    }
}
