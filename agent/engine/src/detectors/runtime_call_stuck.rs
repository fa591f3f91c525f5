//! A call of the kubelet's to the runtime is overdue.

mod backlog;

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::Layer,
    observation::{Focus, Inspection, Method, ProbeGroup, Target, Verb},
    query::Query,
    subject::{CallKey, Subject},
    time::Elapsed,
    world::obstacle::{self, Obstacle},
    world::{World, calls::Attempts, coverage::Need},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "A call from the kubelet to the runtime is stuck",
    opens_when: "a call of the kubelet's is overdue, counted across its retries. If the calls of three pods or more are, \
                 one finding for the node explains theirs",
    quiet_on: "image pulls, execs (see `pod_stuck`), stops within their grace period",
    closes: Closes::When("the call ends"),
    needs: &[Need::Probes(ProbeGroup::Calls)],
    also_uses: &[],
    causes: obstacle::causes![backlog::BACKLOG],
    // A pod's containers share a shim.
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_starved::SLOWS_ALL,
        Link { kind: Kind::StaleRuntime, applies: |effect, cause| cause.shares_pod_with(effect) },
        Link {
            kind: Kind::RuntimeCallStuck,
            applies: |effect, cause| {
                cause.shares_pod_with(effect) || is_whole_runtime(cause) || backlog::explains(effect, cause)
            },
        },
    ],
    check: Check::Any(&[Check::Call(check), Check::Node(&[NodePart::Runtime], backlog::check)]),
};

pub fn verb_of(fault: FaultRef<'_>) -> Option<Verb> {
    if let Subject::Call((method, _)) = fault.subject { Some(method.verb()) } else { None }
}

/// A listing that no one container holds up means that the whole runtime hangs.
pub fn is_whole_runtime(fault: FaultRef<'_>) -> bool {
    verb_of(fault) == Some(Verb::List) && fault.pod.is_none()
}

/// A listing that a pod holds up waits for another call's lock, even if it began a moment before that call.
pub fn is_held_up(fault: FaultRef<'_>) -> bool {
    verb_of(fault) == Some(Verb::List) && fault.pod.is_some()
}

/// Whether `call` is the stop of the container that `other` is about.
pub fn is_stop_of(call: FaultRef<'_>, other: FaultRef<'_>) -> bool {
    matches!(other.subject, Subject::Container(id) if *call.subject == Subject::Call((Method::StopContainer, Some(Target::Container(*id)))))
}

fn check<'a>(world: &'a World, key: &'a CallKey, attempts: &'a Attempts) -> Status<'a> {
    if attempts.is_answered {
        return Status::fine("the call has ended");
    }
    let Some(current) = attempts.current.filter(|_| key.0.verb() != Verb::Exec && !attempts.may_be_in_grace(key))
    else {
        return Status::Unknown;
    };
    // Once the process is dead, its stop waits only for the runtime to notice, and `stale_runtime` is the cause.
    let stopped = world.container_of_call(key).filter(|_| key.0 == Method::StopContainer);
    let unnoticed = stopped.and_then(|id| world.containers.get(&id)?.runtime.behind_since);
    let waiting_since = unnoticed.map_or(attempts.first, |since| since.max(attempts.first));
    let cause_is_known = unnoticed.map(|since| since + world.stale_after + world.slack());
    let confirmation = Confirmation {
        due: attempts.overdue_at(world.stale_after),
        // A retry that is merely slow may be the one that succeeds.
        not_before: (current + attempts.grace.unwrap_or_default() + world.slack())
            .max(cause_is_known.unwrap_or_default()),
        answers: Vec::new(),
        evidence: vec![inspection_for(world, key)],
    };
    Status::Suspect(
        Fault { waiting_since, ..Fault::since(attempts.first, move || report(world, key, attempts)) },
        confirmation,
    )
}

/// A pod's network is set up before it has any container.
fn inspection_for(world: &World, key: &CallKey) -> Query {
    match (&key.1, world.container_of_call(key)) {
        (Some(Target::Pod(uid)), None) => Query::InspectPod(uid.clone()),
        (_, container) => Query::Inspect(container),
    }
}

fn inspection<'a>(world: &'a World, key: &CallKey, attempts: &Attempts) -> Option<&'a Inspection> {
    match inspection_for(world, key) {
        Query::InspectPod(uid) => world.pod_inspection(&uid, attempts.first),
        _ => world.inspection(world.container_of_call(key), attempts.first),
    }
}

fn report(world: &World, key @ (method, target): &CallKey, attempts: &Attempts) -> Report {
    let about = world.about_call(key);
    let age = world.now - attempts.first;
    let whom = match (target, about.container_id) {
        (None, None) => String::new(),
        (None, Some(_)) => format!(", held up by {},", about.text()),
        (Some(_), _) => format!(" for {}", about.text()),
    };
    let seen = inspection(world, key, attempts);
    let handler = world.handler_of(key, attempts);
    let of_shim = about.pod_uid.clone().filter(|_| handler.is_some_and(|handler| handler.waits_for_shim()));
    let in_shim = of_shim.and_then(|uid| world.look(&Focus::Shims(uid), attempts.first));
    let handlers: Vec<_> =
        handler.into_iter().chain(in_shim.into_iter().flat_map(|look| look.handlers.first())).collect();
    let obstacle = seen.and_then(Obstacle::of);
    let places: Vec<_> = handlers.iter().filter(|_| obstacle.is_none()).map(|handler| handler.place()).collect();
    let (place, next_step) = match &places[..] {
        [] => (
            String::new(),
            "The wait is inside the runtime, or in a plugin that it calls. Before restarting it, save its goroutines: SIGUSR1 \
             makes containerd and CRI-O write them out. Restarting the kubelet will not help.",
        ),
        places => (
            format!(": {}", places.join(", and ")),
            "Look at what it waits for. Save `plegwatch bundle`, which has its stack, before you restart the runtime. \
             Restarting the kubelet will not help.",
        ),
    };
    let stacks: Vec<_> = handlers.iter().map(|handler| handler.evidence()).collect();
    let report = Report {
        layer: Layer::Runtime,
        about,
        cause: Cause::UNKNOWN,
        summary: format!("the kubelet's {method} call{whom} has been unfinished for over {}{place}", Elapsed(age)),
        evidence: json!({
            "call": method,
            "first_attempt_at": world.date(attempts.first),
            "age_seconds": age.as_secs(),
            "attempts": attempts.failures.saturating_add(1),
            "grace_seconds": attempts.grace.filter(|_| method.verb() == Verb::Stop).map(|grace| grace.as_secs()),
            "threads": seen.map(|seen| seen.evidence()),
            "stack": Some(stacks).filter(|stacks| !stacks.is_empty()),
        }),
        next_step: next_step.to_owned(),
    };
    report.held_up_by(obstacle)
}
