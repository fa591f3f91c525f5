//! Asks the agents: through the API server's pod proxy, or by exec where that does not reach.

mod exec;
mod proxy;
mod survey;

use std::{
    cell::Cell,
    io::{self, Write},
    pin::pin,
    time::Duration,
};

use futures_util::future::{Either, select};
use plegwatch_wire::{Answer, Code, Download, Error, Request, decode};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::{exec::Exec, proxy::Proxy};
use crate::{
    cli::{Asking, Route},
    cluster::{
        api::Api,
        nodes::{Agent, Node},
    },
    gap::{Failure, Reason},
};

/// A firewall drops the proxy's packets in silence, so exec does not wait for the proxy to fail.
const HEAD_START: Duration = Duration::from_secs(3);
const BUSY_PAUSE: Duration = Duration::from_millis(500);
/// Many nodes are asked at once.
const MAX_REPLY_BYTES: u64 = 16 << 20;
/// A timeline is one node's.
const MAX_TIMELINE_BYTES: u64 = 128 << 20;
/// As much as `--record-mib` allows a recording.
const MAX_BUNDLE_BYTES: u64 = 1 << 30;

pub struct Asker {
    proxy: Proxy,
    exec: Exec,
    options: Asking,
    shows_progress: bool,
    /// The proxy, once it has answered for any node. Otherwise exec, once that has.
    working: Cell<Option<Route>>,
}

impl Asker {
    pub fn new(api: &Api, options: Asking, shows_progress: bool) -> Self {
        Self {
            proxy: Proxy::new(api.clone()),
            exec: Exec::new(api.clone()),
            options,
            shows_progress,
            working: Cell::new(None),
        }
    }

    pub async fn ask<T: DeserializeOwned>(&self, node: &Node, request: &Request) -> Result<Answer<T>, Failure> {
        if !request.reads_history() {
            return Ok(self.race(node, request).await?.1);
        }
        let route = self.route_to(node).await?;
        self.ask_by(route, agent_of(node)?, request, Instant::now()).await
    }

    /// Writes a bundle to `recording` as it arrives.
    pub async fn download(&self, node: &Node, request: &Request, recording: impl Write) -> Result<Answer<()>, Failure> {
        let (route, agent, mut recording) = (self.route_to(node).await?, agent_of(node)?, recording);
        let attempt = async || {
            let mut download = Download::new(&mut recording);
            self.send(route, agent, request, &mut Bounded::new(&mut download, MAX_BUNDLE_BYTES)).await?;
            Ok(download.finish())
        };
        self.persist(request, Instant::now(), attempt).await
    }

    /// A request that reads the history is too dear to make twice, so a cheap one finds the way.
    async fn route_to(&self, node: &Node) -> Result<Route, Failure> {
        Ok(self.race::<IgnoredAny>(node, &Request::Status).await?.0)
    }

    async fn race<T: DeserializeOwned>(&self, node: &Node, request: &Request) -> Result<(Route, Answer<T>), Failure> {
        let (agent, began) = (agent_of(node)?, Instant::now());
        let by = async |route| Ok((route, self.ask_by::<T>(route, agent, request, began).await?));
        let outcome = match self.options.via {
            Some(route) => by(route).await,
            None => self.first_of(by(Route::Proxy), self.head_start(request), by(Route::Exec)).await,
        };
        let (route, answer) = outcome.map_err(|failure| self.with_circumstances(failure, node, agent))?;
        // An agent has its node's address, which another node may have taken over.
        if answer.node != node.name {
            return Err(Reason::Unreachable.because(format!("the agent of node {} answers in its place", answer.node)));
        }
        if self.working.get() != Some(Route::Proxy) {
            self.working.set(Some(route));
        }
        Ok((route, answer))
    }

    fn head_start(&self, request: &Request) -> Duration {
        if self.working.get() == Some(Route::Exec) {
            Duration::ZERO
        } else {
            HEAD_START.min(self.patience(request) / 3)
        }
    }

    fn patience(&self, request: &Request) -> Duration {
        self.options.timeout().unwrap_or(request.deadline())
    }

    async fn ask_by<T: DeserializeOwned>(
        &self,
        route: Route,
        agent: &Agent,
        request: &Request,
        began: Instant,
    ) -> Result<Answer<T>, Failure> {
        let attempt = async || {
            let mut reply = Vec::new();
            let limit = if request.reads_history() { MAX_TIMELINE_BYTES } else { MAX_REPLY_BYTES };
            self.send(route, agent, request, &mut Bounded::new(&mut reply, limit)).await?;
            Ok(decode(&reply))
        };
        self.persist(request, began, attempt).await
    }

