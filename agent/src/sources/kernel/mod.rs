//! The kernel's truth: tracepoints for what happens, and the cgroup files and `/proc` for what is.

mod bundles;
mod census;
mod cgroup_path;
mod cgroups;
mod daemons;
mod decode;
mod files;
mod inspection;
mod layout;
mod look;
mod memory_limit;
mod mounts;
mod offsets;
mod presence;
mod programs;
mod reader;
mod shims;
mod syscall;
mod table;
#[cfg(test)]
mod tests;
mod tracker;

use std::{io, sync::Arc, time::Duration};

use anyhow::Result;
use plegwatch_engine::{ContainerId, Event, Focus, Instant, KernelEvent, PodUid, process_names};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tracing::warn;

use self::{inspection::Scope, programs::Programs, reader::Reader};
pub use self::{layout::Layout, tracker::Tracker};
use super::{
    feed::{Asked, Feed},
    host::Host,
};
use crate::{
    bpf::Bpf,
    clock,
    state::{Agent, Stage},
};

/// Ends before beginnings, so that nothing is ever begun whose end would be missed.
const TRACEPOINTS: [&str; 6] =
    ["cgroup_rmdir", "sched_process_exit", "signal_generate", "mark_victim", "sched_process_exec", "cgroup_mkdir"];

/// While a map is too full, or a read fails, each census asks for the next.
const BETWEEN_CENSUSES: Duration = Duration::from_secs(5);
const BETWEEN_ATTACHES: Duration = Duration::from_secs(15);
const CENSUS_DEADLINE: Duration = Duration::from_secs(30);
const READ_DEADLINE: Duration = Duration::from_secs(5);
const QUEUE: usize = 1024;

pub enum Question {
    Presence(ContainerId, PodUid),
    Inspect(Option<ContainerId>),
    InspectPod(PodUid),
    Daemons,
    Files,
    Look(Focus),
}

type Answer = io::Result<Vec<KernelEvent>>;

pub fn attach(bpf: &Bpf) -> Result<()> {
    attach_remaining(bpf, &mut TRACEPOINTS.as_slice())
}

/// After a failure, the next call goes on from there.
fn attach_remaining(programs: &dyn Programs, unattached: &mut &[&str]) -> Result<()> {
    while let [next, rest @ ..] = *unattached {
        programs.attach(next)?;
        *unattached = rest;
    }
    Ok(())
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
    let mut unattached = TRACEPOINTS.as_slice();
    while let Err(error) = attach_remaining(&*tracker.programs, &mut unattached) {
        feed.down(error).await;
        sleep(BETWEEN_ATTACHES).await;
    }
    feed.up(&tracker.description).await;
    tokio::join!(take_censuses(&feed, &tracker, host), answer_all(&feed, &tracker, questions));
}

/// At the start, after a loss, and when the kubelet turns out to keep its pods somewhere else.
async fn take_censuses(feed: &Feed, tracker: &Arc<Tracker>, mut host: watch::Receiver<Host>) {
    let mut lane = Lane::new(feed, tracker, CENSUS_DEADLINE);
    loop {
        let (asked, root) = (clock::now(), host.borrow().cgroup_root());
        if !lane.run(move |tracker| tracker.census(asked)).await {
            tracker.census_wanted.notify_one();
        }
        sleep(BETWEEN_CENSUSES).await;
        tokio::select! {
            () = tracker.census_wanted.notified() => {}
            true = async { host.wait_for(|host| host.cgroup_root() != root).await.is_ok() } => {}
        }
    }
}

/// Each kind of question has a queue and a reader of its own, so that one that hangs holds up no other.
async fn answer_all(feed: &Feed, tracker: &Arc<Tracker>, mut questions: mpsc::Receiver<Asked<Question>>) {
    let [presence, containers, pods, daemons, files, usage, starvation, others] = [(); 8].map(|()| {
        let (queue, mut queued) = mpsc::channel::<Asked<Question>>(QUEUE);
        let mut lane = Lane::new(feed, tracker, READ_DEADLINE);
        let agent = Arc::clone(&feed.agent);
        tokio::spawn(async move {
            while let Some((asked, question)) = queued.recv().await {
                let agent = Arc::clone(&agent);
                lane.run(move |tracker| answer(tracker, &agent, asked, question)).await;
            }
        });
        queue
    });
    while let Some(asked) = questions.recv().await {
        let queue = match asked.1 {
            Question::Presence(..) => &presence,
            Question::Inspect(_) => &containers,
            Question::InspectPod(_) => &pods,
            Question::Daemons => &daemons,
            Question::Files => &files,
            Question::Look(Focus::Pod(_)) => &usage,
            Question::Look(Focus::Daemons) => &starvation,
            Question::Look(_) => &others,
        };
        if queue.try_send(asked).is_err() {
            feed.agent.lost(Stage::QueryQueue, 1);
        }
    }
}

fn answer(tracker: &Tracker, agent: &Agent, asked: Instant, question: Question) -> Answer {
    Ok(match question {
        Question::Presence(id, pod) => tracker.check(asked, id, &pod)?,
        Question::Inspect(id) => {
            let inspection = tracker.inspect(&id.map_or(Scope::Node, Scope::Container))?;
            vec![KernelEvent::Inspected { asked, id, inspection }]
        }
        Question::InspectPod(pod) => {
            let shims = agent.engine.lock().shims_seen(&pod);
            tracker.recall_shims(&shims, &pod)?;
            let inspection = tracker.inspect(&Scope::Pod(pod.clone()))?;
            vec![KernelEvent::PodInspected { asked, pod, inspection }]
        }
        Question::Daemons => {
            let runtime = *agent.runtime_pid.lock();
            vec![KernelEvent::Daemons { asked, seen: tracker.find_daemons(runtime)? }]
        }
        Question::Files => {
            let host = tracker.host.borrow().clone();
            vec![KernelEvent::Files { asked, seen: files::look_at(&host) }]
        }
        Question::Look(focus) => vec![KernelEvent::Looked { asked, look: tracker.look(&focus)?, focus }],
    })
}

/// One kind of read, from the tracker to the engine. One that fails gives no answer, and is counted.
struct Lane {
    feed: Feed,
    tracker: Arc<Tracker>,
    reader: Reader<Vec<KernelEvent>>,
    is_failing: bool,
}

impl Lane {
    fn new(feed: &Feed, tracker: &Arc<Tracker>, deadline: Duration) -> Self {
        Self { feed: feed.clone(), tracker: Arc::clone(tracker), reader: Reader::new(deadline), is_failing: false }
    }

    /// Returns whether it answered.
    async fn run(&mut self, read: impl FnOnce(&Tracker) -> Answer + Send + 'static) -> bool {
        let tracker = Arc::clone(&self.tracker);
        let answer = self.reader.read(move || read(&tracker)).await;
        let was_failing = std::mem::replace(&mut self.is_failing, answer.is_err());
        match answer {
            Ok(events) => {
                for event in events {
                    self.feed.send(Event::Kernel(event)).await;
                }
            }
            Err(error) => {
                self.feed.agent.lost(Stage::KernelRead, 1);
                if !was_failing {
                    warn!("cannot read /proc or the cgroup files: {error}. What rests on that read stays unknown");
                }
            }
        }
        !self.is_failing
    }
}
