//! A source's line to the engine and to the operator.

use std::{fmt::Display, sync::Arc};

use plegwatch_engine::{Event, Instant, Observation, Source};
use plegwatch_recording::SourceStatus;
use tokio::sync::mpsc;
use tracing::{info, warn};

use crate::{clock, state::Agent, terminal::plain};

/// A question, and when the engine put it.
pub type Asked<T> = (Instant, T);

#[derive(Clone)]
pub struct Feed {
    source: Source,
    pub agent: Arc<Agent>,
    outbox: mpsc::Sender<Observation>,
}

impl Feed {
    pub fn new(source: Source, agent: Arc<Agent>, outbox: mpsc::Sender<Observation>) -> Self {
        Self { source, agent, outbox }
    }

    /// Waits for room, so nothing is lost here.
    pub async fn send(&self, event: Event) {
        _ = self.outbox.send(Observation { at: clock::now(), event }).await;
    }

    pub async fn up(&self, detail: impl Display) {
        if let Some(detail) = self.change(true, detail).await {
            info!("{} source is up: {}", self.source, plain(&detail));
        }
    }

    /// Says why once, however often it is tried again.
    pub async fn down(&self, reason: impl Display) {
        if let Some(reason) = self.change(false, reason).await {
            warn!("{} source is down: {}", self.source, plain(&reason));
        }
    }

    /// For a source that the operator has not asked for.
    pub async fn off(&self, reason: impl Display) {
        if let Some(reason) = self.change(false, reason).await {
            info!("{} source is off: {}", self.source, plain(&reason));
        }
    }

    /// Returns the detail if it is news.
    async fn change(&self, up: bool, detail: impl Display) -> Option<String> {
        let status = SourceStatus { up, detail: format!("{detail:#}") };
        let before = self.agent.node.lock().sources.get(&self.source).cloned();
        if before.as_ref() == Some(&status) {
            return None;
        }
        if before.is_some_and(|before| before.up) != up {
            self.send(if up { Event::Up(self.source) } else { Event::Down(self.source) }).await;
            // Or the log, readiness and `plegwatch_source_up` would run ahead of `plegwatch_detector_enabled`.
            self.agent.catch_up_with(clock::now()).await;
        }
        self.agent.node.lock().sources.insert(self.source, status.clone());
        Some(status.detail)
    }
}
