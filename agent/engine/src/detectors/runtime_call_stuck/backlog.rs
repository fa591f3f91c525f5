//! The calls of many pods are overdue together, as on a saturated node. That is one fault of the node.

use serde_json::json;

use super::{inspection, inspection_for, verb_of};
use crate::{
    cause::Cause,
    detectors::{Confirmation, Fault, FaultRef, Report, Status},
    names::Layer,
    subject::{About, NodePart, Subject},
    time::{Elapsed, Instant},
    world::obstacle::{self, Obstacle},
    world::{
        World,
        calls::{BACKLOG_PODS, PodCall},
    },
};

pub const BACKLOG: Cause =
    Cause::new("runtime_backlog", "the runtime is slow for many pods at once, as when CPU or the disk is saturated");

/// What an inspection finds on a node that is merely slow. Any other obstacle is a fault of its own.
const SIGNS_OF_LOAD: [Cause; 4] =
    [obstacle::OCI_RUNTIME, obstacle::NETWORK_PLUGIN, obstacle::HOOK, obstacle::KERNEL_WAIT];

fn may_be_load(cause: Option<&str>) -> bool {
    cause.is_none_or(|word| SIGNS_OF_LOAD.iter().any(|sign| sign.word == word))
}

pub fn explains(effect: FaultRef<'_>, cause: FaultRef<'_>) -> bool {
    matches!(cause.subject, Subject::Node(_))
        && verb_of(effect).is_some_and(|verb| verb.changes_a_pod())
        && may_be_load(effect.cause)
}

fn obstacle_of(world: &World, call: &PodCall<'_>) -> Option<Obstacle> {
    inspection(world, call.key, call.attempts).and_then(Obstacle::of)
}

pub fn check(world: &World, _: NodePart) -> Status<'_> {
    let mut calls = world.pod_calls();
    calls.retain(|call| may_be_load(obstacle_of(world, call).map(|obstacle| obstacle.cause.word)));
    let slow = calls.iter().take_while(|call| call.slow_from <= world.now).count();
    if slow < BACKLOG_PODS {
        let crowded_from = calls.get(BACKLOG_PODS - 1).map_or(Instant::NEVER, |call| call.slow_from);
        // A burst passes from sandboxes to containers, and is one finding throughout.
        return match world.calls_crowded_at.map(|at| at + world.stale_after).filter(|calm| world.now < *calm) {
            Some(calm) => Status::UnknownUntil(calm.min(crowded_from)),
            None => Status::Fine { because: "the runtime has caught up", until: crowded_from },
        };
    }
    calls.truncate(slow);
    // Calls that began together are reported with the first of them, so that it does not page before the node does.
    let due_of = |crowd: &[PodCall<'_>]| {
        let [first, last] =
            [&crowd[0], &crowd[BACKLOG_PODS - 1]].map(|call| call.attempts.overdue_at(world.stale_after));
        if last - first <= world.stale_after / 2 { first } else { last }
    };
    let due = calls.windows(BACKLOG_PODS).map(due_of).min().unwrap_or(Instant::NEVER);
    let since = calls.iter().map(|call| call.attempts.first).min().unwrap_or(world.now);
    let evidence = calls.iter().take(BACKLOG_PODS).map(|call| inspection_for(world, call.key)).collect();
    let fault = Fault::since(since, move || report(world, &calls, since));
    Status::Suspect(fault, Confirmation { evidence, ..Confirmation::at(due) })
}

fn report(world: &World, calls: &[PodCall<'_>], since: Instant) -> Report {
    let oldest = &calls[..BACKLOG_PODS];
    let names: Vec<_> =
        oldest.iter().map(|call| format!("{} for {}", call.key.0, world.about_pod(&call.pod).text())).collect();
    let report = Report {
        layer: Layer::Runtime,
        about: About::default(),
        cause: BACKLOG,
        summary: format!(
            "the kubelet's calls for {} pods are waiting for the runtime, the oldest for over {} ({})",
            calls.len(),
            Elapsed(world.now - since),
            names.join(", ")
        ),
        evidence: json!({ "pods_waiting": calls.len(), "oldest_calls": names, "first_attempt_at": world.date(since) }),
        next_step: format!(
            "Look at what they share: the node's CPU and disk (`top`, `vmstat 1`), and the CNI's agent. A burst of pods \
                    drains by itself, and `kubectl cordon {}` keeps more away. Restarting the kubelet will not help.",
            world.node
        ),
    };
    // Only what holds them all up is the node's cause.
    let mut obstacles = oldest.iter().map(|call| obstacle_of(world, call));
    let first = obstacles.next().flatten();
    let shared = first.filter(|first| obstacles.all(|other| other.is_some_and(|other| other.cause == first.cause)));
    match shared {
        Some(Obstacle { cause, what, next_step }) => Report {
            cause,
            summary: format!("{}. Each waits alike: {what}", report.summary),
            next_step: format!("Rule out saturated CPU and disk first (`top`, `vmstat 1`). {next_step}"),
            ..report
        },
        None => report,
    }
}