    /// Tries again while the agent is busy, until the deadline.
    async fn persist<T>(
        &self,
        request: &Request,
        began: Instant,
        mut attempt: impl AsyncFnMut() -> Result<Result<T, Error>, Failure>,
    ) -> Result<T, Failure> {
        let patience = self.patience(request);
        let mut if_late = Reason::Timeout.because(format!("no answer in {patience:?}"));
        let attempts = async {
            loop {
                match attempt().await? {
                    Err(Error::Refused(refusal)) if refusal.code == Code::Busy => if_late = Error::from(refusal).into(),
                    reply => return Ok(reply?),
                }
                sleep(BUSY_PAUSE).await;
            }
        };
        timeout_at(began + patience, attempts).await.unwrap_or(Err(if_late))
    }

    async fn send(
        &self,
        route: Route,
        agent: &Agent,
        request: &Request,
        reply: &mut impl Write,
    ) -> Result<(), Failure> {
        match route {
            Route::Proxy => self.proxy.send(agent, &request.path(), reply).await,
            Route::Exec => self.exec.send(agent, &request.path(), reply).await,
        }
    }

    /// Starts `exec` once `proxy` has failed or used up its head start, and takes whichever answers first.
    async fn first_of<T>(
        &self,
        proxy: impl Future<Output = Result<T, Failure>>,
        head_start: Duration,
        exec: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        // The agent would say the same by the other route.
        let is_open = |failure: &Failure| failure.reason != Reason::NotFound;
        let (mut proxy, exec) = (pin!(proxy), pin!(exec));
        let first = match timeout(head_start, &mut proxy).await {
            Ok(outcome) => Either::Left((outcome, exec)),
            Err(_) => select(proxy, exec).await,
        };
        let (by_proxy, by_exec) = match first {
            Either::Left((Err(failure), exec)) if is_open(&failure) => (Err(failure), exec.await),
            Either::Right((Err(failure), proxy)) if is_open(&failure) => (proxy.await, Err(failure)),
            Either::Left((outcome, _)) | Either::Right((outcome, _)) => return outcome,
        };
        match (by_proxy, by_exec) {
            (Ok(answer), _) | (_, Ok(answer)) => Ok(answer),
            (Err(failure), _) | (_, Err(failure)) if !is_open(&failure) => Err(failure),
            // Exec is not part of the reader's role, so that refusal is no news.
            (Err(proxy), Err(exec)) if exec == proxy || self.exec.is_not_granted() => Err(proxy),
            (Err(proxy), Err(exec)) => {
                Err(proxy.reason.because(format!("{}; by exec: {}", proxy.message, exec.message)))
            }
        }
    }

    fn with_circumstances(&self, mut failure: Failure, node: &Node, agent: &Agent) -> Failure {
        if !matches!(failure.reason, Reason::Timeout | Reason::Unreachable) {
            return failure;
        }
        failure.message.extend(agent.trouble.as_ref().map(|trouble| format!("; the agent's pod is {trouble}")));
        failure.message.extend(node.not_ready.then_some("; the node is not Ready"));
        // A firewall is silent, and is the likely cause only while nothing has come through and all else looks well.
        let is_unexplained = failure.reason == Reason::Timeout && agent.trouble.is_none() && !node.not_ready;
        let may_be_blocked = self.options.via != Some(Route::Exec) && self.working.get() != Some(Route::Proxy);
        if let Some(remote) = agent.remote.as_ref().filter(|_| is_unexplained && may_be_blocked) {
            failure.message += &format!(
                ". If a firewall is in the way, allow TCP port {} from the control plane to the nodes: on EKS in the \
             nodes' security group, from the cluster's; on GKE with a VPC firewall rule, from the control plane's range",
                remote.port
            );
        }
        failure
    }
}

fn agent_of(node: &Node) -> Result<&Agent, Failure> {
    node.agent
        .as_ref()
        .ok_or_else(|| Reason::NoAgent.because("it has no agent: see the chart's nodeSelector and tolerations"))
}

fn cannot_keep(error: io::Error) -> Failure {
    Reason::Unreadable.because(format!("the reply cannot be kept: {error}"))
}

struct Bounded<W> {
    inner: W,
    written: u64,
    limit: u64,
}

impl<W> Bounded<W> {
    fn new(inner: W, limit: u64) -> Self {
        Self { inner, written: 0, limit }
    }
}

impl<W: Write> Write for Bounded<W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.written += piece.len() as u64;
        if self.written > self.limit {
            return Err(io::Error::other(format!("it is larger than {} MiB", self.limit >> 20)));
        }
        self.inner.write_all(piece).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
