//! The kubelet's podresources API, called only when the engine asks.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow};
use plegwatch_engine::{Event, Holding, PodName};
use tokio::sync::{mpsc, watch};

use super::{
    feed::{Asked, Feed},
    grpc,
    host::Host,
};

#[expect(unused_qualifications, clippy::allow_attributes_without_reason, reason = "generated code")]
mod v1 {
    tonic::include_proto!("v1");
}

const RETRY: Duration = Duration::from_secs(2);

/// Each has a CPU or a block of memory to itself, so no machine has more.
const MAX_HOLDINGS: usize = 4096;

pub async fn watch(
    feed: Feed,
    mut host: watch::Receiver<Host>,
    chosen: Option<PathBuf>,
    mut questions: mpsc::Receiver<Asked<()>>,
) {
    loop {
        let current = host.borrow_and_update().clone();
        let socket = match reach(&current, chosen.as_deref()).await {
            Ok(socket) => socket,
            Err(error) => {
                // With no kubelet there is no socket, and that has been reported already.
                if current.kubelet.is_some() {
                    feed.down(error).await
                } else {
                    feed.off("there is no kubelet").await
                }
                tokio::time::sleep(RETRY).await;
                continue;
            }
        };
        feed.up(socket.display()).await;
        tokio::select! {
            Ok(()) = host.changed() => {}
            Some((asked, ())) = questions.recv() => match list(&current, &socket).await {
                Ok(holdings) => feed.send(Event::PodResources { asked, holdings }).await,
                Err(error) => {
                    feed.down(error.context("cannot list pod resources")).await;
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }
}

/// Connects and hangs up: every call counts against a limit that all of the kubelet's clients share.
pub async fn reach(host: &Host, chosen: Option<&Path>) -> Result<PathBuf> {
    let root = host.settings.as_ref().map_or(Path::new("/var/lib/kubelet"), |settings| &settings.root_dir);
    let socket = chosen.map_or_else(|| root.join("pod-resources/kubelet.sock"), Path::to_owned);
    match grpc::dial(host, &socket).await {
        Ok(_) => Ok(socket),
        Err(error) => Err(anyhow!(
            "cannot reach {}: {error}. If it is elsewhere, name it with --pod-resources-socket",
            socket.display()
        )),
    }
}

async fn list(host: &Host, socket: &Path) -> Result<Vec<Holding>> {
    let holding = |pod: v1::Pod| Holding {
        cpus: pod.containers.iter().flat_map(|container| &container.cpu_ids).copied().collect(),
        memory_bytes: pod
            .containers
            .iter()
            .flat_map(|container| &container.memory)
            .fold(0, |sum, block| block.size.saturating_add(sum)),
        pod: PodName { namespace: pod.namespace, name: pod.name },
    };
    let mut holdings = Vec::new();
    let take = |pod| {
        let held = Some(holding(pod)).filter(|held| !held.cpus.is_empty() || held.memory_bytes > 0);
        holdings.extend(held.filter(|_| holdings.len() < MAX_HOLDINGS));
    };
    grpc::each_item(
        &grpc::connect(host, socket).await?.channel,
        "/v1.PodResourcesLister/List",
        &v1::ListRequest {},
        take,
    )
    .await?;
    Ok(holdings)
}
