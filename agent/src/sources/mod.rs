//! Where observations come from. Each source may be missing, and may come and go, while the rest go on.

pub mod api;
mod feed;
mod frame;
mod grpc;
pub mod host;
pub mod kernel;
pub mod kubelet;
pub mod podresources;
pub mod procfs;
mod readiness;
mod ring;
mod rootfs;
pub mod runtime;
mod settings;

use std::{future, sync::Arc, time::Duration};

use plegwatch_engine::{Observation, Query, Source};
use tokio::{
    sync::{mpsc, watch},
    task::spawn_blocking,
};

use self::{
    feed::{Asked, Feed},
    ring::Ring,
};
use crate::{
    bpf::{Bpf, Loader},
    cli::RunOptions,
    clock,
    state::{Agent, Stage},
};

const QUEUE: usize = 1024;

pub struct Sources {
    agent: Arc<Agent>,
    inbox: mpsc::Receiver<Observation>,
    ring: Option<Ring>,
    kernel: mpsc::Sender<Asked<kernel::Question>>,
    runtime: mpsc::Sender<Asked<runtime::Question>>,
    api: mpsc::Sender<Asked<api::Question>>,
    pod_resources: mpsc::Sender<Asked<()>>,
}

pub async fn start(agent: &Arc<Agent>, options: &RunOptions, loader: Loader) -> Sources {
    let node = &options.node;
    let (outbox, inbox) = mpsc::channel(QUEUE);
    let feed = |source| Feed::new(source, Arc::clone(agent), outbox.clone());
    let (kernel, kernel_questions) = mpsc::channel(QUEUE);
    let (runtime, runtime_questions) = mpsc::channel(QUEUE);
    let (api, api_questions) = mpsc::channel(QUEUE);
    let (pod_resources, pod_resources_questions) = mpsc::channel(1);

    let mut finder = kubelet::Finder::new(node.kubelet_binary.clone());
    let search = spawn_blocking(move || finder.find());
    let layout = kernel::Layout::discover(node);
    let (bpf, ring) = match Bpf::load(loader, layout.as_ref().ok().map(kernel::Layout::globals), options.sizes) {
        Ok((bpf, ring)) => (Ok(Arc::new(bpf)), Some(ring)),
        Err(error) => (Err(format!("{error:#}")), None),
    };
    let found = search.await.ok().flatten();
    let (host_updates, host) = watch::channel(found.as_ref().map(kubelet::Process::host).unwrap_or_default());
    let tracker = layout
        .map_err(|error| format!("{error:#}"))
        .and_then(|layout| Ok(Arc::new(kernel::Tracker::new(layout, bpf.clone()?, host.clone()))));
    let probed = kubelet::Probed::default();
    let ring = bpf
        .clone()
        .ok()
        .zip(ring)
        .and_then(|(bpf, ring)| Ring::new(ring, bpf, tracker.clone().ok(), probed.clone(), Arc::clone(agent)).ok());

    tokio::spawn(kubelet::watch(feed(Source::Kubelet), bpf, probed, node.kubelet_binary.clone(), found, host_updates));
    tokio::spawn(runtime::watch(
        feed(Source::Runtime),
        host.clone(),
        node.cri_socket.clone(),
        options.cri_events,
        runtime_questions,
    ));
    tokio::spawn(api::start(feed(Source::Api), host.clone(), node.clone(), api_questions));
    tokio::spawn(podresources::watch(
        feed(Source::PodResources),
        host.clone(),
        node.pod_resources_socket.clone(),
        pod_resources_questions,
    ));
    // Last, since it holds this thread while the kernel verifies its programs, and the others can work meanwhile.
    tokio::spawn(kernel::watch(feed(Source::Kernel), tracker, host, kernel_questions));
    Sources { agent: Arc::clone(agent), inbox, ring, kernel, runtime, api, pod_resources }
}

impl Sources {
    /// Returns when there is something to drain, or after `patience`.
    pub async fn wait(&mut self, patience: Duration) -> Option<Observation> {
        let ring = async {
            match &mut self.ring {
                Some(ring) => ring.readable().await,
                None => future::pending().await,
            }
        };
        tokio::select! {
            Some(observation) = self.inbox.recv() => Some(observation),
            () = ring => None,
            () = tokio::time::sleep(patience) => None,
        }
    }

    /// The last drain left records in the ring.
    pub fn has_backlog(&self) -> bool {
        self.ring.as_ref().is_some_and(Ring::has_more)
    }

    pub fn drain(&mut self, batch: &mut Vec<Observation>) {
        // The ring goes last, so that whatever the kernel saw before a queued answer is in the same batch.
        batch.extend(std::iter::from_fn(|| self.inbox.try_recv().ok()));
        if let Some(ring) = &mut self.ring {
            ring.drain(batch);
        }
    }

    pub fn ask(&self, query: Query) {
        let asked = clock::now();
        let queued = match query {
            Query::Kernel { id, .. } => self.kernel.try_send((asked, kernel::Question::Presence(id))).is_ok(),
            Query::Inspect(id) => self.kernel.try_send((asked, kernel::Question::Scene(id))).is_ok(),
            Query::Runtime { id, may_be_sandbox } => {
                self.runtime.try_send((asked, runtime::Question { id, may_be_sandbox })).is_ok()
            }
            Query::Api { pod, name } => self.api.try_send((asked, api::Question { pod, name })).is_ok(),
            Query::InspectPod(_) | Query::Stack(_) => false,
            Query::PodResources => self.pod_resources.try_send((asked, ())).is_ok(),
        };
        if !queued {
            self.agent.lost(Stage::QueryQueue, 1);
        }
    }
}
