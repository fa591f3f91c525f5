//! The node is not Ready, or its heartbeat fails, and no fault of a daemon or of the PLEG says why.

use serde_json::{Value, json};

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, Source},
    observation::{Beat, BeatOutcome, Daemon, Goroutine, NodeCondition, ProbeGroup, Stack},
    query::Query,
    subject::About,
    time::{Elapsed, Instant},
    upstream::conditions::Unready,
    world::{
        World,
        coverage::Need,
        node::{BEAT, Failing},
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "The node is not Ready, or its heartbeat fails",
    opens_when: "for `--stale-after` the kubelet has not renewed its lease or its status, or the API has shown the node \
                 as not Ready, and both daemons run and relists succeed",
    quiet_on: "a new or booting node's first five times `--stale-after`; a cordon; a shutdown",
    closes: Closes::When("the heartbeat is back and the node is Ready"),
    needs: &[],
    also_uses: &[Need::NodeObject, Need::Probes(ProbeGroup::Heartbeat), Need::Probes(ProbeGroup::Stacks)],
    causes: &[REFUSED, UNREACHABLE, TIMED_OUT, NOT_SENT, NETWORK, RUNTIME, DELETED],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_starved::SLOWS_ALL,
        Link { kind: Kind::RelistStalled, applies: |effect, _| !is_heartbeat(effect) },
    ],
    check: Check::Node(&[NodePart::Heartbeat], check),
};

const REFUSED: Cause = Cause::new("heartbeat_refused", "the API server refuses the kubelet's heartbeat").mended_by(
    "for 401, renew the kubelet's credentials. For others, look at admission on leases and nodes, and at etcd",
);
const UNREACHABLE: Cause = Cause::new("heartbeat_unreachable", "the kubelet cannot connect to the API server")
    .mended_by("look at the node's routes, firewall and DNS, and at the API server's load balancer");
const TIMED_OUT: Cause = Cause::new("heartbeat_timed_out", "the kubelet's heartbeat gets no answer")
    .mended_by("look at the node's routes and firewall, and at the API server's load balancer");
const NOT_SENT: Cause = Cause::new("heartbeat_not_sent", "the kubelet is held up before it sends its heartbeat")
    .mended_by("free what the answer names, such as a credential helper that hangs");
const NETWORK: Cause = Cause::new("network_not_ready", "the runtime says that it has no working CNI configuration")
    .mended_by("mend the CNI's agent on this node. It writes `/etc/cni/net.d`");
const RUNTIME: Cause = Cause::new("runtime_not_ready", "the runtime runs, and says that it is not ready")
    .mended_by("read the runtime's log");
const DELETED: Cause = Cause::new("node_deleted", "the API has no Node of this name")
    .mended_by("restart the kubelet, which registers the node again");

/// A kubelet that cannot reach the API can neither hear of pods nor publish their statuses. A suspect has no cause yet.
pub const CUTS_OFF: Link =
    Link { kind: Kind::NodeNotReady, applies: |_, cause| cause.cause.is_none() || is_heartbeat(cause) };

fn is_heartbeat(fault: FaultRef<'_>) -> bool {
    [REFUSED, UNREACHABLE, TIMED_OUT, NOT_SENT].iter().any(|cause| fault.cause == Some(cause.word))
}

fn check(world: &World, _: NodePart) -> Status<'_> {
    if world.has_daemon_trouble() {
        return Status::UnknownUntil(world.now + world.slack());
    }
    let mut beats = Beat::ALL.iter().filter_map(|beat| held_up(world, *beat).or_else(|| failing(world, *beat)));
    beats.next().unwrap_or_else(|| readiness(world))
}

fn suspect<'a>(world: &World, fault: Fault<'a>, confirmation: Confirmation) -> Status<'a> {
    let not_before = confirmation.not_before.max(world.in_transition_until());
    Status::Suspect(fault, Confirmation { not_before, ..confirmation })
}

