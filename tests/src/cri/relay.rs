//! Passing gRPC calls on to containerd, and its replies back as the rules allow.

use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{Request, Response};
use tokio::net::UnixStream;
use tokio::select;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::fields::event;
use super::grpc::{Client, Messages, frame};
use super::rules::{EventType, Fate, Rules};
use super::{Message, authority};

pub(super) struct Relay {
    pub containerd: PathBuf,
    pub rules: watch::Sender<Rules>,
    pub counts: watch::Sender<Counts>,
}

#[derive(Default)]
pub(super) struct Counts {
    pub calls: BTreeMap<String, u64>,
    /// The method of each call that the runtime answered with an error.
    pub errors: Vec<String>,
    pub events: BTreeMap<EventType, u64>,
}

/// A message of containerd on its way to the client.
struct Queued {
    message: Message,
    event_type: Option<EventType>,
    arrived: Instant,
}

impl Relay {
    /// Each client gets its own connection to containerd and loses it when containerd stops, as it would with no proxy.
    pub async fn serve_connection(self: Arc<Self>, client: UnixStream) -> Result<()> {
        let (containerd, mut connection) = Client::connect(&self.containerd).await?;
        let mut server = h2::server::handshake(authority::mend(client)).await?;
        let mut calls = JoinSet::new();
        loop {
            select! {
                accepted = server.accept() => {
                    let Some((request, respond)) = accepted.transpose()? else { return Ok(()) };
                    calls.spawn(Arc::clone(&self).serve_call(containerd.clone(), request, respond));
                }
                Some(_) = calls.join_next() => {}
                _ = &mut connection => return Ok(()),
            }
        }
    }

    /// Returning early resets both streams, which is how either side learns that the other gave up.
    async fn serve_call(
        self: Arc<Self>,
        containerd: Client,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Result<()> {
        let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
        self.counts.send_modify(|counts| *counts.calls.entry(method.clone()).or_default() += 1);
        let (head, body) = select! {
            response = self.ask(&containerd, &method, request) => response?.into_parts(),
            _ = poll_fn(|context| respond.poll_reset(context)) => return Ok(()),
        };
        // An error comes as headers alone.
        let is_error = head.headers.contains_key("grpc-status");
        self.counts.send_modify(|counts| counts.errors.extend(is_error.then(|| method.clone())));
        let to_client = respond.send_response(Response::from_parts(head, ()), is_error)?;
        if is_error { Ok(()) } else { self.relay_messages(&containerd, &method, Messages::new(body), to_client).await }
    }

    /// The headers, `grpc-timeout` among them, go through unchanged.
    async fn ask(
        &self,
        containerd: &Client,
        method: &str,
        request: Request<RecvStream>,
    ) -> Result<Response<RecvStream>> {
        let (head, body) = request.into_parts();
        let (response, mut to_containerd) =
            containerd.0.clone().ready().await?.send_request(Request::from_parts(head, ()), false)?;
        // Every CRI method takes exactly one message.
        let message = Messages::new(body).next().await?.context("a call without a request")?;
        to_containerd.send_data(frame(&message)?, true)?;
        let response = response.await?;

        let (arrived, mut rules) = (Instant::now(), self.rules.subscribe());
        loop {
            let fate = rules.borrow_and_update().replies.get(method).copied().unwrap_or_default();
            ensure!(fate != Fate::Break, "broken by a rule");
            if fate == Fate::Drop {
                return pending().await;
            }
            select! {
                biased;
                () = until(due(fate, arrived)) => return Ok(response),
                changed = rules.changed() => changed?,
            }
        }
    }

    async fn relay_messages(
        &self,
        containerd: &Client,
        method: &str,
        mut replies: Messages,
        mut to_client: SendStream<Bytes>,
    ) -> Result<()> {
        let mut rules = self.rules.subscribe();
        let mut queue = Vec::new();
        loop {
            let current = rules.borrow_and_update().clone();
            let fate = |queued: &Queued| {
                queued.event_type.and_then(|kind| current.events.get(&kind).copied()).unwrap_or_default()
            };
            ensure!(queue.iter().all(|queued| fate(queued) != Fate::Break), "broken by a rule");
            queue.retain(|queued| fate(queued) != Fate::Drop);
            let now = Instant::now();
            let is_due = |queued: &mut Queued| due(fate(queued), queued.arrived).is_some_and(|time| time <= now);
            for queued in queue.extract_if(.., is_due).collect::<Vec<_>>() {
                let message = current.rewrite(method, queued.message, containerd).await?;
                send(&mut to_client, frame(&message.encode())?).await?;
            }
            let next_due = queue.iter().filter_map(|queued| due(fate(queued), queued.arrived)).min();
            select! {
                reply = replies.next() => match reply? {
                    Some(bytes) => queue.push(self.receive(method, &bytes)?),
                    None => break,
                },
                () = until(next_due) => {}
                changed = rules.changed() => changed?,
                _ = poll_fn(|context| to_client.poll_reset(context)) => return Ok(()),
            }
        }
        let trailers = replies.stream.trailers().await?.context("a reply without a status")?;
        Ok(to_client.send_trailers(trailers)?)
    }

    fn receive(&self, method: &str, bytes: &[u8]) -> Result<Queued> {
        let message = Message::decode(bytes)?;
        let event_type = EventType::from_wire(message.integer(event::TYPE)).filter(|_| method == "GetContainerEvents");
        if let Some(event_type) = event_type {
            self.counts.send_modify(|counts| *counts.events.entry(event_type).or_default() += 1);
        }
        Ok(Queued { message, event_type, arrived: Instant::now() })
    }
}

fn due(fate: Fate, arrived: Instant) -> Option<Instant> {
    match fate {
        Fate::Pass => Some(arrived),
        Fate::Delay(delay) => Some(arrived + delay),
        Fate::Hold | Fate::Drop | Fate::Break => None,
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}

/// Sends no faster than the client reads, so that containerd feels a slow subscriber through the proxy too.
async fn send(stream: &mut SendStream<Bytes>, mut bytes: Bytes) -> Result<()> {
    while !bytes.is_empty() {
        stream.reserve_capacity(bytes.len());
        while stream.capacity() == 0 {
            poll_fn(|context| stream.poll_capacity(context)).await.context("the client is gone")??;
        }
        stream.send_data(bytes.split_to(stream.capacity().min(bytes.len())), false)?;
    }
    Ok(())
}
