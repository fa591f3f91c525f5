//! Loads the kernel programs, as often as it takes, and then reads their ring.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use tokio::sync::watch;

use super::{
    feed::Feed,
    handoff,
    host::Host,
    kernel::{Layout, Tracker},
    kubelet::Probed,
    ring::Ring,
};
use crate::{
    bpf::{Bpf, Loader},
    cli::{NodeOptions, Sizes},
    state::Agent,
};

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// Each retry parses the kernel's BTF, and most failures last.
const SLOWEST_RETRY: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Loaded {
    pub bpf: Arc<Bpf>,
    /// Without the kernel's layout, the kubelet can still be probed.
    pub tracker: Result<Arc<Tracker>, String>,
}

/// `None` until the first attempt has ended.
pub type Outcome = Option<Result<Loaded, String>>;

pub struct Loading {
    pub agent: Arc<Agent>,
    pub node: NodeOptions,
    pub sizes: Sizes,
    pub host: watch::Receiver<Host>,
    pub probed: Probed,
    pub outcome: watch::Sender<Outcome>,
}

impl Loading {
    pub async fn run(self, loader: Loader, readings: handoff::Sender) {
        let (mut loader, mut retry) = (Some(loader), FIRST_RETRY);
        loop {
            match self.load(loader.take(), &readings) {
                Ok((loaded, ring)) => {
                    self.outcome.send_replace(Some(Ok(loaded)));
                    return ring.read_into(&readings).await;
                }
                Err(error) => self.outcome.send_replace(Some(Err(format!("{error:#}")))),
            };
            tokio::time::sleep(retry).await;
            retry = (retry * 2).min(SLOWEST_RETRY);
        }
    }

    fn load(&self, loader: Option<Loader>, readings: &handoff::Sender) -> Result<(Loaded, Ring)> {
        let layout = Layout::discover(&self.node).map_err(|error| format!("{error:#}"));
        let loader = loader.map_or_else(Loader::new, Ok)?;
        let (bpf, buffer) = Bpf::load(loader, layout.as_ref().ok().map(Layout::globals), self.sizes)?;
        let bpf = Arc::new(bpf);
        let tracker = layout.map(|layout| Arc::new(Tracker::new(layout, Arc::clone(&bpf), self.host.clone())));
        let cannot = "cannot read the ring buffer";
        let ring =
            Ring::new(buffer, Arc::clone(&bpf), tracker.clone().ok(), self.probed.clone(), Arc::clone(&self.agent))
                .context(cannot)?;
        readings.connect(ring.descriptor().context(cannot)?);
        Ok((Loaded { bpf, tracker }, ring))
    }
}

/// The outcome of the first attempt, or of a later one.
pub async fn first(outcome: &mut watch::Receiver<Outcome>) -> Result<Loaded, String> {
    let ended = outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
    ended.unwrap_or_else(|| Err("the programs were never loaded".into()))
}

/// Keeps the source down, with the latest reason, until the programs are loaded.
pub async fn success(outcome: &mut watch::Receiver<Outcome>, feed: Option<&Feed>) -> Loaded {
    loop {
        match (first(outcome).await, feed) {
            (Ok(loaded), _) => return loaded,
            (Err(reason), Some(feed)) => feed.down(reason).await,
            (Err(_), None) => {}
        }
        if outcome.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
