//! `exit_misreported`: Kubernetes gives another end than the kernel saw, or says nothing of an OOM kill.
//!
//! Only an exit that a tracepoint saw is compared, so a failed start, which has none, never gets here.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::Context,
    death::{Death, SETTLING},
    finding::Kind,
    ledger::{Report, Subject},
    names::{ContainerId, Layer, Source},
    observation::State,
    time::Instant,
    world::{World, container::Container},
};

/// A container that follows its child within this time has its OOM kill reported in the usual way.
const SURVIVAL: Duration = Duration::from_secs(5);

const OOM_KILLED: &str = "OOMKilled";

/// What containerd says of a container that ended while it was down.
const LOST: (i32, &str) = (255, "Unknown");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Misreport {
    /// The time of the last kernel event that was reported, so that none is reported twice.
    covered: Instant,
    reported_at: Option<Instant>,
}

struct Discrepancy {
    event: Instant,
    what: String,
    next_step: &'static str,
}

pub fn review(world: &mut World, id: ContainerId, cx: &mut Context) {
    let subject = Subject::Container(id);
    let Some(container) = world.containers.get(&id) else { return };
    let found =
        container.name().and_then(|_| unreported_oom(container, cx).or_else(|| wrong_end(world, container, cx)));
    let found = found.filter(|found| found.event > container.misreport.covered);
    let event = found.as_ref().map(|found| found.event);
    if let Some(found) = found {
        cx.report(Kind::ExitMisreported, subject.clone(), report(world, container, found, cx));
    }
    let Some(container) = world.containers.get_mut(&id) else { return };
    if let Some(event) = event {
        container.misreport = Misreport { covered: event, reported_at: Some(cx.now) };
    }
    cx.expire(Kind::ExitMisreported, &subject, &mut container.misreport.reported_at);
}

fn unreported_oom(container: &Container, cx: &mut Context) -> Option<Discrepancy> {
    let shown_running = container.life.is_running() && container.api.state == Some(State::Running);
    let (victim, at) =
        container.life.oom_victim.as_ref().filter(|_| shown_running && cx.sight.supports(Kind::ExitMisreported))?;
    cx.reached(*at + SURVIVAL).then(|| Discrepancy {
        event: *at,
        what: format!("lost its process {victim} to the OOM killer, and Kubernetes shows it running as if nothing had happened"),
        next_step: "The container may be running without a process that it needs. Raise its memory limit, or make its main \
                    process exit when a child is killed.",
    })
}

fn wrong_end(world: &World, container: &Container, cx: &mut Context) -> Option<Discrepancy> {
    let life = &container.life;
    let reported = container.reported_end.as_ref()?;
    // A pod that is being deleted often loses its containers before its last status, and nobody acts on that status.
    world.pods.get(&container.pod).filter(|pod| pod.is_served())?;
    let (death, ended) = (Death::of(life)?, life.end?.instant());
    if !cx.reached(ended + SETTLING) {
        return None;
    }
    let any_oom = death.oom_killed || death.oom_victim.is_some();
    let watched_all_its_life = life
        .created
        .and_then(|created| created.exact())
        .is_some_and(|at| cx.sight.has_watched_since(Source::Kernel, at));
    let true_code = death.status.exit_code();
    // "It failed, and nobody knows how" misleads nobody about a container that did fail.
    let admits_ignorance = (reported.exit_code, reported.reason.as_str()) == LOST && true_code != 0;
    let next_step = if reported.exit_code != true_code && !admits_ignorance {
        "Trust the kernel's exit code: Kubernetes makes one up when it loses a container, as after an eviction or a restart \
         of the runtime. Jobs and alerts may have acted on the wrong one."
    } else if any_oom && reported.reason != OOM_KILLED {
        "Memory ran out, and the runtime missed it. Raise the container's limit, or if it was within that, find what \
         exhausted the pod's or the node's memory."
    } else if !any_oom && reported.reason == OOM_KILLED && watched_all_its_life {
        "The OOM killer took nothing from this container, so raising its limit will not help. Look at its neighbours in the pod."
    } else {
        return None;
    };
    let what = format!("{death}, but Kubernetes reports exit code {} ({})", reported.exit_code, reported.reason);
    Some(Discrepancy { event: ended, what, next_step })
}

fn report(world: &World, container: &Container, found: Discrepancy, cx: &Context) -> Report {
    let about = world.about(container);
    let life = &container.life;
    Report {
        layer: Layer::Api,
        summary: format!("{} {}", about.text(), found.what),
        about,
        evidence: json!({
            "happened_at": cx.date(found.event),
            "kernel_cause": Death::of(life).map(|death| death.to_string()),
            "kernel_exit_code": life.exit.map(|exit| exit.exit_code()),
            "oom_killed_init": life.oom_killed.is_some(),
            "oom_victim": life.oom_victim.as_ref().map(|(victim, _)| victim.to_string()),
            "reported_exit_code": container.reported_end.as_ref().map(|end| end.exit_code),
            "reported_reason": container.reported_end.as_ref().map(|end| &end.reason),
        }),
        next_step: found.next_step.to_owned(),
    }
}
