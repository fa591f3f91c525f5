//! The API's view of this node and its pods: a watch for each, and a direct read before the API is accused.

mod annotations;
mod client;
mod name;
mod node;
mod owner;
mod pod;
mod recall;
mod reply;
mod spec;
mod stream;
mod text;
mod view;

use std::{cell::RefCell, future, time::Duration};

use anyhow::{Context as _, Result, anyhow, bail};
use plegwatch_engine::{ApiEvent, Event, PodName, PodUid};
use tokio::{
    sync::{mpsc, watch},
    time,
};

pub use self::node::Node;
use self::{
    client::{Api, Failure},
    name::Verdict,
    pod::Pod,
    stream::Watch,
    view::{ANY_VERSION, View},
};
use super::{
    feed::{Asked, Feed},
    host::Host,
};
use crate::{
    apiserver::{Backoff, USUAL_SILENCE, why_off},
    cli::NodeOptions,
    state::Recall,
};

/// A connection that fails after this long had been working.
const STEADY_AFTER: Duration = Duration::from_secs(30);

/// As many as requests are answered at once, on the port and the socket.
const WAITING_RECALLS: usize = 10;

pub struct Question {
    pub pod: PodUid,
    pub name: PodName,
}

/// Tries it once, and says what would be watched.
pub async fn examine(options: &NodeOptions, host: &Host) -> Result<String> {
    let api = Api::connect(options, host, USUAL_SILENCE).await?.context(why_off(options))?;
    if let Verdict::Wrong(reason) = name::check(&api, options, host).await.map_err(|error| api.explain(&error))? {
        bail!(reason);
    }
    let mut view = View::default();
    api.list(ANY_VERSION, None, |pod| view.add(pod)).await.map_err(|error| api.explain(&error))?;
    Ok(format!("{api}: {} now", view.count()))
}

pub async fn watch(
    feed: Feed,
    host: watch::Receiver<Host>,
    options: NodeOptions,
    stale_after: Duration,
    questions: mpsc::Receiver<Asked<Question>>,
) {
    let (view, mut backoff) = (RefCell::default(), Backoff::default());
    let (recaller, recalls) = mpsc::channel(WAITING_RECALLS);
    _ = feed.agent.recall.set(recaller);
    let name = NameCheck { options: &options, host: &host, names: Default::default(), verdict: Verdict::Unproven };
    let reads = Reads { questions, failed: None };
    let mut watcher = Watcher { feed: &feed, name, reads, view: &view, watch: Watch::new(&view), recalls };
    loop {
        let current = host.borrow().clone();
        let began = time::Instant::now();
        let failure = match Api::connect(&options, &current, stale_after).await {
            Ok(None) => return feed.off(why_off(&options)).await,
            Ok(Some(api)) => match watcher.serve(&api).await {
                Ok(()) => return,
                Err(error) => error,
            },
            Err(error) => error,
        };
        if began.elapsed() > STEADY_AFTER {
            backoff = Backoff::default();
        }
        let retry_after = failure.downcast_ref::<Failure>().map(|failure| failure.retry_after);
        feed.down(failure).await;
        time::sleep(backoff.after_failure(retry_after.unwrap_or_default())).await;
    }
}

/// What outlasts a connection.
struct Watcher<'a> {
    feed: &'a Feed,
    name: NameCheck<'a>,
    reads: Reads,
    view: &'a RefCell<View>,
    watch: Watch<'a>,
    recalls: mpsc::Receiver<Recall>,
}

impl Watcher<'_> {
    /// Fails with why the source is down. Returns when the driver has ended.
    async fn serve(&mut self, api: &Api) -> Result<()> {
        self.reads.repeat_failed(api).await?;
        self.name.check(api).await?;
        tokio::select! {
            Err(error) = self.watch.follow(self.feed, api) => Err(api.explain(&error)),
            Err(error) = self.name.keep_checking(api) => Err(error),
            ended = recall::serve(self.feed, api, self.view, &mut self.recalls) => ended,
            ended = self.reads.answer(self.feed, api) => ended,
            never = node::follow(self.feed, api) => match never {},
        }
    }
}

struct NameCheck<'a> {
    options: &'a NodeOptions,
    host: &'a watch::Receiver<Host>,
    /// What the verdict is on: the name that is watched, and the kubelet's own.
    names: [String; 2],
    verdict: Verdict,
}

impl NameCheck<'_> {
    async fn check(&mut self, api: &Api) -> Result<()> {
        let host = self.host.borrow().clone();
        let names = [api.node.clone(), host.node_name(None)];
        if self.names != names {
            (self.names, self.verdict) = (names, Verdict::Unproven);
        }
        if self.verdict != Verdict::Right {
            match name::check(api, self.options, &host).await.map_err(|error| api.explain(&error))? {
                // A wrong name stays wrong when the pods that proved it have gone.
                Verdict::Unproven => {}
                verdict => self.verdict = verdict,
            }
        }
        match &self.verdict {
            Verdict::Wrong(reason) => Err(anyhow!("{reason}")),
            Verdict::Right | Verdict::Unproven => Ok(()),
        }
    }

    /// Returns only to fail.
    async fn keep_checking(&mut self, api: &Api) -> Result<()> {
        while self.verdict == Verdict::Unproven {
            time::sleep(name::CHECK_EVERY).await;
            self.check(api).await?;
        }
        future::pending().await
    }
}

struct Reads {
    questions: mpsc::Receiver<Asked<Question>>,
    failed: Option<PodName>,
}

impl Reads {
    /// A watch can work where a read does not, and without reads the API can never be accused.
    async fn repeat_failed(&mut self, api: &Api) -> Result<()> {
        match self.failed.clone() {
            Some(name) => self.read(api, name).await.map(drop),
            None => Ok(()),
        }
    }

    async fn answer(&mut self, feed: &Feed, api: &Api) -> Result<()> {
        while let Some((asked, Question { pod, name })) = self.questions.recv().await {
            let found = self.read(api, name).await?.map(Pod::reduce);
            feed.send(Event::Api(ApiEvent::Checked { asked, pod, found })).await;
        }
        Ok(())
    }

    async fn read(&mut self, api: &Api, name: PodName) -> Result<Option<Pod>> {
        let found = api.get(&name).await.map_err(|error| api.explain(&error));
        self.failed = found.is_err().then_some(name);
        found
    }
}
