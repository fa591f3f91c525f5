//! Starts each source on a thread of its own.

use std::{
    io,
    sync::{Arc, mpsc as sync},
    time::Duration,
};

use plegwatch_engine::{Goroutine, Instant, Source};
use tokio::sync::{mpsc, watch};

use super::{
    api,
    feed::{Feed, News},
    handoff,
    health::{Health, Watched},
    host::Host,
    inbox::{Inbox, RING},
    kernel, kubelet,
    live::{LiveSources, Questions},
    loading::{self, Loading, Outcome},
    podresources, runtime,
};
use crate::{bpf::Loader, cli::RunOptions, state::Agent, worker};

const QUEUE: usize = 1024;

/// The kubelet's settings say where the other sources are. Without them, the usual places are tried.
const SEARCH_DEADLINE: Duration = Duration::from_secs(10);

/// Returns once the kubelet has been looked for, and the node has its name.
pub fn start(agent: &Arc<Agent>, options: &RunOptions, loader: Loader) -> io::Result<LiveSources> {
    let (outbox, news) = mpsc::channel(QUEUE);
    let (host_updates, host) = watch::channel(Host::default());
    let (outcome, loaded) = watch::channel(None);
    let (reader, readings) = handoff::channel();
    let probed = kubelet::Probed::default();
    let mut starter = Starter { agent, options, outbox, host: host.clone(), loaded, threads: Vec::new() };

    let (node, sizes) = (options.node.clone(), options.sizes);
    let loading = Loading { agent: Arc::clone(agent), node, sizes, host, probed: probed.clone(), outcome };
    let ring = worker::spawn(RING, move || loading.run(loader, reader))?;
    starter.threads.push(Watched::new(RING, ring, &[Source::Kernel, Source::Kubelet]));
    let kubelet = starter.kubelet(probed, host_updates)?;
    agent.node.lock().name = starter.host.borrow().node_name(options.node.node_name.as_deref());

    let questions = Questions {
        kubelet,
        runtime: starter.runtime()?,
        api: starter.api()?,
        pod_resources: starter.pod_resources()?,
        kernel: starter.kernel()?,
    };
    let for_commands = questions.clone();
    _ = agent.ask.set(Box::new(move |asked, query| for_commands.put(asked, query)));
    Ok(LiveSources {
        agent: Arc::clone(agent),
        inbox: Inbox::new(news, readings, Health::new(starter.threads)),
        questions,
    })
}

type Asker<T> = io::Result<mpsc::Sender<(Instant, T)>>;

struct Starter<'a> {
    agent: &'a Arc<Agent>,
    options: &'a RunOptions,
    outbox: mpsc::Sender<(Instant, News)>,
    host: watch::Receiver<Host>,
    loaded: watch::Receiver<Outcome>,
    threads: Vec<Watched>,
}

impl Starter<'_> {
    fn kubelet(&mut self, probed: kubelet::Probed, host: watch::Sender<Host>) -> Asker<Goroutine> {
        let (asker, questions) = mpsc::channel(QUEUE);
        let (binary, mut loaded) = (self.options.node.kubelet_binary.clone(), self.loaded.clone());
        let (searched, search) = sync::channel();
        self.spawn(Source::Kubelet, move |feed, _| async move {
            let mut finder = kubelet::Finder::new(binary);
            let mut found = finder.find();
            host.send_replace(found.as_ref().map(kubelet::Process::host).unwrap_or_default());
            _ = searched.send(());
            let stacks = kubelet::answer(&feed, questions);
            let watch = |bpf, finder, found| {
                kubelet::watch(feed.clone(), bpf, probed.clone(), finder, found, host.clone(), &stacks)
            };
            // It is followed even without probes, since the other sources need its settings.
            if let Err(reason) = loading::first(&mut loaded).await {
                tokio::select! {
                    () = watch(Err(reason), finder.clone(), found.take()) => {}
                    _ = loading::success(&mut loaded, None) => {}
                }
                found = finder.find();
            }
            watch(Ok(loading::success(&mut loaded, None).await.bpf), finder, found).await;
        })?;
        _ = search.recv_timeout(SEARCH_DEADLINE);
        Ok(asker)
    }

    fn kernel(&mut self) -> Asker<kernel::Question> {
        let ((asker, questions), mut loaded) = (mpsc::channel(QUEUE), self.loaded.clone());
        self.spawn(Source::Kernel, move |feed, host| async move {
            let tracker = loading::success(&mut loaded, Some(&feed)).await.tracker;
            kernel::watch(feed, tracker, host, questions).await;
        })?;
        Ok(asker)
    }

    fn runtime(&mut self) -> Asker<runtime::Question> {
        let (asker, questions) = mpsc::channel(QUEUE);
        let (socket, subscribe) = (self.options.node.cri_socket.clone(), self.options.cri_events);
        self.spawn(Source::Runtime, move |feed, host| runtime::watch(feed, host, socket, subscribe, questions))?;
        Ok(asker)
    }

    fn api(&mut self) -> Asker<api::Question> {
        let ((asker, questions), node) = (mpsc::channel(QUEUE), self.options.node.clone());
        let stale_after = self.options.stale_after;
        self.spawn(Source::Api, move |feed, host| api::watch(feed, host, node, stale_after, questions))?;
        Ok(asker)
    }

    fn pod_resources(&mut self) -> Asker<()> {
        let ((asker, questions), socket) = (mpsc::channel(1), self.options.node.pod_resources_socket.clone());
        self.spawn(Source::PodResources, move |feed, host| podresources::watch(feed, host, socket, questions))?;
        Ok(asker)
    }

    fn spawn<F: Future<Output = ()>>(
        &mut self,
        source: Source,
        work: impl FnOnce(Feed, watch::Receiver<Host>) -> F + Send + 'static,
    ) -> io::Result<()> {
        let (feed, host) = (Feed::new(source, Arc::clone(self.agent), self.outbox.clone()), self.host.clone());
        let activity = worker::spawn(source.as_str(), move || work(feed, host))?;
        self.threads.push(Watched::new(source.as_str(), activity, &[source]));
        Ok(())
    }
}
