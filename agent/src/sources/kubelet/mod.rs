//! Probes on the unmodified kubelet, which follow it through restarts and upgrades.

mod attach;
mod calls;
mod code;
mod decode;
mod earlier_work;
#[cfg(test)]
mod fakes;
mod finder;
mod goroutines;
mod heartbeat;
mod listener;
mod plan;
mod process;
mod reader;
mod reasons;
mod requests;
mod sampler;
mod stacks;
mod under_way;
mod volumes;

use std::{future, sync::Arc, time::Duration};

use aya::programs::uprobe::UProbeLink;
use futures_util::FutureExt as _;
use plegwatch_answers::terminal::plain;
use plegwatch_engine::{Event, KubeletEvent};
use tokio::{sync::watch, task::spawn_blocking};
use tracing::warn;

use self::{
    attach::{Attached, Failure},
    calls::CallReader,
    reader::Reader,
    sampler::Sampler,
    stacks::{CurrentStacks, Stacks},
};
pub use self::{
    code::Code,
    decode::{Probed, Unreadable},
    finder::Finder,
    plan::Plan,
    process::Process,
    stacks::answer,
};
use super::{feed::Feed, host::Host};
use crate::bpf::Bpf;

/// A restart is looked for closely at first, and then at leisure.
const FIRST_SEARCH: Duration = Duration::from_millis(100);
const SLOWEST_SEARCH: Duration = Duration::from_secs(2);

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(300);

/// Detaching takes seconds, and holds up any attaching. Probes on a process that has ended cannot fire, so they wait.
const DETACH_AFTER: Duration = Duration::from_secs(5);

pub async fn watch(
    feed: Feed,
    bpf: Result<Arc<Bpf>, String>,
    probed: Probed,
    mut finder: Finder,
    mut found: Option<Process>,
    host: watch::Sender<Host>,
    stacks: &CurrentStacks,
) {
    if found.is_none() {
        feed.down(bpf.as_ref().err().cloned().unwrap_or_else(|| finder.why_none())).await;
    }
    let mut pause = FIRST_SEARCH;
    loop {
        if let Some(process) = found.take().map(Arc::new) {
            host.send_replace(process.host());
            let mut links = Vec::new();
            let (what, detach_after) = tokio::select! {
                () = follow(&feed, &bpf, &probed, &process, stacks, &mut links) => ("has stopped", Some(DETACH_AFTER)),
                () = finder.clone().disprove(&process) => ("has turned out not to be the node's", None),
            };
            stacks.send_replace(None);
            host.send_modify(|host| host.kubelet = None);
            feed.down(format!("the kubelet (pid {}) {what}; waiting for the next", process.pid)).await;
            let detach = async move { _ = spawn_blocking(move || drop(links)).await };
            match detach_after {
                Some(wait) => _ = tokio::spawn(tokio::time::sleep(wait).then(|()| detach)),
                None => detach.await,
            }
            pause = FIRST_SEARCH;
        }
        let Ok(searched) = spawn_blocking(move || (finder.find(), finder)).await else { return };
        (found, finder) = searched;
        if found.is_none() {
            tokio::time::sleep(pause).await;
            pause = pause.mul_f32(1.25).min(SLOWEST_SEARCH);
        }
    }
}

/// Probes one kubelet process, and returns when it has ended.
async fn follow(
    feed: &Feed,
    bpf: &Result<Arc<Bpf>, String>,
    probed: &Probed,
    process: &Arc<Process>,
    stacks: &CurrentStacks,
    probes_on: &mut Vec<UProbeLink>,
) {
    for problem in &process.settings.problems {
        warn!("{}", plain(problem));
    }
    let Some(Attached { bpf, plan, links, memory, goroutines, unfinished_events }) =
        keep_attaching(feed, bpf, probed, process).await
    else {
        return;
    };
    *probes_on = links;
    for (group, reason) in &plan.unsupported {
        warn!("the {group} probes stay off on this kubelet: {}", plain(reason));
    }
    for limit in &plan.limits {
        warn!("on this kubelet, {}", plain(limit));
    }
    let (memory, goroutines) = (Reader::new(memory), goroutines.map(Stacks::new).map(Reader::new));
    stacks.send_replace(goroutines.clone());
    let probes = plan.groups.iter().map(|(group, _)| *group).collect();
    let evented_gate =
        if plan.dialect.events_only_request_relists { Some(false) } else { process.settings.evented_pleg };
    feed.send(Event::Kubelet(KubeletEvent::Attached { probes, evented_gate })).await;
    feed.up(format!("{} probes on {}", probes_on.len(), describe(feed, process))).await;
    let earlier_work = async {
        if let Some(goroutines) = &goroutines {
            earlier_work::find(feed, goroutines, Arc::clone(&bpf)).await;
        }
        future::pending().await
    };
    let sampler = goroutines.clone().map(|stacks| Sampler::new(stacks, feed.agent.stale_after));
    tokio::select! {
        () = process.ended() => {}
        () = earlier_work => {}
        () = CallReader::new(Arc::clone(&bpf), memory.clone(), &plan.layout.requests, sampler).watch(feed) => {}
        () = reasons::finish(feed, &memory, unfinished_events) => {}
    }
}

/// `None` once the process has ended without its probes.
async fn keep_attaching(
    feed: &Feed,
    bpf: &Result<Arc<Bpf>, String>,
    probed: &Probed,
    process: &Arc<Process>,
) -> Option<Attached> {
    let mut pause = FIRST_RETRY;
    loop {
        let attempt = {
            let (bpf, probed, process, agent) =
                (bpf.clone(), probed.clone(), Arc::clone(process), Arc::clone(&feed.agent));
            spawn_blocking(move || attach::attach(bpf, &probed, &process, &agent))
        };
        let (error, retry) = match attempt.await.unwrap_or_else(|error| Err(Failure::Lasting(error.into()))) {
            Ok(attached) => return Some(attached),
            Err(Failure::Lasting(error)) => (error, false),
            Err(Failure::Passing(error)) => (error, true),
        };
        let (name, until) = (describe(feed, process), if retry { " until a retry succeeds" } else { "" });
        feed.down(format!("cannot probe {name}: {error:#}. The cache layer is blind{until}; the others go on")).await;
        tokio::select! {
            () = process.ended() => return None,
            () = tokio::time::sleep(pause), if retry => pause = SLOWEST_RETRY.min(pause * 2),
        }
    }
}

fn describe(feed: &Feed, process: &Process) -> String {
    process.describe(&feed.agent.node.lock().versions.kubelet)
}
