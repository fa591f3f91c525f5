//! One of the kubelet's own loops is behind for the whole node.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::Layer,
    observation::{Goroutine, ProbeGroup, Stack},
    query::Query,
    subject::{About, Subject},
    time::{Elapsed, Instant},
    world::obstacle::{self, Obstacle},
    world::{World, coverage::Need, loops::BACKLOG},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "One of the kubelet's own loops is behind for the whole node",
    opens_when: "for `--stale-after` its sync loop has not come to rest, its status queue has kept three pods or more \
                 waiting, or it has not heard of a pod that is bound to it",
    quiet_on: "an API server that is down for the agent too; a sync loop that waits for the runtime, or has yet to \
               notice that it is back; one pod whose status is refused",
    closes: Closes::When("the loop catches up"),
    needs: &[Need::Probes(ProbeGroup::Stacks), Need::Probes(ProbeGroup::Cache)],
    also_uses: &[Need::API],
    causes: obstacle::causes![SYNC_LOOP, NOT_READY, POD_WATCH, THROTTLED, API_SLOW],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_starved::SLOWS_ALL,
        Link {
            kind: Kind::NodeNotReady,
            applies: |effect, cause| {
                (node_not_ready::CUTS_OFF.applies)(effect, cause)
                    && effect.cause.is_none_or(|word| [POD_WATCH.word, API_SLOW.word].contains(&word))
            },
        },
        Link { kind: Kind::RelistStalled, applies: |effect, _| *effect.subject == Subject::Node(NodePart::SyncLoop) },
    ],
    check: Check::Node(&[NodePart::SyncLoop, NodePart::StatusWorker], check),
};

pub const SYNC_LOOP: Cause = Cause::new("sync_loop_blocked", "the kubelet's sync loop does not return from a call");
const NOT_READY: Cause = Cause::new("sync_loop_paused", "the kubelet skips its syncs, since the runtime is not ready")
    .mended_by("mend what `Skipping pod synchronization` names in the kubelet's log");
const POD_WATCH: Cause = Cause::new("pod_watch", "the kubelet's watch brings it no news from the API")
    .mended_by("check the kubelet's credentials and its path to the API server, then restart it");
const THROTTLED: Cause = Cause::new("status_throttled", "status updates wait for the kubelet's own `kubeAPIQPS`")
    .mended_by("raise `kubeAPIQPS` and `kubeAPIBurst` in the kubelet's configuration");
const API_SLOW: Cause =
    Cause::new("status_requests_slow", "the kubelet's requests to the API server are slow, or hang")
        .mended_by("look at admission webhooks on `pods/status`, and at the API server's latency");

fn check(world: &World, part: NodePart) -> Status<'_> {
    if part == NodePart::StatusWorker { status_queue(world) } else { sync_loop(world) }
}

fn suspect<'a>(world: &World, of: Goroutine, fault: Fault<'a>, evidence: Vec<Query>) -> Status<'a> {
    let due = fault.since + world.stale_after;
    Status::Suspect(fault, Confirmation { answers: vec![Query::Stack(of)], evidence, ..Confirmation::at(due) })
}

fn sync_loop(world: &World) -> Status<'_> {
    let samples = &world.loops.sync;
    let Some((since, stack)) = samples.busy_since.zip(samples.busy(samples.latest.asked)) else {
        return if samples.was_idle(samples.latest.asked) { pod_watch(world) } else { Status::Unknown };
    };
    // Its housekeeping lists the pods, and it pauses while the PLEG is unhealthy.
    if stack.waits_for_runtime() || world.relist_owed_since() <= world.now {
        return Status::Unknown;
    }
    let fault = Fault::since(since, move || blocked_report(world, stack, since));
    suspect(world, Goroutine::SyncLoop, fault, vec![Query::Inspect(None)])
}

