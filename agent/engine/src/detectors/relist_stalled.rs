//! Relists hang or keep failing. After three minutes the kubelet says "PLEG is not healthy".

use std::time::Duration;

use serde_json::json;

use super::{runtime_call_stuck::verb_of, *};
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid, Source},
    observation::{Method, ProbeGroup, Verb},
    subject::CallKey,
    time::{Elapsed, Instant},
    upstream::errors,
    world::{World, coverage::Need, relists::SlowAnswers},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "The PLEG's relists hang or keep failing",
    opens_when: "a successful relist, or the Evented PLEG's tick, is overdue",
    quiet_on: "the Evented PLEG's 300 s period; the first 20 s of a kubelet",
    closes: Closes::When("one succeeds"),
    needs: &[Need::Probes(ProbeGroup::Relists)],
    also_uses: &[],
    causes: &[CALL_HANGS, CALL_FAILS, SLOW_CALLS, REPLY_TOO_LARGE],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_starved::SLOWS_ALL,
        Link { kind: Kind::RuntimeCallStuck, applies: |_, cause| verb_of(cause).is_some_and(is_in_relists) },
    ],
    check: Check::Node(&[NodePart::Pleg], check),
};

const CALL_HANGS: Cause = Cause::new("call_hangs", "a listing or status call to the runtime does not return");
const SLOW_CALLS: Cause =
    Cause::new("slow_calls", "a relist inspects many pods in turn, and the runtime answers slowly");
const REPLY_TOO_LARGE: Cause = Cause::new("reply_too_large", "the runtime's listing is larger than gRPC allows");
const CALL_FAILS: Cause = Cause::new("call_fails", "the runtime is down, or refuses a call");

/// The records that were lost in a gap may have been successes. A working PLEG shows another within this time.
const AFTER_A_GAP: Duration = Duration::from_secs(8);

fn is_in_relists(verb: Verb) -> bool {
    matches!(verb, Verb::List | Verb::Status)
}

fn check(world: &World, _: NodePart) -> Status<'_> {
    let (owed, relists) = (world.relist_owed_since(), &world.relists);
    // With the runtime still as slow, one relist that has ended is followed by another as long.
    let slow_until = relists.slow_answers.going_until();
    if owed > world.now && world.now < slow_until {
        return Status::UnknownUntil(owed.min(slow_until));
    }
    if owed > world.now {
        return Status::Fine { because: "relists have resumed", until: owed };
    }
    // A PLEG that has shown nothing yet may have been hanging all along.
    let is_silent = relists.started_up_by() > relists.attached && world.pleg.last_tick.is_none();
    // One that writes, with no relist ever seen to begin or end, is at work where the probes do not show it.
    if is_silent && world.pleg.has_written && world.pleg.mode.is_none() && relists.inherited.is_none() {
        return Status::Unknown;
    }
    let since = if is_silent { owed.min(relists.attached) } else { owed };
    let blocking = world.calls.unfinished().filter(|(key, _)| is_in_relists(key.0.verb()));
    let blocking = blocking.min_by_key(|(_, attempts)| attempts.first);
    let fault = Fault {
        waiting_since: blocking.map_or(since, |(_, attempts)| attempts.first.max(since)),
        ..Fault::since(since, move || report(world, since, blocking.map(|(key, _)| key)))
    };
    let watched = world.coverage.since(Source::Kubelet).unwrap_or_default() + AFTER_A_GAP.min(world.stale_after);
    let not_before = watched.max(relists.started_up_by());
    Status::Suspect(fault, Confirmation { not_before, ..Confirmation::at(owed + world.stale_after) })
}

fn report(world: &World, since: Instant, blocking: Option<&CallKey>) -> Report {
    let relists = &world.relists;
    let slow = Some(relists.slow_answers).filter(|slow| world.now < slow.going_until());
    let blocking = blocking.filter(|_| slow.is_none());
    let about = blocking.map(|key| world.about_call(key)).unwrap_or_default();
    let call = blocking.map(|(method, _)| *method).or(relists.failing_call);
    let (cause, why, next_step) = match (blocking, call) {
        _ if let Some(slow) = slow => (
            SLOW_CALLS,
            slow_text(world, slow),
            "Nothing is stuck, and the relist will end. The runtime is overloaded: look at the node's CPU and disk \
             pressure. Restarting the kubelet makes it inspect every pod again.",
        ),
        (Some(_), Some(call)) => (
            CALL_HANGS,
            about.container_id.map_or(format!("{call} hangs"), |_| format!("{call} hangs on {}", about.text())),
            "Free the stuck call: see the runtime_call_stuck finding. Restarting the kubelet will not help.",
        ),
        (_, Some(call)) if let Some(sizes) = relists.error.as_deref().and_then(errors::oversized_reply) => (
            REPLY_TOO_LARGE,
            oversized_text(world, call, sizes),
            "The kubelet cannot clean up what it cannot list, so deleting pods is not enough. On the node, remove the \
             sandboxes of pods that have ended, each with `crictl rmp ID`. `ctr -n k8s.io containers ls` has their IDs.",
        ),
        (_, Some(call)) if relists.failures > 0 => (
            CALL_FAILS,
            format!(
                "{call} keeps failing{}",
                relists.error.as_ref().map_or(String::new(), |error| format!(": {error}"))
            ),
            "The runtime is down or refuses the call. Search the kubelet's log for \"GenericPLEG: Unable to retrieve pods\".",
        ),
        _ => (
            Cause::UNKNOWN,
            "no call to the runtime is stuck".to_owned(),
            "Either the kubelet is stopped or starved, or there are so many slow calls that a relist never ends. Look at \
             its state and the node's CPU and memory pressure.",
        ),
    };
    Report {
        layer: Layer::Cache,
        about,
        cause,
        summary: format!(
            "no relist has succeeded for over {}, so the kubelet sees no container change: {why}",
            Elapsed(world.now - since)
        ),
        evidence: json!({
            "call": call,
            "slow_calls": slow.map(|slow| slow.count),
            "failed_relists": relists.failures,
            "last_success_at": relists.last_success.map(|at| world.date(at)),
            "unfinished_since": relists.under_way_since.map(|at| world.date(at)),
            "pleg_mode": world.pleg.mode,
        }),
        next_step: next_step.to_owned(),
    }
}

fn slow_text(world: &World, slow: SlowAnswers) -> String {
    let is_waiting = |uid: &&PodUid| world.containers_of(uid).any(|container| container.cache.behind_since.is_some());
    let waiting = world.pods.keys().filter(is_waiting).count();
    let more = if waiting == 0 { String::new() } else { format!(", and {waiting} are still to come") };
    format!("this relist inspects the changed pods in turn, at about {} a call{more}", Elapsed(slow.each()))
}

fn oversized_text(world: &World, call: Method, (size, limit): (u64, u64)) -> String {
    let mib = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let heavy = world.pods.values().filter_map(|pod| Some((pod.details()?.annotation_bytes?, pod.ended.is_some())));
    let (bytes, finished) =
        (heavy.clone().map(|(bytes, _)| bytes).sum(), heavy.clone().filter(|(_, ended)| *ended).count());
    let filling = match bytes > limit / 2 {
        true => format!("The annotations of {} pods, {finished} of them finished, take {}", heavy.count(), mib(bytes)),
        false => {
            "It holds every sandbox or container that has not been removed, with its labels and annotations".to_owned()
        }
    };
    format!("the runtime's reply to {call} is {}, and gRPC allows {}. {filling}", mib(size), mib(limit))
}
