//! `plegwatch clear-conditions`: removes what agents that could not stop cleanly have left on their nodes.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use kube::{
    api::ListParams,
    core::{ListMeta, Request},
};
use serde::Deserialize;
use tokio::{runtime, time::timeout};

use super::{
    DEADLINE, patch,
    plan::{Change, is_ours},
};
use crate::{
    apiserver::{self, Streamed},
    cli::NodeOptions,
    sources::api::Node,
};

const PAGE_ITEMS: u32 = 50;

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Vec<Node>,
}

pub fn clear_all(options: &NodeOptions) -> Result<ExitCode> {
    let cleared = runtime::Builder::new_current_thread().enable_all().build()?.block_on(clear(options));
    let cleared =
        cleared.context("cannot clear the conditions, which takes `list` on nodes and `patch` on nodes/status")?;
    eprintln!("Nodes that had a condition of plegwatch's, and now have none: {cleared}");
    Ok(ExitCode::SUCCESS)
}

async fn clear(options: &NodeOptions) -> Result<usize> {
    let client = apiserver::required_client(options).await?;
    let (mut params, mut cleared) = (ListParams::default().limit(PAGE_ITEMS), 0);
    loop {
        let mut request = Request::new("/api/v1/nodes").list(&params)?;
        request.extensions_mut().insert(Streamed);
        let page: Page =
            timeout(DEADLINE, client.request(request)).await.context("the API server does not answer")??;
        for node in page.items {
            let ours = node.reduce().conditions.into_iter().filter(is_ours);
            let removals: Vec<_> = ours.map(|condition| Change::Remove(condition.name)).collect();
            if !removals.is_empty() {
                patch(&client, &node.metadata.name, &removals).await?;
                cleared += 1;
            }
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(cleared);
        }
    }
}
