//! A source's line to the engine and to the operator.

use std::{fmt::Display, sync::Arc};

use parking_lot::Mutex;
use plegwatch_engine::{Event, Instant, Source};
use plegwatch_wire::without_credentials;
use tokio::sync::mpsc;

use crate::{clock, state::Agent};

/// A question, and when the engine put it.
pub type Asked<T> = (Instant, T);

#[expect(clippy::large_enum_variant, reason = "nearly all news is the large one")]
pub enum News {
    Event(Event),
    Status(Source, Status),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Up(String),
    Down(String),
    /// The operator has not asked for it.
    Off(String),
}

#[derive(Clone)]
pub struct Feed {
    source: Source,
    pub agent: Arc<Agent>,
    outbox: mpsc::Sender<(Instant, News)>,
    told: Arc<Mutex<Option<Status>>>,
}

impl Feed {
    pub fn new(source: Source, agent: Arc<Agent>, outbox: mpsc::Sender<(Instant, News)>) -> Self {
        Self { source, agent, outbox, told: Arc::default() }
    }

    /// Waits for room, so nothing is lost here.
    pub async fn send(&self, event: Event) {
        _ = self.outbox.send((clock::now(), News::Event(event))).await;
    }

    pub async fn up(&self, detail: impl Display) {
        self.tell(Status::Up(without_credentials(&format!("{detail:#}")))).await;
    }

    /// Says why once, however often it is tried again.
    pub async fn down(&self, reason: impl Display) {
        self.tell(Status::Down(without_credentials(&format!("{reason:#}")))).await;
    }

    pub async fn off(&self, reason: impl Display) {
        self.tell(Status::Off(without_credentials(&format!("{reason:#}")))).await;
    }

    async fn tell(&self, status: Status) {
        // Room comes first, so that a call that is cancelled leaves nothing marked as told.
        let Ok(room) = self.outbox.reserve().await else { return };
        if self.told.lock().replace(status.clone()).as_ref() != Some(&status) {
            room.send((clock::now(), News::Status(self.source, status)));
        }
    }
}
