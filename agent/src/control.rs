//! How commands talk to the agent, over a Unix socket: a request's path on one line, then the reply until the end.

use std::{
    io::{self, ErrorKind, Read as _, Write},
    os::unix::net::UnixStream,
    path::Path,
};

use anyhow::{Result, anyhow};
use plegwatch_wire::{Answer, Request, decode};
use serde::de::DeserializeOwned;

pub fn ask<T: DeserializeOwned>(socket: &Path, request: &Request) -> Result<Answer<T>> {
    let mut reply = Vec::new();
    send(socket, &request.path(), &mut reply)?;
    Ok(decode(&reply)?)
}

/// Passes the reply on as it comes, whether it is an answer or a refusal.
pub fn send(socket: &Path, path: &str, reply: &mut impl Write) -> Result<()> {
    let cannot_ask = |error: io::Error| {
        let remedy = match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => "start `plegwatch run`, or name its --socket",
            ErrorKind::PermissionDenied => "run this as root",
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "the agent is stopped or stuck; its log has every finding",
            _ => "its log has every finding",
        };
        anyhow!("cannot ask the agent at {}: {error}: {remedy}", socket.display())
    };
    let mut stream = connect(socket, path).map_err(cannot_ask)?;
    let mut piece = vec![0; 64 << 10];
    loop {
        match stream.read(&mut piece) {
            Ok(0) => return Ok(reply.flush()?),
            Ok(bytes) => reply.write_all(&piece[..bytes])?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(cannot_ask(error)),
        }
    }
}

fn connect(socket: &Path, path: &str) -> io::Result<UnixStream> {
    let deadline = Request::from_path(path).unwrap_or(Request::Status).deadline();
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(deadline))?;
    stream.set_write_timeout(Some(deadline))?;
    stream.write_all(format!("{path}\n").as_bytes())?;
    Ok(stream)
}
