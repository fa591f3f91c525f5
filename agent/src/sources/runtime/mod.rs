//! The container runtime, listed once and then asked about one container at a time. No call writes, and every call has a deadline.

mod client;
mod discovery;
mod listing;
mod replies;
mod subscription;

use std::time::Duration;

use futures_util::{StreamExt as _, stream};
use plegwatch_answers::terminal::plain;
use plegwatch_engine::{ContainerId, CriEvent, CriTime, Event, RuntimeEvent, State};
use tokio::sync::{mpsc, watch};
use tracing::warn;

pub use self::{client::Runtime, subscription::runtime_refusal};
use super::{
    feed::{Asked, Feed},
    grpc::Failure,
    host::Host,
};

#[expect(unused_qualifications, clippy::allow_attributes_without_reason, reason = "generated code")]
mod cri {
    tonic::include_proto!("runtime.v1");
}

const RECONNECT: Duration = Duration::from_secs(1);
const FIRST_LISTING_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_LISTING_RETRY: Duration = Duration::from_secs(60);

/// Few enough to add nothing to a struggling runtime's load, and enough that hung containers do not block the rest.
const CALLS_AT_ONCE: usize = 8;

pub struct Question {
    pub id: ContainerId,
    pub may_be_sandbox: bool,
}

pub async fn watch(
    feed: Feed,
    host: watch::Receiver<Host>,
    socket: Option<String>,
    subscribe: bool,
    mut questions: mpsc::Receiver<Asked<Question>>,
) {
    loop {
        let current = host.borrow().clone();
        match Runtime::connect(&current, socket.as_deref()).await {
            Ok(runtime) => {
                {
                    let versions = &mut feed.agent.node.lock().versions;
                    versions.runtime.clone_from(&runtime.name);
                    versions.runtime_version.clone_from(&runtime.version);
                }
                *feed.agent.runtime_pid.lock() = runtime.pid;
                feed.send(Event::Runtime(RuntimeEvent::Identified(format!("{} {}", runtime.name, runtime.version))))
                    .await;
                feed.up(&runtime).await;
                tokio::select! {
                    () = answer(&feed, &runtime, &mut questions) => {}
                    () = list(&feed, &runtime) => {}
                    () = runtime.closed() => {}
                    () = subscription::keep(&feed, &runtime, host.clone()), if subscribe => {}
                    () = runtime.superseded(host.clone(), socket.as_deref()) => {}
                }
                feed.down(format!("the connection to {runtime} has ended; reconnecting")).await;
            }
            Err(error) => feed.down(error).await,
        }
        tokio::time::sleep(RECONNECT).await;
    }
}

/// Tells the engine once what runs. Returns only if the connection is gone first.
async fn list(feed: &Feed, runtime: &Runtime) {
    let mut retry = FIRST_LISTING_RETRY;
    let running = loop {
        match runtime.running().await {
            Ok(running) => break running,
            Err(Failure::Disconnected) => return,
            Err(failure) if retry == FIRST_LISTING_RETRY => {
                let cause = anyhow::Error::from(failure).to_string();
                warn!("cannot list the runtime's containers: {}. Trying again until it can", plain(&cause));
            }
            Err(_) => {}
        }
        tokio::time::sleep(retry).await;
        retry = (retry * 2).min(SLOWEST_LISTING_RETRY);
    };
    feed.send(Event::Runtime(RuntimeEvent::Listed { running })).await;
    std::future::pending().await
}

/// Returns when the connection is gone.
async fn answer(feed: &Feed, runtime: &Runtime, questions: &mut mpsc::Receiver<Asked<Question>>) {
    let call = async |(asked, question): Asked<Question>| {
        let answer = runtime.inspect(&question).await?;
        Some(RuntimeEvent::Answer { asked, id: question.id, answer })
    };
    let mut answers = stream::poll_fn(|cx| questions.poll_recv(cx)).map(call).buffer_unordered(CALLS_AT_ONCE);
    while let Some(Some(answer)) = answers.next().await {
        feed.send(Event::Runtime(answer)).await;
    }
}

/// From the fields of a `ContainerEventResponse`, whether the kubelet or the agent received it.
pub fn cri_event(id: &str, event_type: u32, created_at: i64) -> Option<CriEvent> {
    let state = *[State::Created, State::Running, State::Exited, State::Absent].get(event_type as usize)?;
    Some(CriEvent { id: id.parse().ok()?, state, created_at: CriTime(created_at) })
}
