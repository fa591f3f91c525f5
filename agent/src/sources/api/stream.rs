//! The watch on the node's pods. It resumes where it stopped, and lists only where the server cannot do that.
//!
//! When a server can, and when it sends a bookmark, is in `getAllEventsSinceLocked` and `nextBookmarkTime` of
//! <https://github.com/kubernetes/apiserver/tree/release-1.34/pkg/storage/cacher>.

use std::{cell::RefCell, io, mem, time::Duration};

use anyhow::{Result, anyhow};
use kube::core::WatchEvent;
use plegwatch_engine::Event;
use tokio::time::{self, Instant};
use tracing::debug;

use super::{
    Api,
    pod::Pod,
    reply,
    view::{ANY_VERSION, View},
};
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

pub struct Watch<'a> {
    view: &'a RefCell<View>,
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

impl<'a> Watch<'a> {
    pub fn new(view: &'a RefCell<View>) -> Self {
        Self { view, last_cut_after: None }
    }

    /// Returns only to fail. The source is up only once nothing is left to catch up on.
    pub async fn follow(&mut self, feed: &Feed, api: &Api) -> Result<()> {
        if !self.resume(api).await? {
            self.list(api).await?;
        }
        let listing = self.view.borrow_mut().as_listing();
        for event in listing {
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
        if self.view.borrow().node.as_ref() != Some(&api.node) {
            return Ok(false);
        }
        match self.catch_up(api).await {
            Err(error) if matches!(status_code(&error), Some(GONE | TOO_NEW)) => Ok(false),
            outcome => outcome,
        }
    }

    async fn catch_up(&mut self, api: &Api) -> Result<bool> {
        for _ in 0..CATCH_UP_TRIES {
            let before = self.version();
            match self.read(api, None).await? {
                End::Bookmark => return Ok(true),
                End::Cut { cause, .. } => return Err(cause),
                // A watch is as silent on a server that lags, or whose etcd was restored from a backup.
                End::OnTime if self.version() == before => return api.reach(&before).await.map(|()| true),
                End::OnTime => {}
            }
        }
        Ok(false)
    }

    /// Asks for nothing older than what was seen, or a lagging server would make statuses seem to go backwards.
    async fn list(&mut self, api: &Api) -> Result<()> {
        self.view.borrow_mut().node = None;
        let mut listed = View::default();
        let version = api.list(&self.version(), None, |pod| listed.add(pod)).await.inspect_err(|error| {
            // A cluster that was restored from a backup never reaches that version again.
            if status_code(error) == Some(TOO_NEW) {
                self.view.borrow_mut().version = ANY_VERSION.to_owned();
            }
        })?;
        (listed.version, listed.node) = (version, Some(api.node.clone()));
        let mut view = self.view.borrow_mut();
        let earlier = mem::replace(&mut *view, listed);
        view.succeed(earlier);
        Ok(())
    }

    fn version(&self) -> String {
        self.view.borrow().version.clone()
    }

    /// One watch. Without a feed it only catches up, and ends at the first bookmark.
    async fn read(&mut self, api: &Api, feed: Option<&Feed>) -> Result<End> {
        let (lasting, began) = (if feed.is_some() { WATCH } else { CATCH_UP }, Instant::now());
        let mut lines = api.watch(&self.version(), lasting).await?;
        loop {
            let waiting_since = Instant::now();
            let cut = |cause| Ok(End::Cut { silent_for: waiting_since.elapsed(), cause });
            let event = match time::timeout_at(began + lasting + OVERDUE, reply::line(&mut lines)).await? {
                Ok(Some(line)) => reply::parse::<WatchEvent<Pod>>(&line)?,
                Ok(None) if began.elapsed() + SLACK >= lasting => return Ok(End::OnTime),
                Ok(None) => return cut(anyhow!("the server has ended the watch, as it does when it stops")),
                Err(error) if error.is::<io::Error>() => return cut(error),
                Err(error) => return Err(error),
            };
            let change = match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => self.view.borrow_mut().put(pod)?,
                WatchEvent::Deleted(pod) => self.view.borrow_mut().remove(pod),
                WatchEvent::Bookmark(bookmark) => {
                    self.view.borrow_mut().version = bookmark.metadata.resource_version;
                    debug!("the watch has a bookmark at version {}", self.version());
                    match feed {
                        Some(_) => continue,
                        None => return Ok(End::Bookmark),
                    }
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            if let Some(feed) = feed {
                let set_aside = self.view.borrow_mut().take_set_aside();
                for event in change.into_iter().chain(set_aside) {
                    feed.send(Event::Api(event)).await;
                }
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
        let view = RefCell::default();
        let mut watch = Watch::new(&view);
        let cuts = [0.0, 0.0, 35.0, 35.2, 3.0, 34.9, 50.0, 20.0].map(Duration::from_secs_f64);
        let renewed = cuts.map(|silent_for| watch.is_idle_timeout(silent_for));
        assert_eq!(renewed, [false, false, false, true, false, true, false, false]);
    }
}
