//! What the agent knows of the past, and how far back that reaches.
#![allow(dead_code, reason = "the server is about to use it")]

use std::{
    io::{BufRead, Cursor},
    time::Duration,
};

use plegwatch_engine::{
    Finding, PodName,
    explain::{ExitView, PodExplanation},
};
use plegwatch_wire::{Match, Reach};

use crate::{clock, state::Agent};

/// Each method but `reach` may wait a few seconds for the disk, and takes the engine's lock.
pub struct Evidence<'a> {
    agent: &'a Agent,
}

impl Agent {
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence { agent: self }
    }
}

impl Evidence<'_> {
    pub fn reach(&self) -> Reach {
        Reach::default()
    }

    /// The pods that the state folder knows, none of them as present.
    pub fn pods(&self, _namespace: Option<&str>, _like: &str) -> (Vec<Match>, Reach) {
        (Vec::new(), self.reach())
    }

    pub fn explain(&self, pod: &PodName) -> (Option<PodExplanation>, Reach) {
        (self.agent.engine.lock().explain_pod(pod, clock::now()), self.reach())
    }

    /// The oldest first.
    pub fn exits(
        &self,
        namespace: Option<&str>,
        pod: Option<&PodName>,
        since: Option<Duration>,
    ) -> (Vec<ExitView>, Reach) {
        let mut exits = self.agent.engine.lock().exits(pod, since, clock::now());
        exits.retain(|exit| pod.is_some() || namespace.is_none() || exit.namespace.as_deref() == namespace);
        (exits, self.reach())
    }

    /// Open and closed, the oldest first.
    pub fn findings(&self) -> (Vec<Finding>, Reach) {
        let findings = self.agent.engine.lock().findings().into_iter().cloned().collect();
        (findings, self.reach())
    }

    /// A recording.
    pub fn history(&self, _pod: Option<&PodName>, _since: Option<Duration>) -> (impl BufRead + Send + use<>, Reach) {
        let node = self.agent.node.lock().clone();
        (Cursor::new(self.agent.bundle(&node).into_chunks().flatten().collect::<Vec<_>>()), self.reach())
    }
}
