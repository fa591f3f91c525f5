//! Conditions on the Node, for repair systems. A wrong one destroys a machine.

mod clear;
mod plan;

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use hyper::{Request, header};
use kube::Client;
use plegwatch_answers::terminal::plain;
use plegwatch_engine::Daemon;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time};
use tracing::{info, warn};

pub use self::clear::clear_all;
use self::plan::{Change, Planner, Slot};
use crate::{
    apiserver::{self, ApiServer, Backoff},
    cli::{ConditionOptions, NodeOptions, RunOptions},
    clock,
    state::Agent,
    worker,
};

const LOOK_EVERY: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(10);

/// Removes them as `stopped` ends, and then ends what it returns.
pub fn start(
    agent: &Arc<Agent>,
    options: &RunOptions,
    stopped: oneshot::Receiver<()>,
) -> io::Result<oneshot::Receiver<()>> {
    let ConditionOptions { runtime_condition, kubelet_condition, conditions_after, .. } = options.conditions.clone();
    let slots = [Slot::new(Daemon::Runtime, runtime_condition), Slot::new(Daemon::Kubelet, kubelet_condition)];
    let planner = Planner::new(slots, conditions_after, options.stale_after, clock::now());
    let mut writer = Writer { agent: Arc::clone(agent), options: options.node.clone(), client: None, planner };
    let (done, finished) = oneshot::channel();
    worker::spawn("conditions", move || async move {
        tokio::select! {
            () = writer.keep_current() => {}
            _ = stopped => writer.leave().await,
        }
        _ = done.send(());
    })?;
    Ok(finished)
}

pub fn check(options: &RunOptions) -> Result<()> {
    let ConditionOptions { node_conditions, runtime_condition, kubelet_condition, .. } = &options.conditions;
    ensure!(
        !node_conditions || runtime_condition != kubelet_condition,
        "--runtime-condition and --kubelet-condition must differ"
    );
    ensure!(!node_conditions || !options.node.no_api, "--node-conditions needs the API: leave out --no-api");
    Ok(())
}

struct Writer {
    agent: Arc<Agent>,
    options: NodeOptions,
    /// Made anew after a failure, since the credentials may have been replaced.
    client: Option<Client>,
    planner: Planner,
}

impl Writer {
    async fn keep_current(&mut self) {
        if let Ok(None) = ApiServer::connect(&self.options).await {
            return warn!("cannot set node conditions: {}", apiserver::why_off(&self.options));
        }
        let mut backoff = None;
        loop {
            time::sleep(LOOK_EVERY).await;
            let changes = self.planner.changes(&self.agent.engine.lock(), clock::now());
            match self.write(&changes).await {
                Ok(()) => backoff = None,
                Err(error) => {
                    if backoff.is_none() {
                        let remedy =
                            "The agent needs `patch` on `nodes/status`, as the chart's nodeConditions.enabled grants";
                        warn!("cannot change the node's conditions: {}. {remedy}", plain(&format!("{error:#}")));
                    }
                    let wait =
                        backoff.get_or_insert_with(Backoff::default).after_failure(apiserver::retry_after(&error));
                    time::sleep(wait).await;
                }
            }
        }
    }

    async fn leave(&mut self) {
        let changes = self.planner.removals(&self.agent.engine.lock());
        if let Err(error) = self.write(&changes).await {
            warn!(
                "cannot remove the node's conditions: {}. `plegwatch clear-conditions` does",
                plain(&format!("{error:#}"))
            );
        }
    }

    async fn write(&mut self, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let client = match self.client.take() {
            Some(client) => client,
            None => apiserver::required_client(&self.options).await?,
        };
        let node = self.agent.node.lock().name.clone();
        self.planner.is_about_to_write(changes);
        patch(&client, &node, changes).await?;
        self.planner.has_written(changes, clock::now());
        self.client = Some(client);
        changes.iter().for_each(|change| info!("{}", plain(&change.to_string())));
        Ok(())
    }
}

/// The server merges conditions by their type, so no other is touched.
async fn patch(client: &Client, node: &str, changes: &[Change]) -> Result<()> {
    ensure!(apiserver::is_name(node), "no node can be called {node:?}");
    let conditions: Vec<Value> = changes.iter().map(|change| change.as_patch(clock::wall())).collect();
    let request = Request::patch(format!("/api/v1/nodes/{node}/status"))
        .header(header::CONTENT_TYPE, "application/strategic-merge-patch+json")
        .body(json!({ "status": { "conditions": conditions } }).to_string().into_bytes())?;
    time::timeout(DEADLINE, client.request::<IgnoredAny>(request))
        .await
        .context("the API server does not answer")??;
    Ok(())
}