fn pod_watch(world: &World) -> Status<'_> {
    let Some((since, api)) = world.unseen_pods().min_by_key(|(since, _)| *since) else {
        return Status::fine("the kubelet is taking news of its pods again");
    };
    // A kubelet that is still taking pods on has a backlog, and its watch works.
    let since = since.max(world.loops.last_taken_on);
    let Some(watched) = world.coverage.since(Layer::Api.source()) else { return Status::Unknown };
    let fault = Fault::since(since, move || {
        let count = world.unseen_pods().count();
        Report {
            layer: Layer::Cache,
            about: About::default(),
            cause: POD_WATCH,
            summary: format!(
                "the kubelet has not heard of pod {}, which was bound to it over {} ago, and its sync loop is idle",
                api.name,
                Elapsed(world.now - since)
            ),
            evidence: json!({ "loop": "pod_watch", "unseen_pods": count }),
            next_step: "The agent reaches the API server, and the kubelet's watch brings nothing. Look in its log for \
                        errors on its connection or its credentials. Restarting it makes a new connection."
                .to_owned(),
        }
    });
    // After an outage the kubelet backs off for up to a minute before it watches again.
    let not_before = watched.max(world.relists.attached) + world.stale_after.max(std::time::Duration::from_secs(60));
    let answers = vec![Query::Stack(Goroutine::SyncLoop), Query::Api { pod: api.uid.clone(), name: api.name.clone() }];
    Status::Suspect(fault, Confirmation { not_before, answers, ..Confirmation::at(since + world.stale_after) })
}

fn blocked_report(world: &World, stack: &Stack, since: Instant) -> Report {
    let (age, seen) = (Elapsed(world.now - since), world.inspection(None, since));
    let (cause, what, next_step) = match stack.is_in_sync_loop() {
        true if stack.waits_for_device_plugin() => (
            SYNC_LOOP,
            format!("has been waiting for over {age} for a device plugin to hand out a new pod's devices"),
            "Restart that device plugin's pod on this node, by ending its process: the kubelet cannot delete it now.",
        ),
        true => (
            SYNC_LOOP,
            format!("has been in {} for over {age}", stack.place()),
            "The stack shows what it waits for. Save `plegwatch bundle` before restarting the kubelet.",
        ),
        false => (
            NOT_READY,
            format!("has been paused for over {age}"),
            "Search the kubelet's log for \"Skipping pod synchronization\", which gives the reason.",
        ),
    };
    let report = Report {
        layer: Layer::Cache,
        about: About::default(),
        cause,
        summary: format!("no pod is started, stopped or restarted, because the kubelet's sync loop {what}"),
        evidence: json!({ "loop": "sync", "stack": stack.evidence(), "threads": seen.map(|seen| seen.evidence()) }),
        next_step: next_step.to_owned(),
    };
    report.held_up_by(seen.and_then(Obstacle::of))
}

fn status_queue(world: &World) -> Status<'_> {
    if !world.coverage.has(Need::API) {
        return Status::Unknown;
    }
    let Some((since, pods)) = world.status_backlog() else { return Status::fine("every status has reached the API") };
    let samples = &world.loops.status;
    let Some(stack) = samples.busy(since).filter(|_| pods >= BACKLOG) else { return Status::Unknown };
    let fault = Fault::since(since, move || {
        let (cause, why, next_step) = match stack.is_throttled() {
            true => (
                THROTTLED,
                "it waits for its own limit on requests",
                "Raise kubeAPIQPS and kubeAPIBurst in the kubelet's configuration. The queue drains by itself once fewer \
                 pods change.",
            ),
            false => (
                API_SLOW,
                "its requests to the API server are slow",
                "Look at the latency of PATCH on pods/status, at admission webhooks on it, and at the kubelet's way to the \
                 API server.",
            ),
        };
        Report {
            layer: Layer::Api,
            about: About::default(),
            cause,
            summary: format!(
                "the statuses of {pods} pods are in the kubelet's queue, the oldest for over {}: {why}",
                Elapsed(world.now - since)
            ),
            evidence: json!({ "loop": "status", "pods_waiting": pods, "stack": stack.evidence() }),
            next_step: next_step.to_owned(),
        }
    });
    suspect(world, Goroutine::StatusWorker, fault, Vec::new())
}
