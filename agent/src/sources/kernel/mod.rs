//! The kernel's truth: tracepoints for what happens, and the cgroup files and `/proc` for what is.

mod cgroup_path;
mod layout;
mod presence;
mod scene;
mod tracker;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use plegwatch_engine::{ContainerId, Event, KernelEvent};
use tokio::{
    sync::{mpsc, watch},
    task::spawn_blocking,
    time::timeout,
};

pub use self::{layout::Layout, tracker::Tracker};
use super::{
    feed::{Asked, Feed},
    host::Host,
};
use crate::{bpf::Bpf, clock};

/// Ends before beginnings, so that nothing is ever begun whose end would be missed.
const TRACEPOINTS: [&str; 6] =
    ["cgroup_rmdir", "sched_process_exit", "signal_generate", "mark_victim", "sched_process_exec", "cgroup_mkdir"];

/// While a map is too full, each census asks for the next.
const BETWEEN_CENSUSES: Duration = Duration::from_secs(5);
const READ_DEADLINE: Duration = Duration::from_secs(5);

pub enum Question {
    Presence(ContainerId),
    Scene(Option<ContainerId>),
}

pub fn attach(bpf: &Bpf) -> Result<()> {
    TRACEPOINTS.iter().try_for_each(|name| bpf.attach_tracepoint(name))
}

pub async fn watch(
    feed: Feed,
    tracker: Result<Arc<Tracker>, String>,
    host: watch::Receiver<Host>,
    questions: mpsc::Receiver<Asked<Question>>,
) {
    let tracker = match tracker {
        Ok(tracker) => tracker,
        Err(reason) => return feed.down(reason).await,
    };
    if let Err(error) = attach(&tracker.bpf) {
        return feed.down(error).await;
    }
    feed.up(&tracker.layout).await;
    tokio::join!(count_residents(&feed, &tracker, host), answer(&feed, &tracker, questions));
}

/// At the start, after a loss, and when the kubelet turns out to keep its pods somewhere else.
async fn count_residents(feed: &Feed, tracker: &Arc<Tracker>, mut host: watch::Receiver<Host>) {
    loop {
        let (asked, root) = (clock::now(), host.borrow().cgroup_root());
        let counter = Arc::clone(tracker);
        if let Ok(containers) = spawn_blocking(move || counter.census()).await {
            feed.send(Event::Kernel(KernelEvent::Census { asked, containers })).await;
        }
        tokio::time::sleep(BETWEEN_CENSUSES).await;
        tokio::select! {
            () = tracker.census_wanted.notified() => {}
            true = async { host.wait_for(|host| host.cgroup_root() != root).await.is_ok() } => {}
        }
    }
}

async fn answer(feed: &Feed, tracker: &Arc<Tracker>, mut questions: mpsc::Receiver<Asked<Question>>) {
    while let Some((asked, question)) = questions.recv().await {
        let tracker = Arc::clone(tracker);
        let read = spawn_blocking(move || match question {
            Question::Presence(id) => KernelEvent::Checked { asked, id, presence: tracker.presence(id) },
            Question::Scene(id) => KernelEvent::Inspected { asked, id, inspection: tracker.scene(id) },
        });
        if let Ok(Ok(event)) = timeout(READ_DEADLINE, read).await {
            feed.send(Event::Kernel(event)).await;
        }
    }
}
