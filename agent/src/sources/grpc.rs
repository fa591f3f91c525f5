//! gRPC over a Unix socket of the host's.

mod items;

use std::{io, path::Path, time::Duration};

use anyhow::{Context as _, Result};
use hyper_util::rt::TokioIo;
use plegwatch_engine::Pid;
use rustix::fs::OFlags;
use tokio::{net::UnixStream, time::timeout};
use tonic::{
    Request, Response, Status,
    transport::{Channel, Endpoint},
};

pub use self::items::each_item;
use super::{host::Host, readiness::Readiness, rootfs::path_of};
use crate::clock;

pub const DEADLINE: Duration = Duration::from_secs(2);

/// Replies about one container take a few kilobytes.
pub const MAX_REPLY_BYTES: usize = 4 << 20;

pub enum Failure {
    TimedOut,
    /// The connection is gone.
    Disconnected,
    Refused(Box<Status>),
}

pub async fn dial(host: &Host, socket: &Path) -> io::Result<UnixStream> {
    let file = host.open(socket, OFlags::PATH)?;
    UnixStream::connect(path_of(&file)).await
}

pub struct Connection {
    /// It never reconnects: a restart of the server must be noticed, since it may be an upgrade.
    pub channel: Channel,
    /// The process that listens there.
    pub server: Option<Pid>,
    pub socket: Readiness,
}

pub async fn connect(host: &Host, socket: &Path) -> Result<Connection> {
    let stream = dial(host, socket).await?;
    let socket = Readiness::of(&stream)?;
    let server = stream.peer_cred()?.pid().and_then(|pid| pid.try_into().ok()).map(Pid);
    let mut stream = Some(stream);
    let connector = tower::service_fn(move |_| {
        std::future::ready(stream.take().map(TokioIo::new).ok_or(io::Error::from(io::ErrorKind::NotConnected)))
    });
    let endpoint = Endpoint::from_static("http://localhost");
    let channel =
        timeout(DEADLINE, endpoint.connect_with_connector(connector)).await.context("it does not answer")??;
    Ok(Connection { channel, server, socket })
}

/// A request that the server itself will give up on.
pub fn request<T>(message: T, deadline: Duration) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(deadline);
    request
}

pub async fn reply<T>(call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Failure> {
    let began = clock::now();
    match timeout(DEADLINE, call).await {
        Ok(Ok(response)) => Ok(response.into_inner()),
        Ok(Err(status)) => Err(Failure::of(status, clock::now() - began)),
        Err(_) => Err(Failure::TimedOut),
    }
}

impl Failure {
    fn of(status: Status, waited: Duration) -> Self {
        use tonic::Code::{Cancelled, DeadlineExceeded, Unavailable, Unknown};
        match status.code() {
            DeadlineExceeded => Self::TimedOut,
            // A Go server resets the stream at its own copy of the deadline, which races with the timers here.
            _ if waited >= DEADLINE => Self::TimedOut,
            // The transport's own errors carry their cause. A server's do not.
            Unavailable | Unknown | Cancelled if std::error::Error::source(&status).is_some() => Self::Disconnected,
            _ => Self::Refused(Box::new(status)),
        }
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::TimedOut => anyhow::anyhow!("it did not answer within {DEADLINE:?}"),
            Failure::Disconnected => anyhow::anyhow!("the connection was lost"),
            Failure::Refused(status) => anyhow::anyhow!("it answered {:?}: {:.200}", status.code(), status.message()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_that_is_reset_at_the_deadline_is_no_lost_connection() {
        let reset = || Status::from_error(Box::new(io::Error::from(io::ErrorKind::ConnectionReset)));
        assert!(matches!(Failure::of(reset(), DEADLINE), Failure::TimedOut));
        assert!(matches!(Failure::of(reset(), DEADLINE / 2), Failure::Disconnected));
        assert!(matches!(Failure::of(Status::unavailable("busy"), DEADLINE / 2), Failure::Refused(_)));
    }
}