fn held_up(world: &World, beat: Beat) -> Option<Status<'_>> {
    let samples = &world.node_state.pulse(beat).samples;
    let (since, stack) = samples.busy_since.zip(samples.busy(Instant::default()))?;
    // A kubelet that is stopped is found wherever it was, and its relists have stopped too. One that waits for
    // the runtime goes on renewing its lease, and the runtime has findings of its own.
    if stack.is_in_a_call() || world.relist_owed_since() + world.slack() <= world.now {
        return None;
    }
    let fault =
        Fault { revision: revision(beat, 1), ..Fault::since(since, move || held_up_report(world, beat, stack, since)) };
    let answers = vec![Query::Stack(Goroutine::Heartbeat(beat))];
    Some(suspect(world, fault, Confirmation { answers, ..Confirmation::at(since + world.stale_after) }))
}

fn failing(world: &World, beat: Beat) -> Option<Status<'_>> {
    let run = world.failing_beat(beat)?;
    let due = run.since + world.stale_after;
    let fault = Fault {
        revision: revision(beat, failure_words(run.outcome).0),
        holds_until: run.is_current_until(),
        ..Fault::since(run.since, move || failing_report(world, beat, run))
    };
    // The next attempt may be the one that succeeds, so only a failure confirms it.
    let not_before = if run.last >= due { due } else { Instant::NEVER };
    Some(suspect(world, fault, Confirmation { not_before, ..Confirmation::at(due) }))
}

/// Apart from those of [`Unready`], and of the other beat.
fn revision(beat: Beat, outcome: u64) -> u64 {
    (beat as u64 + 1) * 1000 + outcome
}

fn readiness(world: &World) -> Status<'_> {
    let state = &world.node_state;
    if !world.coverage.has(Need::NodeObject) {
        // A lease that is renewed ends a fault of the heartbeat, which is all that is known without the API.
        let is_renewed = state.lease.failing.is_none() && state.lease.last_success > Some(world.relists.attached);
        return if is_renewed && state.unready_since.is_none() {
            Status::fine("the heartbeat is back")
        } else {
            Status::Unknown
        };
    }
    let Some(seen) = state.unready_since else {
        // The controller manager takes most of a minute to notice a kubelet that is not heard.
        let is_beating = state.lease.failing.is_none() || !world.coverage.has(Need::Probes(ProbeGroup::Heartbeat));
        return if is_beating { Status::fine("the heartbeat is back and the node is Ready") } else { Status::Unknown };
    };
    let ready = state.api.as_ref().and_then(|node| node.unready());
    let why = ready.map(NodeCondition::why_unready);
    if why == Some(Unready::ShuttingDown) || state.excused_at >= world.now {
        return Status::UnknownUntil(world.now + world.slack());
    }
    let since = ready.and_then(|ready| ready.since).map_or(seen, |since| world.instant_of(since).min(seen));
    let created = state.api.as_ref().and_then(|node| node.created_at).map(|at| world.instant_of(at));
    let back = Daemon::ALL.iter().filter_map(|daemon| world.daemons.of(*daemon).ends.back()?.back).max();
    let recovered = back.unwrap_or_default().max(state.excused_at) + BEAT + world.stale_after;
    let watched = world.coverage.since(Source::Api).unwrap_or(seen).max(seen) + world.slack().max(BEAT);
    let not_before = recovered.max(watched).max(created.unwrap_or(seen) + world.stale_after * 5);
    let revision = why.map_or(0, |why| why as u64 + 1);
    let fault = Fault { revision, ..Fault::since(since, move || readiness_report(world, ready, since)) };
    suspect(world, fault, Confirmation { not_before, ..Confirmation::at(since + world.stale_after) })
}

fn report(cause: Cause, summary: String, evidence: Value, next_step: String) -> Report {
    Report { layer: Layer::Api, about: About::default(), cause, summary, evidence, next_step }
}

