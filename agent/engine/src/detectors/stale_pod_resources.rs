//! The podresources API still gives exclusive CPUs or memory to a pod that has ended.
//!
//! `List` has side effects in the kubelet and a rate limit that all clients share, so it is never polled. It is only
//! what confirms the suspicion of a Guaranteed pod that has ended.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid, Source},
    observation::{Holding, Phase},
    query::Query,
    time::{Elapsed, Instant},
    world::{World, coverage::Need, pod::Pod},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "An ended pod is listed with exclusive CPUs or memory",
    opens_when: "podresources is overdue to drop an ended Guaranteed pod's exclusive CPUs or memory",
    quiet_on: "a pod between restarts",
    closes: Closes::When("they are no longer listed"),
    needs: &[Need::API, Need::Source(Source::PodResources)],
    also_uses: &[],
    causes: &[],
    explained_by: &[],
    check: Check::Pod(check),
};

fn check<'a>(world: &'a World, uid: &'a PodUid, pod: &'a Pod) -> Status<'a> {
    let Some((api, ended)) = pod.api.as_ref().filter(|api| api.guaranteed).zip(pod.ended) else {
        return Status::fine("the pod is gone");
    };
    let due = ended + world.stale_after;
    let listing = world.holdings.as_ref().filter(|(answered, _)| answered.asked >= due);
    let holding = listing.map(|(_, holdings)| holdings.iter().find(|holding| holding.pod == api.name));
    if holding == Some(None) {
        return Status::fine("the resources are no longer listed");
    }
    let fault = Fault::since(ended, move || report(world, uid, api.summary.phase, ended, holding.flatten()));
    Status::Suspect(fault, Confirmation { answers: vec![Query::PodResources], ..Confirmation::at(due) })
}

fn report(world: &World, uid: &PodUid, phase: Phase, ended: Instant, holding: Option<&Holding>) -> Report {
    let about = world.about_pod(uid);
    let (cpus, memory_bytes) = holding.map(|holding| (&holding.cpus, holding.memory_bytes)).unzip();
    Report {
        layer: Layer::Cache,
        cause: Cause::UNKNOWN,
        summary: format!(
            "{} has been {phase} for over {}, but the podresources API still gives it exclusive {}",
            about.text(),
            Elapsed(world.now - ended),
            if cpus.is_none_or(Vec::is_empty) { "memory" } else { "CPUs" },
        ),
        about,
        evidence: json!({ "phase": phase, "cpus": cpus, "memory_bytes": memory_bytes }),
        next_step: "Topology-aware schedulers and monitors that read podresources count these resources as taken. \
                    Delete the finished pod, or upgrade the kubelet to 1.34 or later, which lists only active pods."
            .to_owned(),
    }
}
