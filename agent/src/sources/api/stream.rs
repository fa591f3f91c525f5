//! The watch on the node's pods. It resumes where it stopped, and lists only where the server cannot do that.
//!
//! When a server can, and when it sends a bookmark, is in `getAllEventsSinceLocked` and `nextBookmarkTime` of
//! <https://github.com/kubernetes/apiserver/tree/release-1.34/pkg/storage/cacher>.

use std::{pin::pin, time::Duration};

use anyhow::{Result, anyhow};
use futures_util::TryStreamExt as _;
use kube::core::WatchEvent;
use plegwatch_engine::Event;
use tokio::time::{self, Instant};
use tracing::debug;

use super::{Api, view::View};
use crate::{apiserver::status_code, sources::feed::Feed};

const WATCH: Duration = Duration::from_secs(290);

/// The server sends a bookmark 2 s before a watch's end, behind all that was missed.
const CATCH_UP: Duration = Duration::from_secs(4);

/// A server with no watch cache sends no bookmarks, and a busy node never has a quiet moment.
const CATCH_UP_TRIES: usize = 3;

/// A watch that outlasts its time by this much is a dead connection.
const OVERDUE: Duration = Duration::from_secs(20);

/// Two machines' measures of one duration differ by less.
const SLACK: Duration = Duration::from_secs(1);

/// No proxy closes idle connections sooner.
const SHORTEST_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// The version is no longer kept, or the server has not reached it.
const GONE: u16 = 410;
const TOO_NEW: u16 = 504;

#[derive(Default)]
pub struct Watch {
    view: View,
    /// How long the last watch that was cut short had been silent.
    last_cut_after: Option<Duration>,
}

enum End {
    /// It has lasted as long as was asked.
    OnTime,
    Bookmark,
    Cut {
        silent_for: Duration,
        cause: anyhow::Error,
    },
}

impl Watch {
    /// Returns only to fail. The source is up only once nothing is left to catch up on.
    pub async fn follow(&mut self, feed: &Feed, api: &Api) -> Result<()> {
        if !self.resume(api).await? {
            self.list(api).await?;
        }
        for event in self.view.as_listing() {
            feed.send(Event::Api(event)).await;
        }
        feed.up(api).await;
        loop {
            // A server that stops ends every agent's watch at once, so their return has to be spread like a retry.
            if let End::Cut { silent_for, cause } = self.read(api, Some(feed)).await?
                && !self.is_idle_timeout(silent_for)
            {
                return Err(cause);
            }
        }
    }

    /// Returns whether the view is up to date.
    async fn resume(&mut self, api: &Api) -> Result<bool> {
        if self.view.node.as_ref() != Some(&api.node) {
            return Ok(false);
        }
        match self.catch_up(api).await {
            Err(error) if matches!(status_code(&error), Some(GONE | TOO_NEW)) => Ok(false),
            outcome => outcome,
        }
    }

    async fn catch_up(&mut self, api: &Api) -> Result<bool> {
        for _ in 0..CATCH_UP_TRIES {
            let before = self.view.version.clone();
            match self.read(api, None).await? {
                End::Bookmark => return Ok(true),
                End::Cut { cause, .. } => return Err(cause),
                // A watch is as silent on a server that lags, or whose etcd was restored from a backup.
                End::OnTime if self.view.version == before => return api.reach(&before).await.map(|()| true),
                End::OnTime => {}
            }
        }
        Ok(false)
    }

    /// Asks for nothing older than what was seen, or a lagging server would make statuses seem to go backwards.
    async fn list(&mut self, api: &Api) -> Result<()> {
        self.view.node = None;
        let listing = api.list(&self.view.version).await.inspect_err(|error| {
            // A cluster that was restored from a backup never reaches that version again.
            if status_code(error) == Some(TOO_NEW) {
                self.view = View::default();
            }
        })?;
        self.view = View::of(&api.node, listing);
        Ok(())
    }

    /// One watch. Without a feed it only catches up, and ends at the first bookmark.
    async fn read(&mut self, api: &Api, feed: Option<&Feed>) -> Result<End> {
        let (lasting, began) = (if feed.is_some() { WATCH } else { CATCH_UP }, Instant::now());
        let mut events = pin!(api.watch(&self.view.version, lasting).await?);
        loop {
            let waiting_since = Instant::now();
            let cut = |cause| Ok(End::Cut { silent_for: waiting_since.elapsed(), cause });
            let change = match time::timeout_at(began + lasting + OVERDUE, events.try_next()).await? {
                Ok(Some(WatchEvent::Added(pod) | WatchEvent::Modified(pod))) => self.view.put(pod),
                Ok(Some(WatchEvent::Deleted(pod))) => self.view.remove(pod),
                Ok(Some(WatchEvent::Bookmark(bookmark))) => {
                    self.view.version = bookmark.metadata.resource_version;
                    debug!("the watch has a bookmark at version {}", self.view.version);
                    match feed {
                        Some(_) => continue,
                        None => return Ok(End::Bookmark),
                    }
                }
                Ok(Some(WatchEvent::Error(status))) => return Err(kube::Error::Api(status).into()),
                Ok(None) if began.elapsed() + SLACK >= lasting => return Ok(End::OnTime),
                Ok(None) => return cut(anyhow!("the server has ended the watch, as it does when it stops")),
                Err(error @ kube::Error::ReadEvents(_)) => return cut(error.into()),
                Err(error) => return Err(error.into()),
            };
            if let Some(feed) = feed {
                feed.send(Event::Api(change)).await;
            }
        }
    }

    /// A load balancer cuts each idle connection after the same silence. To wait each time would blind a quiet node.
    fn is_idle_timeout(&mut self, silent_for: Duration) -> bool {
        silent_for >= SHORTEST_IDLE_TIMEOUT
            && self.last_cut_after.replace(silent_for).is_some_and(|last| last.abs_diff(silent_for) < SLACK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cuts_after_the_same_long_silence_are_renewed_at_once() {
        let mut watch = Watch::default();
        let cuts = [0.0, 0.0, 35.0, 35.2, 3.0, 34.9, 50.0, 20.0].map(Duration::from_secs_f64);
        let renewed = cuts.map(|silent_for| watch.is_idle_timeout(silent_for));
        assert_eq!(renewed, [false, false, false, true, false, true, false, false]);
    }
}
