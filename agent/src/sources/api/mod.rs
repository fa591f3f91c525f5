//! The API's view of this node's pods: one watch, and a direct read before the API is accused.

mod client;
mod pod;
mod rest;

use std::{
    hash::{BuildHasher as _, RandomState},
    pin::pin,
    time::Duration,
};

use anyhow::Result;
use futures_util::TryStreamExt as _;
use kube::core::WatchEvent;
use plegwatch_engine::{ApiEvent, Event, PodName, PodUid};
use tokio::{
    sync::{mpsc, watch},
    time,
};

pub use self::{
    client::{Api, why_off},
    rest::rest,
};
use super::{
    feed::{Asked, Feed},
    host::Host,
};
use crate::cli::NodeOptions;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

/// The server ends each watch after 290 s, so one that lasts this long is a dead connection.
const WATCH_DEADLINE: Duration = Duration::from_secs(310);

/// Any version will do, so the server answers from its cache and not from etcd.
pub const ANY_VERSION: &str = "0";

pub struct Question {
    pub pod: PodUid,
    pub name: PodName,
}

pub async fn watch(
    feed: Feed,
    host: watch::Receiver<Host>,
    options: NodeOptions,
    mut questions: mpsc::Receiver<Asked<Question>>,
) {
    let mut version = ANY_VERSION.to_owned();
    let mut retry = FIRST_RETRY;
    loop {
        let current = host.borrow().clone();
        let began = time::Instant::now();
        let failure = match Api::connect(&options, &current).await {
            Ok(None) => return feed.off(why_off(&options)).await,
            Ok(Some(api)) => tokio::select! {
                Err(error) = follow(&feed, &api, &mut version) => api.explain(&error),
                () = answer(&feed, &api, &mut questions) => return,
            },
            Err(error) => error,
        };
        feed.down(failure).await;
        if began.elapsed() > SLOWEST_RETRY {
            retry = FIRST_RETRY;
        }
        // Thousands of agents lose the API server at the same moment, and must not come back at the same moment.
        let jitter = (RandomState::new().hash_one(()) % 1000) as f64 / 2000.0;
        time::sleep(retry.mul_f64(0.5 + jitter)).await;
        retry = (retry * 2).min(SLOWEST_RETRY);
    }
}

async fn follow(feed: &Feed, api: &Api, version: &mut String) -> Result<()> {
    loop {
        list(feed, api, version).await?;
        feed.up(api).await;
        while let WatchEnd::Resumable = watch_once(feed, api, version).await? {}
    }
}

/// Asks for nothing older than what was seen, or a lagging server would make statuses seem to go backwards.
async fn list(feed: &Feed, api: &Api, version: &mut String) -> Result<()> {
    let listing = api.list(version).await.inspect_err(|error| {
        // A cluster that was restored from a backup never reaches that version again.
        if client::status_code(error) == Some(504) {
            ANY_VERSION.clone_into(version);
        }
    })?;
    *version = listing.metadata.resource_version;
    let mut pods = Vec::new();
    for pod in listing.items.into_iter().map(pod::Pod::reduce) {
        pods.push(pod.uid.clone());
        feed.send(Event::Api(ApiEvent::Pod(pod))).await;
    }
    feed.send(Event::Api(ApiEvent::Listed { pods })).await;
    Ok(())
}

enum WatchEnd {
    Resumable,
    Expired,
}

async fn watch_once(feed: &Feed, api: &Api, version: &mut String) -> Result<WatchEnd> {
    let earliest_renewal = time::sleep(FIRST_RETRY);
    let read = async {
        let mut events = pin!(api.watch(version).await?);
        while let Some(event) = events.try_next().await? {
            rest::note_event();
            let event = match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => {
                    version.clone_from(&pod.metadata.resource_version);
                    ApiEvent::Pod(pod.reduce())
                }
                WatchEvent::Deleted(pod) => {
                    version.clone_from(&pod.metadata.resource_version);
                    ApiEvent::Deleted { pod: pod.reduce().uid }
                }
                WatchEvent::Bookmark(bookmark) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) if status.code == 410 => return Ok(WatchEnd::Expired),
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            feed.send(Event::Api(event)).await;
        }
        Ok(WatchEnd::Resumable)
    };
    let end = time::timeout(WATCH_DEADLINE, read).await?;
    if end.is_ok() {
        earliest_renewal.await;
    }
    end
}

async fn answer(feed: &Feed, api: &Api, questions: &mut mpsc::Receiver<Asked<Question>>) {
    while let Some((asked, Question { pod, name })) = questions.recv().await {
        if let Ok(found) = api.get(&name).await {
            feed.send(Event::Api(ApiEvent::Checked { asked, pod, found: found.map(pod::Pod::reduce) })).await;
        }
    }
}
