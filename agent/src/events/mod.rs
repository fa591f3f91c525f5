//! Kubernetes Events on pods and the node, for those who read `kubectl describe` and nothing else.
//!
//! The driver only hands news over. A thread of its own decides what is told, and sends it.

mod announcer;
mod limits;
mod notice;
mod sender;
#[cfg(test)]
mod tests;

use std::{io, sync::Arc, time::Duration};

use plegwatch_engine::{Finding, explain::ExitView};
use tokio::{sync::mpsc, time};

use self::{
    announcer::{Announcer, News},
    notice::Notice,
    sender::Sender,
};
use crate::{
    cli::NodeOptions,
    clock,
    state::{Agent, Stage},
    worker,
};

/// News waits only until the thread gets its turn.
const NEWS_QUEUE: usize = 1024;

/// All that the limits let through in an hour without an API server.
const EVENT_QUEUE: usize = 256;

/// How often a finding that a limit holds back is offered again.
const OFFER_EVERY: Duration = Duration::from_secs(10);

/// The driver's end. No method waits.
pub struct Events {
    agent: Arc<Agent>,
    news: mpsc::Sender<News>,
}

impl Events {
    pub fn start(agent: &Arc<Agent>, options: NodeOptions) -> io::Result<Self> {
        let ((news, inbox), (outbox, queue)) = (mpsc::channel(NEWS_QUEUE), mpsc::channel(EVENT_QUEUE));
        let node = agent.node.lock().name.clone();
        let announcer = Announcer::new(Arc::clone(agent), outbox);
        let sender = Sender::new(Arc::clone(agent), options, node);
        worker::spawn("events", move || async move {
            tokio::select! {
                () = announce(announcer, inbox) => {}
                () = sender.run(queue) => {}
            }
        })?;
        Ok(Self { agent: Arc::clone(agent), news })
    }

    pub fn finding(&self, finding: &Finding) {
        let pod_is_gone = finding.pod_uid.as_ref().is_some_and(|uid| self.agent.engine.lock().api_lacks(uid));
        self.hand_over(News::Finding { finding: Box::new(finding.clone()), pod_is_gone });
    }

    pub fn ended(&self, exit: &ExitView) {
        let pod_is_gone = self.agent.engine.lock().api_lacks(&exit.pod_uid);
        Notice::of_end(exit, pod_is_gone).into_iter().for_each(|notice| self.hand_over(News::End(Box::new(notice))));
    }

    fn hand_over(&self, news: News) {
        if self.news.try_send(news).is_err() {
            self.agent.lost(Stage::KubernetesEvents, 1);
        }
    }
}

async fn announce(mut announcer: Announcer, mut inbox: mpsc::Receiver<News>) {
    loop {
        tokio::select! {
            news = inbox.recv() => match news {
                Some(news) => announcer.take(news, clock::now()),
                None => return,
            },
            () = time::sleep(OFFER_EVERY), if announcer.holds_back() => announcer.offer_held(clock::now()),
        }
    }
}
