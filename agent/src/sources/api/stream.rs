//! One listing of the node's pods, and the watch that goes on from it.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use futures_util::TryStreamExt as _;
use kube::core::WatchEvent;
use plegwatch_engine::{ApiEvent, Event};
use tokio::time;

use super::{Api, pod, rest};
use crate::{apiserver::status_code, sources::feed::Feed};

/// Keeps a watch that ends at once from being opened in a tight loop.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// The server ends each watch after 290 s, so one that lasts this long is a dead connection.
const WATCH_DEADLINE: Duration = Duration::from_secs(310);

/// Any version will do, so the server answers from its cache and not from etcd.
pub const ANY_VERSION: &str = "0";

pub async fn follow(feed: &Feed, api: &Api, version: &mut String) -> Result<()> {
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
        if status_code(error) == Some(504) {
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
    let earliest_renewal = time::sleep(SHORTEST_WATCH);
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
