//! Probes on the unmodified kubelet, which follow it through restarts and upgrades.

mod calls;
mod code;
mod decode;
mod plan;
mod process;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow};
use aya::programs::uprobe::UProbeLink;
use plegwatch_engine::{Event, KubeletEvent};
use tokio::{sync::watch, task::spawn_blocking};
use tracing::warn;

use self::code::Code;
pub use self::{
    decode::{Probed, Unreadable},
    plan::Plan,
    process::{Finder, Process},
};
use super::{feed::Feed, host::Host, rootfs::path_of};
use crate::{bpf::Bpf, privileges, terminal::plain};

pub fn not_found() -> String {
    match privileges::advice() {
        advice if advice.is_empty() => {
            "no kubelet is running in this PID namespace. In a pod, set hostPID: true; if the kubelet is \
                             part of another program, name that with --kubelet-binary"
                .to_owned()
        }
        advice => format!("no kubelet can be seen with the agent's privileges{advice}"),
    }
}

/// A restart is looked for closely at first, and then at leisure.
const FIRST_SEARCH: Duration = Duration::from_millis(100);
const SLOWEST_SEARCH: Duration = Duration::from_secs(2);

/// Detaching takes seconds, and holds up any attaching. Probes on a process that has ended cannot fire, so they wait.
const DETACH_AFTER: Duration = Duration::from_secs(5);

pub async fn watch(
    feed: Feed,
    bpf: Result<Arc<Bpf>, String>,
    probed: Probed,
    binary: Option<PathBuf>,
    mut found: Option<Process>,
    host: watch::Sender<Host>,
) {
    let mut finder = Finder::new(binary);
    if found.is_none() {
        feed.down(bpf.as_ref().err().cloned().unwrap_or_else(not_found)).await;
    }
    let mut pause = FIRST_SEARCH;
    loop {
        if let Some(process) = found.take().map(Arc::new) {
            host.send_replace(process.host());
            let links = follow(&feed, &bpf, &probed, &process).await;
            host.send_modify(|host| host.kubelet = None);
            feed.down(format!("the kubelet (pid {}) has stopped; waiting for the next", process.pid)).await;
            tokio::spawn(async move {
                tokio::time::sleep(DETACH_AFTER).await;
                _ = spawn_blocking(move || drop(links)).await;
            });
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
) -> Vec<UProbeLink> {
    for problem in &process.settings.problems {
        warn!("{}", plain(problem));
    }
    let attempt = {
        let (bpf, probed, process, agent) = (bpf.clone(), probed.clone(), Arc::clone(process), Arc::clone(&feed.agent));
        spawn_blocking(move || {
            let mut code = process.code();
            let found = code.as_mut().ok().and_then(Code::version);
            agent.node.lock().versions.kubelet = found.unwrap_or_default();
            let mut code = code?;
            let plan = Plan::make(&mut code, &process)?;
            probed.set(code.binary);
            let bpf = bpf.map_err(|reason| anyhow!(reason))?;
            anyhow::Ok((attach(&bpf, &plan, &process)?, plan, bpf))
        })
    };
    let attempt = attempt.await.unwrap_or_else(|error| Err(error.into()));
    let name = process.describe(&feed.agent.node.lock().versions.kubelet);
    let (links, plan, bpf) = match attempt {
        Ok(attached) => attached,
        Err(error) => {
            feed.down(format!("cannot probe {name}: {error:#}. The cache layer is blind; the others go on")).await;
            process.ended().await;
            return Vec::new();
        }
    };
    let probes = plan.groups.iter().map(|(group, _)| *group).collect();
    feed.send(Event::Kubelet(KubeletEvent::Attached { probes, evented_gate: process.settings.evented_pleg })).await;
    feed.up(format!("{} probes on {name}", links.len())).await;
    tokio::select! {
        () = process.ended() => {}
        () = calls::watch(feed, &bpf, probed, &plan.requests, process.pid) => {}
    }
    links
}

fn attach(bpf: &Bpf, plan: &Plan, process: &Process) -> Result<Vec<UProbeLink>> {
    bpf.prepare_for_kubelet(&plan.layout).context("cannot tell the programs the kubelet's layout")?;
    for (group, reason) in &plan.unsupported {
        warn!("the {group} probes stay off on this kubelet: {}", plain(reason));
    }
    // By descriptor, so that the probes go on the very file that the sites were proven from.
    let file = path_of(&process.executable);
    plan.probes().map(|probe| bpf.attach_uprobe(probe.program, &file, probe.site, process.pid)).collect()
}
