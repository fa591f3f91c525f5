//! Scrapes and requests. They have a thread of their own, so they and the engine cannot hold each other up for longer
//! than a copy takes.

mod answers;
mod gauges;
mod http;
mod rate;
mod reader;
mod recall;
mod remote;
mod replies;
mod socket;
mod tls;

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use tokio::sync::oneshot;
use tracing::warn;

use self::{reader::Reader, remote::Remote, replies::Replies};
use crate::{cli::RunOptions, state::Agent, worker};

const RETRY: Duration = Duration::from_secs(2);

pub struct Server {
    stop: oneshot::Sender<()>,
    ended: oneshot::Receiver<()>,
}

impl Server {
    pub fn start(agent: &Arc<Agent>, options: &RunOptions) -> Result<Self> {
        gauges::declare(&agent.metrics);
        let (agent, listen, socket) = (Arc::clone(agent), options.listen, options.control.socket.clone());
        let reader = options.reader.clone().map(|user| Reader::new(user, options.node.clone()));
        let remote = Remote { reader, replies: Replies::new(&agent) };
        let ((stop, stopped), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let serve = move || async move {
            tokio::select! {
                () = http::serve(&agent, listen, remote) => {}
                () = socket::serve(&agent, &socket) => {}
                _ = stopped => {}
            }
            _ = end.send(());
        };
        worker::spawn("serve", serve).context("cannot start a thread")?;
        Ok(Self { stop, ended })
    }

    /// Returns once the command socket is removed.
    pub async fn stop(self) {
        _ = self.stop.send(());
        _ = self.ended.await;
    }
}

/// A taken address is no reason to stop watching: findings still reach the log. It is reported once, and tried again.
async fn bind_patiently<T>(
    mut bind: impl AsyncFnMut() -> io::Result<T>,
    complaint: impl Fn(&io::Error) -> String,
) -> T {
    let mut complained = false;
    loop {
        match bind().await {
            Ok(bound) => return bound,
            Err(error) if !std::mem::replace(&mut complained, true) => warn!("{}", complaint(&error)),
            Err(_) => {}
        }
        tokio::time::sleep(RETRY).await;
    }
}
