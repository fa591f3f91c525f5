//! The watch on this node's own object. Without the right to read it, the pods are watched all the same.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use plegwatch_answers::terminal::plain;
use plegwatch_engine::{ApiEvent, ApiNode, Event, NodeCondition, NodeReading};
use plegwatch_wire::without_credentials;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::warn;

use super::{
    Api, reply,
    text::{bounded, time},
};
use crate::{
    apiserver::{Backoff, retry_after, status_code},
    sources::feed::Feed,
};

/// Long, so that it adds next to nothing to the requests of the pods' watch.
const WATCH: Duration = Duration::from_secs(1800);
const OVERDUE: Duration = Duration::from_secs(20);
/// A watch begins with the object as it is, if there is one.
const FIRST_LINE: Duration = Duration::from_secs(5);
const RETRY_WHEN_FORBIDDEN: Duration = Duration::from_secs(120);
const MAX_CONDITIONS: usize = 32;

#[derive(Deserialize)]
struct Change {
    r#type: String,
    object: Node,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Metadata,
    spec: Spec,
    /// An error's is a word.
    status: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    creation_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
}

impl Node {
    pub fn reduce(&self) -> ApiNode {
        let conditions = self.status["conditions"].as_array().into_iter().flatten().map(|condition| {
            let text = |key| bounded(&without_credentials(condition[key].as_str().unwrap_or_default()));
            let since = time(Some(&text("lastTransitionTime")));
            NodeCondition {
                name: text("type"),
                status: text("status"),
                reason: text("reason"),
                message: text("message"),
                since,
            }
        });
        ApiNode {
            created_at: time(self.metadata.creation_timestamp.as_ref()),
            is_cordoned: self.spec.unschedulable,
            conditions: conditions.take(MAX_CONDITIONS).collect(),
        }
    }
}

pub async fn follow(feed: &Feed, api: &Api) -> Infallible {
    let (mut backoff, mut teller) = (Backoff::default(), Teller { feed, told: None });
    let mut has_warned = false;
    loop {
        let began = Instant::now();
        let outcome = watch(api, &mut teller).await;
        if began.elapsed() > OVERDUE {
            backoff = Backoff::default();
            // It has run out, or a load balancer has cut it. If the server has gone, the pods' watch tells.
            sleep(Duration::from_secs(1)).await;
            continue;
        }
        teller.tell(NodeReading::Unreadable).await;
        let is_forbidden = outcome.as_ref().is_err_and(|error| status_code(error) == Some(403));
        if is_forbidden && !std::mem::replace(&mut has_warned, true) {
            warn!(
                "cannot watch node {}, so its conditions stay unknown: grant get and watch on nodes",
                plain(&api.node)
            );
        }
        let least = if is_forbidden {
            RETRY_WHEN_FORBIDDEN
        } else {
            outcome.err().map(|error| retry_after(&error)).unwrap_or_default()
        };
        sleep(backoff.after_failure(least)).await;
    }
}

async fn watch(api: &Api, teller: &mut Teller<'_>) -> Result<()> {
    let (mut lines, ends) = (api.watch_node(WATCH).await?, Instant::now() + WATCH + OVERDUE);
    if timeout(FIRST_LINE, futures_util::AsyncBufReadExt::fill_buf(&mut lines)).await.is_err() {
        let found = api.get_node::<Node>().await?;
        teller.tell(found.map_or(NodeReading::Absent, |node| NodeReading::Found(node.reduce()))).await;
    }
    while let Some(line) = timeout_at(ends, reply::line(&mut lines)).await?? {
        let Change { r#type, object } = reply::parse(&line)?;
        match r#type.as_str() {
            "ADDED" | "MODIFIED" => teller.tell(NodeReading::Found(object.reduce())).await,
            "DELETED" => teller.tell(NodeReading::Absent).await,
            _ => break,
        }
    }
    Ok(())
}

/// Most changes of the object are to nothing that is read.
struct Teller<'a> {
    feed: &'a Feed,
    told: Option<NodeReading>,
}

impl Teller<'_> {
    async fn tell(&mut self, reading: NodeReading) {
        if self.told.replace(reading.clone()).as_ref() != Some(&reading) {
            self.feed.send(Event::Api(ApiEvent::Node(reading))).await;
        }
    }
}