fn readiness_report(world: &World, ready: Option<&NodeCondition>, since: Instant) -> Report {
    let (age, log) = (Elapsed(world.now - since), world.daemon_log(Daemon::Kubelet));
    let Some(ready) = ready else {
        let unit = world.daemon_unit(Daemon::Kubelet);
        return report(
            DELETED,
            format!("the API has had no Node {} for over {age}", world.node),
            json!({ "since": world.date(since) }),
            format!(
                "A kubelet registers its node only as it starts. If the node is meant to stay, run `systemctl restart {unit}` on it. {log}"
            ),
        );
    };
    let (cause, what, next_step) = match ready.why_unready() {
        Unready::Network => (
            NETWORK,
            "the runtime's network is not ready",
            "Look at the CNI's agent on this node, which writes its configuration: `ls /etc/cni/net.d` on the node shows it.".to_owned(),
        ),
        Unready::Runtime => (RUNTIME, "the runtime runs, and is not ready", world.daemon_log(Daemon::Runtime)),
        Unready::Unheard => (Cause::UNKNOWN, "the control plane does not hear from its kubelet", log),
        Unready::Pleg | Unready::ShuttingDown | Unready::Other => (Cause::UNKNOWN, "its kubelet says so", log),
    };
    let summary = format!("the node has been NotReady for over {age}: {what} ({})", ready.innermost_message());
    report(
        cause,
        summary,
        json!({ "since": world.date(since), "reason": ready.reason, "message": ready.message }),
        next_step,
    )
}

/// A number that tells it from the others, its cause, what it met, and what to do.
fn failure_words(outcome: BeatOutcome) -> (u64, Cause, String, &'static str) {
    const WAY: &str = "If other nodes have this too, look at the control plane. If not, look at this node's routes, its \
                       firewall and its load balancer.";
    let unreachable = |number, what: &str, advice| (number, UNREACHABLE, what.to_owned(), advice);
    match outcome {
        BeatOutcome::Refused(status) => {
            let advice = match status {
                401 => "Renew the kubelet's credentials: its client certificate or its token has probably expired.",
                403 => {
                    "Check that the kubelet's credentials are for this node's name, and the admission policies on leases and nodes."
                }
                404 => {
                    "The Node, or the namespace kube-node-lease, has been deleted. A kubelet registers only as it starts."
                }
                _ => "Look at the API server, at etcd, and at admission webhooks on leases and nodes.",
            };
            (status.into(), REFUSED, format!("the API server refuses it with HTTP {status}"), advice)
        }
        BeatOutcome::TimedOut => (2, TIMED_OUT, "its requests to the API server time out".to_owned(), WAY),
        BeatOutcome::ConnectionRefused => unreachable(3, "its connections to the API server are refused", WAY),
        BeatOutcome::NoRoute => unreachable(4, "it has no route to the API server", WAY),
        BeatOutcome::NameUnresolved => {
            unreachable(5, "it cannot resolve the API server's name", "Check the node's DNS.")
        }
        BeatOutcome::BadCertificate => unreachable(
            6,
            "it does not accept the API server's certificate",
            "Check the node's clock, and the CA in the kubelet's kubeconfig.",
        ),
        BeatOutcome::Other | BeatOutcome::Renewed => unreachable(7, "its requests end with no answer", WAY),
    }
}

fn beat_evidence(world: &World, beat: Beat, since: Instant) -> Value {
    let renewed = world.node_state.pulse(beat).last_success;
    json!({ "heartbeat": beat, "since": world.date(since), "last_renewed_at": renewed.map(|at| world.date(at)) })
}

fn failing_report(world: &World, beat: Beat, run: Failing) -> Report {
    let (_, cause, what, advice) = failure_words(run.outcome);
    let mut evidence = beat_evidence(world, beat, run.since);
    evidence["failures"] = json!(run.count);
    let age = Elapsed(world.now - run.since);
    let summary = format!("the kubelet's heartbeat has failed for over {age}, so its {beat} is not renewed: {what}");
    report(cause, summary, evidence, format!("{advice} {}", world.daemon_log(Daemon::Kubelet)))
}

fn held_up_report(world: &World, beat: Beat, stack: &Stack, since: Instant) -> Report {
    let (what, advice) = match stack.waits_for_credentials() {
        true => (
            "it waits for the credential helper that its kubeconfig names".to_owned(),
            "Find out what that helper, a child of the kubelet, waits for. Ending it makes the kubelet run it again.",
        ),
        false => (
            format!("its goroutine is in {}", stack.place()),
            "The stack shows what it waits for. Save `plegwatch bundle` before restarting the kubelet.",
        ),
    };
    let mut evidence = beat_evidence(world, beat, since);
    evidence["stack"] = json!(stack.evidence());
    let summary =
        format!("the kubelet has not tried to renew its {beat} for over {}: {what}", Elapsed(world.now - since));
    report(NOT_SENT, summary, evidence, advice.to_owned())
}
