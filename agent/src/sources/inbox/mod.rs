//! The driver's end of the sources: their queues, merged up to a time before which nothing is left unread.

use std::time::Duration;

use plegwatch_engine::{Event, Instant, KubeletEvent, Observation, Source};
use tokio::sync::mpsc;

use super::{
    feed::{News, Status},
    handoff,
    health::Health,
};

/// The name of the thread that reads the ring.
pub const RING: &str = "ring";

pub struct Inbox {
    news: mpsc::Receiver<(Instant, News)>,
    /// The first of the news, where it is newer than what has been read of the ring.
    held: Option<(Instant, News)>,
    ring: handoff::Receiver,
    pub health: Health,
    until: Instant,
    /// The kubelet source tells this only when it changes, and the engine forgets it while that source is down.
    unfinished: Option<Event>,
}

impl Inbox {
    pub fn new(news: mpsc::Receiver<(Instant, News)>, ring: handoff::Receiver, health: Health) -> Self {
        Self { news, held: None, ring, health, until: Instant::default(), unfinished: None }
    }

    pub fn has_backlog(&self) -> bool {
        self.ring.has_more()
    }

    pub async fn wait(&mut self, patience: Duration) {
        if self.held.is_none() {
            tokio::select! {
                Some(news) = self.news.recv() => self.held = Some(news),
                () = self.ring.wait(), if !self.health.is_stuck(RING) => {}
                () = tokio::time::sleep(patience) => {}
            }
        }
    }

    pub async fn wait_for_ring(&mut self, patience: Duration) -> bool {
        tokio::select! {
            () = self.ring.wait(), if !self.health.is_stuck(RING) => true,
            () = tokio::time::sleep(patience) => false,
        }
    }

    pub async fn drain(&mut self, now: Instant, batch: &mut Vec<Observation>) -> Instant {
        let (changes, before) = (self.health.look(now), self.until);
        let unfinished = self.unfinished.as_ref().filter(|_| changes.contains(&Event::Up(Source::Kubelet))).cloned();
        // A source goes down before the engine moves on without it.
        batch.extend(changes.into_iter().chain(unfinished).map(|event| Observation { at: before, event }));
        // With the ring's sources down, the others need not wait for it.
        let read = if self.health.is_stuck(RING) { now } else { self.ring.drain(now, batch).await };
        self.until = before.max(read);
        while let Some((at, news)) = self.held.take().or_else(|| self.news.try_recv().ok()) {
            if at > self.until {
                self.held = Some((at, news));
                break;
            }
            match &news {
                News::Event(event @ Event::Kubelet(KubeletEvent::Unfinished { .. })) => {
                    self.unfinished = Some(event.clone())
                }
                News::Status(Source::Kubelet, Status::Down(_)) => self.unfinished = None,
                _ => {}
            }
            batch.extend(match news {
                News::Event(event) => Some(Observation { at, event }),
                // Never dated before a change that it follows.
                News::Status(source, status) => {
                    self.health.hear(source, status).map(|event| Observation { at: at.max(before), event })
                }
            });
        }
        self.until
    }
}

#[cfg(test)]
mod tests;
